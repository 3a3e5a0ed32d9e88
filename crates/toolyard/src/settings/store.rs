//! Saving approved rules in a settings file.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::CstRootNode;
use toolyard_core::support::spawn_blocking;
use toolyard_core::{BoxError, PathAccess, Remember, RuleStore, async_trait};

use super::SettingsProblem;
use super::document::{Document, FORMAT_VERSION, SYNTAX, encoding_of};
use super::places::{LOCAL_FILE, SHARED_FILE, files_in};

/// `None` stands for a place whose settings are not read, and so are not written either.
#[derive(Debug, Clone, Default)]
pub(super) struct FileStore {
    pub(super) project: Option<PathBuf>,
    pub(super) home: Option<PathBuf>,
}

#[async_trait]
impl RuleStore for FileStore {
    async fn add_allow_rules(&self, rules: &[String], remember: Remember) -> Result<(), BoxError> {
        if rules.is_empty() || remember == Remember::Conversation {
            return Ok(());
        }
        let (store, rules) = (self.clone(), rules.to_vec());
        spawn_blocking(move || {
            let path = store.file_for(remember)?;
            toolyard_disk::update(&path, |old| with_rules(&path, old, &rules))
        })
        .await?
    }

    #[cfg(feature = "remote")]
    async fn add_allow_rules_for(
        &self,
        session: &toolyard_core::SessionState,
        rules: &[String],
        remember: Remember,
    ) -> Result<(), BoxError> {
        let is_the_projects = !matches!(remember, Remember::UserSettings | Remember::Conversation);
        let Some(workspace) = session.elsewhere.as_ref().filter(|_| is_the_projects) else {
            return self.add_allow_rules(rules, remember).await;
        };
        let mut masked = rules.to_vec();
        masked.iter_mut().for_each(|rule| session.secrets.mask(rule));
        if masked != rules {
            return Err("it holds a secret, which is not sent to the workspace".into());
        }
        let kept = workspace.ask(&super::far::KeepRules { rules: masked, remember }).await;
        kept.map_err(|error| error.message().into())
    }
}

impl FileStore {
    fn file_for(&self, remember: Remember) -> Result<PathBuf, BoxError> {
        let (folder, name) = match remember {
            Remember::UserSettings => (&self.home, SHARED_FILE),
            Remember::ProjectSettings => (&self.project, SHARED_FILE),
            _ => (&self.project, LOCAL_FILE),
        };
        let folder =
            folder.as_ref().ok_or("those settings are not in use, so nothing was saved")?;
        let [ours, theirs] = files_in(folder, name);
        let path = if !ours.exists() && theirs.exists() { theirs } else { ours };
        if remember == Remember::UserSettings {
            return Ok(path);
        }
        // A link in a checkout must not steer the write to another file of the user's.
        let mut real = PathAccess::file(&path);
        real.resolve(folder, None);
        if !files_in(folder, name).iter().any(|file| file == real.resolved()) {
            let cause = format!("it leads to {}, so nothing was saved", real.resolved().display());
            return Err(SettingsProblem::new(&path, None, cause).into());
        }
        Ok(path)
    }
}

/// The file's content with these allow rules added, and all else as it was.
fn with_rules(path: &Path, old: Option<&[u8]>, rules: &[String]) -> Result<Vec<u8>, BoxError> {
    let fresh = format!("{{\n  \"formatVersion\": {FORMAT_VERSION}\n}}\n");
    let old = old.unwrap_or(fresh.as_bytes());
    let fault =
        |cause: &str| SettingsProblem::new(path, None, format!("{cause}; nothing was saved"));

    let document = Document::parse(path, old)?;
    let present = document.strings("/permissions/allow")?;
    let mut missing: Vec<&str> = Vec::new();
    for rule in rules.iter().map(String::as_str) {
        if !present.iter().any(|(_, text)| *text == rule) && !missing.contains(&rule) {
            missing.push(rule);
        }
    }
    if missing.is_empty() {
        return Ok(old.to_vec());
    }

    let encoding = encoding_of(path, old)?;
    let encode = |text: &str| encoding.encode(text).map(|bytes| [encoding.bom(), &bytes].concat());
    let text = encoding.decode(old);
    if encode(&text).ok().as_deref() != Some(old) {
        return Err(fault("it has damaged characters").into());
    }
    let root = CstRootNode::parse(&text, &SYNTAX).map_err(|error| fault(&error.to_string()))?;
    document.typed("/permissions", serde_json::Value::as_object, "an object")?;
    let allow =
        root.object_value_or_set().object_value_or_set("permissions").array_value_or_set("allow");
    if present.is_empty() {
        allow.ensure_multiline();
    }
    for rule in missing {
        allow.append(rule.into());
    }
    let new = encode(&root.to_string()).map_err(|error| fault(&error.to_string()))?;
    // Never leave a file that would stop the next start.
    Document::parse(path, &new)?;
    Ok(new)
}
