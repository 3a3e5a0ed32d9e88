//! Random changes to a tree, with few enough names and words that they often meet.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;

pub(crate) const WORDS: [&str; 10] = [
    "alpha",
    "Alpha_beta",
    "GAMMA",
    "delta(x)",
    "fn main",
    "größer",
    "Ärger",
    "\u{212a}elvin",
    "k9",
    "déjà vu",
];
const FOLDERS: [&str; 4] = ["a", "b", "a.d", "build"];
const FILES: [&str; 6] = ["a", "x.rs", "y.txt", "é.md", "secret.env", "z.log"];
const IGNORE_FILES: [&str; 5] =
    [".gitignore", ".gitignore", ".ignore", ".rgignore", ".git/info/exclude"];
const RULES: [&str; 9] = ["*.log", "build/", "/a", "!x.rs", "*.rs", "b/*", "!b", "!*.log", "a.d/"];

pub(crate) fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub(crate) fn folder(random: &mut Rng) -> PathBuf {
    (0..random.usize(0..3)).map(|_| one_of(random, &FOLDERS)).collect()
}

fn file(random: &mut Rng) -> PathBuf {
    folder(random).join(one_of(random, &FILES))
}

fn text(random: &mut Rng) -> String {
    let mut text = String::new();
    let is_large = random.u8(..16) == 0;
    for _ in 0..random.usize(0..5) {
        if is_large {
            // This puts words on either side of the ends of chunks.
            text += &format!("{}\n", ".".repeat(1023)).repeat(one_of(random, &[0, 63, 64]));
            text += &".".repeat(one_of(random, &[0, 1018, 1022]));
        }
        text += one_of(random, &WORDS);
        text += one_of(random, &["\n", "\n", " ", ""]);
    }
    text
}

fn content(random: &mut Rng) -> Vec<u8> {
    let text = text(random);
    let marked = format!("\u{feff}{text}");
    match random.u8(..14) {
        0 => marked.into_bytes(),
        1 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        3 | 4 => text.chars().map(|it| u8::try_from(it).unwrap_or(b'?')).collect(),
        5 => text.replace('\n', "\r").into_bytes(),
        6 => text.replace('\n', "\r\n").into_bytes(),
        7 => format!("k9\n\0{text}").into_bytes(),
        8 => format!("{text}\0").into_bytes(),
        _ => text.into_bytes(),
    }
}

fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    fs::write(path, content)
}

fn overwrite_keeping_size_and_time(path: &Path, word: &str) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let before = file.metadata()?;
    if let Some(start) = before.len().checked_sub(word.len() as u64) {
        file.write_all_at(word.as_bytes(), start)?;
    }
    file.set_modified(before.modified()?)
}

/// Makes more events than the kernel's queue holds, so that those of the next changes are lost.
pub(crate) fn overflow(root: &Path) {
    let Ok(limit) = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events") else { return };
    let files = ["noise0", "noise1"].map(|name| File::create(root.join(name)).unwrap());
    // The kernel merges an event with an equal one just before it.
    for number in 0..=limit.trim().parse::<usize>().unwrap() {
        files[number % 2].write_all_at(b".", 0).unwrap();
    }
}

pub(crate) fn add_file(root: &Path, random: &mut Rng) -> io::Result<()> {
    write(&root.join(file(random)), &content(random))
}

/// Many steps make no sense for the tree as it is, and fail.
pub(crate) fn change(root: &Path, random: &mut Rng) -> io::Result<()> {
    let path = root.join(file(random));
    let other = root.join(file(random));
    let some_folder = |random: &mut Rng| root.join(folder(random)).join(one_of(random, &FOLDERS));
    match random.u8(..24) {
        0..=7 => add_file(root, random),
        8 | 9 => File::options().append(true).open(path)?.write_all(text(random).as_bytes()),
        10..=12 => overwrite_keeping_size_and_time(&path, one_of(random, &WORDS)),
        13 => File::open(path)?.set_modified(UNIX_EPOCH + Duration::from_secs(random.u64(..3))),
        14 => fs::remove_file(path),
        15 => fs::rename(path, other),
        16 | 17 => fs::rename(some_folder(random), some_folder(random)),
        18 => fs::remove_dir_all(some_folder(random)),
        19 => symlink(other, path),
        20 => fs::hard_link(other, path),
        _ => change_rules(root, random),
    }
}

/// Closes a file or a folder, wholly or in part, or opens it again.
pub(crate) fn change_mode(root: &Path, random: &mut Rng) -> io::Result<()> {
    let path = match random.bool() {
        true => root.join(file(random)),
        false => root.join(one_of(random, &FOLDERS)),
    };
    let mode = one_of(random, &[0o000, 0o300, 0o600, 0o700, 0o700, 0o700, 0o700]);
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Changes what is ignored, from inside the tree or from the folder above it.
pub(crate) fn change_rules(root: &Path, random: &mut Rng) -> io::Result<()> {
    let place = match random.u8(..4) {
        0 => root.parent().unwrap().to_owned(),
        _ => root.join(folder(random)),
    };
    let file = place.join(one_of(random, &IGNORE_FILES));
    let repository = place.join(one_of(random, &[".git", ".git", ".jj"]));
    match random.u8(..8) {
        0..=3 => {
            write(&file, [one_of(random, &RULES), one_of(random, &RULES)].join("\n").as_bytes())
        }
        4 | 5 => fs::remove_file(file),
        6 => fs::remove_dir_all(repository),
        _ => fs::create_dir(repository),
    }
}
