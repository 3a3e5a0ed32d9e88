//! What is kept in memory of a command's output.

use toolyard_core::Secrets;

use super::plain::Plain;
use super::text::Ends;

const REDRAWN: &str = "[Lines that were redrawn, as with CR, show only their last state.]";

/// The output so far, in constant memory: as it was printed for the host, and plain for the model.
///
/// A job's is attached to it, so that TaskOutput does not depend on what could be stored.
#[derive(Debug)]
pub(crate) struct Printed {
    raw: Ends,
    plain: Plain,
    settled: Ends,
    secrets: Secrets,
    /// A sentence that says where the part between the two ends is.
    pub(super) whereabouts: String,
    /// What to tell the model if the file lacks some of the output.
    pub(crate) loss: Option<String>,
}

impl Printed {
    pub(super) fn new(secrets: Secrets) -> Self {
        Self {
            raw: Ends::default(),
            plain: Plain::default(),
            settled: Ends::default(),
            secrets,
            whereabouts: String::new(),
            loss: None,
        }
    }

    /// Returns all of the raw output if this piece has made it too long to keep.
    pub(super) fn push(&mut self, piece: &str) -> Option<String> {
        let settled = self.plain.push(piece);
        self.settled.push(&self.masked(settled));
        self.raw.push(piece)
    }

    pub(super) fn latest_raw(&self) -> &str {
        self.raw.latest()
    }

    /// Frees memory once there is no more output.
    pub(super) fn shrink(&mut self) {
        self.raw.shrink();
        self.settled.shrink();
    }

    /// For the host.
    pub(crate) fn raw(&self) -> String {
        self.raw.show(&self.whereabouts)
    }

    /// For the model.
    pub(crate) fn text(&self) -> String {
        let mut all = self.settled.clone();
        all.push(&self.masked(self.plain.unsettled().to_owned()));
        all.show(&self.whereabouts)
    }

    /// A file with CR in its lines looks just like a progress bar, so the model is told.
    pub(crate) fn note(&self) -> Option<String> {
        self.plain.has_replaced().then(|| REDRAWN.to_owned())
    }

    /// A colour code in the middle of a secret has hidden it from the first masking.
    fn masked(&self, mut text: String) -> String {
        self.secrets.mask(&mut text);
        text
    }
}
