//! `contentEncoding` and `contentMediaType`, which only draft 7 checks.

use data_encoding::{BASE32, BASE32HEX, BASE64, BASE64URL, Encoding, HEXUPPER_PERMISSIVE};
use serde_json::Value;

pub(super) struct Content {
    encoding: Option<(String, Encoding)>,
    is_json: bool,
}

impl Content {
    /// `None` if there is nothing that can be checked.
    pub(super) fn new(encoding: Option<&str>, media_type: Option<&str>) -> Option<Self> {
        let is_json = media_type == Some("application/json");
        let Some(name) = encoding else {
            return is_json.then_some(Self { encoding: None, is_json });
        };
        let encoding = match name {
            "base64" => BASE64,
            "base64url" => BASE64URL,
            "base32" => BASE32,
            "base32hex" => BASE32HEX,
            "base16" => HEXUPPER_PERMISSIVE,
            _ => return None,
        };
        Some(Self { encoding: Some((name.to_owned(), encoding)), is_json })
    }

    pub(super) fn holds(&self, text: &str) -> bool {
        let fits = |bytes: &[u8]| !self.is_json || serde_json::from_slice::<Value>(bytes).is_ok();
        match &self.encoding {
            Some((_, encoding)) => encoding.decode(text.as_bytes()).is_ok_and(|bytes| fits(&bytes)),
            None => fits(text.as_bytes()),
        }
    }

    pub(super) fn rule(&self) -> String {
        match &self.encoding {
            Some((name, _)) if self.is_json => format!("is not JSON encoded as {name}"),
            Some((name, _)) => format!("is not encoded as {name}"),
            None => "does not hold JSON".into(),
        }
    }
}
