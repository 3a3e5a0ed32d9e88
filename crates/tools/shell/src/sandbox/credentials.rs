//! The `sandbox.credentials` object: files and variables that confined commands do not get.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Credentials {
    files: Vec<File>,
    env_vars: Vec<Variable>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct File {
    path: String,
    #[serde(default = "deny")]
    mode: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Variable {
    name: String,
    #[serde(default = "deny")]
    mode: String,
}

fn deny() -> String {
    "deny".to_owned()
}

impl Credentials {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.env_vars.is_empty()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.files.iter().map(|file| &file.path)
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = &String> {
        self.env_vars.iter().map(|variable| &variable.name)
    }

    /// A sentence for each entry that will not do what it says.
    pub(super) fn warnings(&self) -> Vec<String> {
        let files = self.files.iter().map(|file| (&file.path, &file.mode));
        let variables = self.env_vars.iter().map(|variable| (&variable.name, &variable.mode));
        let mut warnings = Vec::new();
        for (name, mode) in files.chain(variables) {
            if mode != "deny" {
                warnings.push(format!(
                    "the mode `{mode}` of the credential {name:?} is not supported, so it is treated \
                     as `deny`: confined commands cannot use it"
                ));
            }
        }
        for name in self.variables() {
            if name.contains(['*', '?', '$', '=', ' ']) {
                warnings.push(format!(
                    "the credential {name:?} hides no variable; list each by its plain name"
                ));
            }
        }
        warnings
    }
}
