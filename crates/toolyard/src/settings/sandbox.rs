//! The `sandbox` section.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_hooks::{Hook, HookReply, on_pre_tool_use};
use toolyard_shell::{Bash, SandboxSettings, ShellSandbox};

use super::SettingsProblem;
use super::document::Document;
use crate::Access;

const SECTION: &str = "/sandbox";
const DOMAIN_LISTS: [&str; 2] =
    ["/sandbox/network/allowedDomains", "/sandbox/network/deniedDomains"];

#[derive(Debug, Clone, Default)]
pub(super) struct Configured {
    sandbox: ShellSandbox,
    is_on: bool,
    /// It is on, and no tool has been given it.
    unused: Arc<AtomicBool>,
}

impl Configured {
    pub(super) fn hand_over(&self) -> ShellSandbox {
        self.unused.store(false, Relaxed);
        self.sandbox.clone()
    }

    pub(super) fn keep_caches_in(&mut self, folder: PathBuf) {
        self.sandbox = self.sandbox.clone().with_caches_in(folder);
    }

    /// From here on, handing over this copy leaves the guard standing.
    pub(super) fn stop_tracking(&mut self) {
        self.unused = Arc::default();
    }

    /// Keeps a host's slip from running commands outside a sandbox that the user asked for.
    pub(super) fn guard(&self) -> Option<impl Hook> {
        let unused = self.unused.clone();
        self.is_on.then(|| {
            on_pre_tool_use(move |call| {
                let runs = call.cx.accesses().iter().any(|each| matches!(each, Access::Run(_)));
                let reply = if (runs && unused.load(Relaxed)) || Bash::lacks_sandbox(&call.cx) {
                    HookReply::deny(
                        "The settings turn the sandbox on, but this program built its tools \
                         without it (it needs `Settings::sandbox`). Tell the user.",
                    )
                } else {
                    HookReply::none()
                };
                std::future::ready(Ok(reply))
            })
        })
    }
}

/// `documents` runs from the highest precedence to the lowest.
pub(super) fn configure(
    documents: &[&Document],
    on_by_default: bool,
    warnings: &mut Vec<SettingsProblem>,
) -> Result<Configured, SettingsProblem> {
    let first = documents.iter().find(|document| document.get(SECTION).is_some());
    if first.is_none() && !on_by_default {
        return Ok(Configured::default());
    }
    let problem = |cause: String| match first {
        Some(first) => first.problem(SECTION, cause),
        None => SettingsProblem::new("the default settings".as_ref(), None, cause),
    };
    let mut merged = json!(SandboxSettings::default());
    merged["enabled"] = on_by_default.into();
    for document in documents.iter().rev() {
        overlay(&mut merged, document, SECTION, warnings)?;
    }
    let settings =
        SandboxSettings::deserialize(merged).map_err(|error| problem(error.to_string()))?;
    let is_on = settings.enabled;
    let unused = Arc::new(AtomicBool::new(is_on));
    let sandbox = ShellSandbox::new(settings).map_err(|error| {
        let cause = error.to_string();
        naming_a_domain(documents, &cause).unwrap_or_else(|| problem(cause))
    })?;
    warnings.extend(sandbox.warnings().iter().map(|warning| problem(warning.to_string())));
    Ok(Configured { sandbox, is_on, unused })
}

/// Lays one file's value over the others'. The keys of `merged` are the known ones.
fn overlay(
    merged: &mut Value,
    document: &Document,
    pointer: &str,
    warnings: &mut Vec<SettingsProblem>,
) -> Result<(), SettingsProblem> {
    let Some(given) = document.get(pointer) else { return Ok(()) };
    match merged {
        Value::Object(fields) => {
            let known: Vec<_> = fields.keys().map(String::as_str).collect();
            warnings.extend(document.misspelt_keys(pointer, &known)?);
            for (key, field) in fields {
                overlay(field, document, &format!("{pointer}/{key}"), warnings)?;
            }
        }
        Value::Array(items) => {
            items.extend(document.strings(pointer)?.into_iter().map(|(_, text)| text.into()));
        }
        single => {
            // Checked by itself, so that a fault has its line.
            let keys =
                pointer.trim_start_matches(SECTION).rsplit('/').filter(|key| !key.is_empty());
            let alone = keys.fold(given.clone(), |value, key| json!({key: value}));
            SandboxSettings::deserialize(alone).map_err(|error| {
                document.problem(pointer, format!("`{}`: {error}", pointer[1..].replace('/', ".")))
            })?;
            single.clone_from(given);
        }
    }
    Ok(())
}

/// The problem at the longest listed domain that `cause` quotes, if it quotes one.
fn naming_a_domain(documents: &[&Document], cause: &str) -> Option<SettingsProblem> {
    let lists = documents.iter().flat_map(|document| DOMAIN_LISTS.map(|list| (document, list)));
    let domains = lists.flat_map(|(document, list)| {
        document.strings(list).into_iter().flatten().map(move |found| (document, found))
    });
    let quoted = domains.filter(|(_, (_, domain))| cause.contains(&format!("{domain:?}")));
    let (document, (pointer, _)) = quoted.max_by_key(|(_, (_, domain))| domain.len())?;
    Some(document.problem(&pointer, cause))
}
