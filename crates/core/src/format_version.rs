use serde_json::Value;

use crate::BoxError;

/// Checks the `version` field of stored data. Call it before reading any other field, so that a
/// newer format is not taken for a damaged one.
///
/// # Errors
///
/// Unless the version is a number from 1 to `newest`.
pub fn check_format_version(saved: &Value, newest: u64) -> Result<(), BoxError> {
    let why = match saved["version"].as_u64() {
        None | Some(0) => format!("it has no format version, such as `\"version\": {newest}`"),
        Some(found) if found > newest => {
            format!("it has format version {found}, which needs a newer toolyard; upgrade")
        }
        Some(_) => return Ok(()),
    };
    Err(why.into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_higher_number_is_called_newer() {
        let check = |saved| check_format_version(&saved, 2).map_err(|error| error.to_string());
        assert_eq!(check(json!({"version": 1})), Ok(()));
        assert_eq!(check(json!({"version": 2})), Ok(()));
        assert!(check(json!({"version": 3})).unwrap_err().contains("3, which needs a newer"));
        for damaged in [json!({}), json!([]), json!({"version": 0}), json!({"version": "1"})] {
            assert!(check(damaged).unwrap_err().contains("no format version"));
        }
    }
}
