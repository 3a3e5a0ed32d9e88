//! Schedules, and the two places where they are kept.

use std::io::Read;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_core::support::lock;
use toolyard_core::{BoxError, Extension, ToolError};

const FORMAT_VERSION: u64 = 1;

/// A scheduled prompt, as the cron tools return and store it. Times are seconds since 1970.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Schedule {
    pub(super) id: String,
    pub(super) cron: String,
    pub(super) prompt: String,
    pub(super) next: i64,
    pub(super) recurring: bool,
    /// When it stops repeating, if it ever does.
    pub(super) until: Option<i64>,
}

impl Schedule {
    pub(super) fn repeats_at(&self, second: i64) -> bool {
        self.recurring && self.until.is_none_or(|end| second <= end)
    }
}

fn encode(schedules: &[Schedule]) -> Value {
    json!({"version": FORMAT_VERSION, "schedules": schedules})
}

fn decode(saved: &Value) -> Result<Vec<Schedule>, BoxError> {
    toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
    Ok(Vec::deserialize(&saved["schedules"])?)
}

/// One agent's own schedules.
#[derive(Debug, Default)]
pub(super) struct Timers {
    pub(super) schedules: Mutex<Vec<Schedule>>,
    pub(super) is_ticking: AtomicBool,
}

impl Extension for Timers {
    const SAVED_AS: Option<&'static str> = Some("toolyard.cron");

    fn save(&self) -> Value {
        encode(&lock(&self.schedules))
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Ok(Self { schedules: Mutex::new(decode(saved)?), ..Self::default() })
    }
}

/// The durable schedules. Blocks on the file system.
pub(super) fn read(file: &Path) -> Result<Vec<Schedule>, ToolError> {
    let mut bytes = Vec::new();
    if file.try_exists()? {
        let opened = toolyard_disk::open_regular(&file.canonicalize()?)?;
        opened.take(toolyard_disk::MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    }
    parse(file, &bytes)
}

/// Changes the durable schedules under the file's lock. Blocks on the file system.
pub(super) fn change<T: Default>(
    file: &Path,
    change: impl Fn(&mut Vec<Schedule>) -> Result<T, ToolError>,
) -> Result<T, ToolError> {
    let mut outcome = T::default();
    toolyard_disk::update_private(file, |old| {
        let mut schedules = parse(file, old.unwrap_or_default())?;
        outcome = change(&mut schedules)?;
        Ok::<_, ToolError>(serde_json::to_vec_pretty(&encode(&schedules))?)
    })?;
    Ok(outcome)
}

fn parse(file: &Path, bytes: &[u8]) -> Result<Vec<Schedule>, ToolError> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let decoded = serde_json::from_slice(bytes).map_err(Into::into).and_then(|json| decode(&json));
    decoded.map_err(|cause| {
        ToolError::failed(format!(
            "The durable schedules in {} cannot be used, and were left as they are: {cause}. Tell \
             the user.",
            file.display()
        ))
    })
}
