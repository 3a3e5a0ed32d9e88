//! The `oauth` object of an HTTP server's entry.

use serde_json::Value;

use super::entry::Fields;

/// How to sign in to one server. What is absent is found out or chosen at the time.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "client-oauth"), allow(dead_code))]
pub(crate) struct SignInSettings {
    pub(crate) is_off: bool,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) callback_port: Option<u16>,
    pub(crate) redirect_url: Option<String>,
    /// If there are any, no others are asked for.
    pub(crate) scopes: Vec<String>,
    pub(crate) metadata_url: Option<String>,
}

impl SignInSettings {
    /// A fault costs only the sign-in, since the server may work without one.
    pub(super) fn read(fields: &mut Fields<'_>) -> Self {
        Self::parse(fields).unwrap_or_else(|fault| {
            (fields.warn)(format!("cannot be signed in to: {fault}"));
            Self { is_off: true, ..Self::default() }
        })
    }

    fn parse(fields: &mut Fields<'_>) -> Result<Self, String> {
        let mut settings = Self::default();
        let all = match fields.get("oauth") {
            None => return Ok(settings),
            Some(Value::Bool(is_on)) => return Ok(Self { is_off: !is_on, ..settings }),
            Some(Value::Object(all)) => all,
            Some(_) => return Err("`oauth` must be an object, or false".into()),
        };
        for (key, value) in all {
            // Keys such as `//` and `_note` stand in for comments.
            if value.is_null() || !key.starts_with(char::is_alphabetic) {
                continue;
            }
            let name = format!("oauth.{key}");
            let mut text = |value: &Value| {
                let text = fields.expanded(&name, value)?.trim().to_owned();
                Ok::<_, String>((!text.is_empty()).then_some(text))
            };
            // Files that were written for other clients have `client_id` or `CLIENT_ID`.
            match key.replace('_', "").to_lowercase().as_str() {
                "enabled" => settings.is_off = *value == false,
                "clientid" => settings.client_id = text(value)?,
                "clientsecret" => settings.client_secret = text(value)?,
                "authservermetadataurl" => settings.metadata_url = text(value)?,
                "redirecturi" | "redirecturl" | "callbackurl" => {
                    settings.redirect_url = text(value)?;
                }
                "callbackport" => {
                    let port = text(value)?.map(|port| port.parse()).transpose();
                    settings.callback_port =
                        port.map_err(|_| format!("`{name}` must be a port's number"))?;
                }
                "scopes" | "scope" => {
                    for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
                    {
                        let scopes = text(item)?.unwrap_or_default();
                        settings.scopes.extend(scopes.split_whitespace().map(str::to_owned));
                    }
                }
                _ => (fields.warn)(format!("has the field {name:?}, which is ignored")),
            }
        }
        Ok(settings)
    }
}
