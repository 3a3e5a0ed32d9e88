//! Where the preferences' values are kept: never in a settings file.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde_json::{Map, Value, json};
use toolyard_core::support::lock;

use crate::{BoxError, ChildKind, Context, Extension, Inherit, SessionState, ToolError};

const FORMAT_VERSION: u64 = 1;

type Values = Map<String, Value>;

/// Both methods block on the file system.
#[derive(Debug, Clone, Default)]
pub(super) enum Store {
    #[default]
    Session,
    File(PathBuf),
}

impl Store {
    pub(super) fn read(&self, session: &SessionState) -> Result<Values, BoxError> {
        let Self::File(file) = self else {
            return Ok(session.extensions.get_or_default::<Chosen>().values());
        };
        let mut bytes = Vec::new();
        if file.try_exists()? {
            let opened = toolyard_disk::open_regular(&file.canonicalize()?)?;
            opened.take(toolyard_disk::MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        }
        parse(file, &bytes)
    }

    pub(super) fn set(&self, cx: &Context, name: &str, value: &Value) -> Result<(), BoxError> {
        let Self::File(file) = self else {
            let chosen = cx.extension::<Chosen>();
            lock(&chosen.0).insert(name.into(), value.clone());
            return Ok(());
        };
        toolyard_disk::update_private(file, |old| {
            // The wait for the file's lock may have outlasted the call.
            cx.cancellation().check().map_err(ToolError::into_failure)?;
            let mut values = parse(file, old.unwrap_or_default())?;
            values.insert(name.to_owned(), value.clone());
            Ok(format!("{:#}\n", encode(&values)).into_bytes())
        })
    }
}

#[derive(Default)]
struct Chosen(Mutex<Values>);

impl Chosen {
    fn values(&self) -> Values {
        lock(&self.0).clone()
    }
}

impl Extension for Chosen {
    const SAVED_AS: Option<&'static str> = Some("toolyard.config");

    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }

    fn save(&self) -> Value {
        encode(&self.values())
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Ok(Self(Mutex::new(decode(saved)?)))
    }
}

fn encode(values: &Values) -> Value {
    json!({"version": FORMAT_VERSION, "values": values})
}

fn decode(saved: &Value) -> Result<Values, BoxError> {
    toolyard_core::check_format_version(saved, FORMAT_VERSION)?;
    Ok(saved["values"].as_object().ok_or("it needs `values`, an object")?.clone())
}

fn parse(file: &Path, bytes: &[u8]) -> Result<Values, BoxError> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Values::new());
    }
    let decoded = serde_json::from_slice(bytes).map_err(Into::into).and_then(|json| decode(&json));
    decoded.map_err(|cause| {
        let file = file.display();
        format!("{file} cannot be used, and was left as it is: {cause}. Tell the user.").into()
    })
}
