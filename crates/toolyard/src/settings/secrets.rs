//! The values of a set-up that must not be shown.

use std::env;

use super::Settings;
use crate::{EnvPolicy, Secrets};

/// A shorter value is more likely a switch or a number than a key.
const MIN_LENGTH: usize = 8;

impl Settings {
    /// The values that the files and the plugins call secret.
    pub(super) fn declared_secrets(&self) -> Vec<&str> {
        let mut secrets = Vec::new();
        #[cfg(feature = "triggers")]
        secrets.extend(self.triggers.secrets.iter().map(String::as_str));
        for option in self.plugins.iter().flat_map(|plugin| &plugin.options) {
            if option.is_sensitive {
                secrets.push(option.value.as_str());
            }
        }
        secrets
    }

    /// What to mask in a report to the user: the declared secrets, and the values of the variables
    /// whose names look like secrets, in `env` or in this process.
    #[doc(hidden)] // For `toolyard doctor`.
    pub fn secrets(&self) -> Secrets {
        let secrets = Secrets::default();
        for secret in self.declared_secrets() {
            secrets.add(secret);
        }
        add_variables(&secrets, self.environment.set.clone());
        let own = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        add_variables(&secrets, own);
        secrets
    }
}

/// Adds the values of those variables whose names look like secrets.
pub(super) fn add_variables(
    secrets: &Secrets,
    variables: impl IntoIterator<Item = (String, String)>,
) {
    for (name, value) in variables {
        if value.len() >= MIN_LENGTH && !EnvPolicy::default().passes(name) {
            secrets.add(&value);
        }
    }
}
