//! Copies of files as they are now, for the case that a command changes them.
//!
//! They are all in one file without a name. So the model cannot reach them, and they go when the
//! process does, even if it is killed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use toolyard_core::StateDir;
use toolyard_disk::Fingerprint;
use toolyard_disk::observer::{FOLDER, free_bytes};

/// So much unused room is not worth moving the copies for.
const MIN_WASTE: u64 = 16 << 20;

pub(crate) struct Copies {
    budget: u64,
    /// The budget, or less if the disk is short of room.
    limit: u64,
    file: Option<File>,
    folder: PathBuf,
    /// Files with the same content share a place.
    places: HashMap<Fingerprint, Place>,
    end: u64,
    /// The bytes before `end` that no copy has.
    wasted: u64,
}

struct Place {
    start: u64,
    length: u64,
    users: usize,
}

impl Copies {
    pub(crate) fn new(budget: u64) -> Self {
        Self {
            budget,
            limit: 0,
            file: None,
            folder: PathBuf::new(),
            places: HashMap::new(),
            end: 0,
            wasted: 0,
        }
    }

    /// Makes the file, unless there is one. Without it nothing can be copied.
    pub(crate) fn open_in(&mut self, state_dir: &StateDir) {
        if self.file.is_none()
            && let Ok(folder) = state_dir.create_folder(FOLDER)
        {
            self.file = tempfile::tempfile_in(&folder).ok();
            self.folder = folder;
        }
    }

    /// Asks how much room the disk has now. The copies leave it three times their size.
    pub(crate) fn measure_disk(&mut self) {
        let share =
            free_bytes(&self.folder).map_or(u64::MAX, |free| free.saturating_add(self.end) / 4);
        self.limit = self.budget.min(share);
    }

    /// Whether a copy of this length would fit. An eighth of the room is for gaps, since closing
    /// them takes long, and would otherwise be needed for each copy once the file is full.
    pub(crate) fn has_room_for(&self, length: u64) -> bool {
        self.end - self.wasted + length <= self.limit - self.limit / 8
    }

    /// Whether it would also leave an eighth for the files that are made or grow later.
    pub(crate) fn has_ample_room_for(&self, length: u64) -> bool {
        self.has_room_for(length + self.limit / 8)
    }

    pub(crate) fn add(&mut self, content: &[u8]) -> io::Result<Fingerprint> {
        let fingerprint = Fingerprint::of(content);
        if let Some(place) = self.places.get_mut(&fingerprint) {
            place.users += 1;
            return Ok(fingerprint);
        }
        let length = content.len() as u64;
        let is_mostly_waste = self.wasted > MIN_WASTE.max(self.end / 2);
        if is_mostly_waste || (self.wasted > 0 && self.end + length > self.limit) {
            self.close_gaps()?;
        }
        let file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
        write_at(file, self.end, content).inspect_err(|_| drop(file.set_len(self.end)))?;
        self.places.insert(fingerprint, Place { start: self.end, length, users: 1 });
        self.end += length;
        Ok(fingerprint)
    }

    pub(crate) fn read(&self, fingerprint: Fingerprint) -> Option<Vec<u8>> {
        let content = read_at(self.file.as_ref()?, self.places.get(&fingerprint)?).ok()?;
        (Fingerprint::of(&content) == fingerprint).then_some(content)
    }

    pub(crate) fn release(&mut self, fingerprint: Fingerprint) {
        let Some(place) = self.places.get_mut(&fingerprint) else { return };
        place.users -= 1;
        if place.users == 0 {
            self.wasted += place.length;
            self.places.remove(&fingerprint);
        }
    }

    fn close_gaps(&mut self) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let mut places: Vec<_> = self.places.values_mut().collect();
        places.sort_by_key(|place| place.start);
        let mut end = 0;
        for place in places {
            if place.start != end {
                write_at(file, end, &read_at(file, place)?)?;
                place.start = end;
            }
            end += place.length;
        }
        self.end = end;
        self.wasted = 0;
        file.set_len(end)
    }
}

fn read_at(mut file: &File, place: &Place) -> io::Result<Vec<u8>> {
    let mut content = vec![0; place.length as usize];
    file.seek(SeekFrom::Start(place.start))?;
    file.read_exact(&mut content)?;
    Ok(content)
}

fn write_at(mut file: &File, start: u64, content: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(start))?;
    file.write_all(content)
}
