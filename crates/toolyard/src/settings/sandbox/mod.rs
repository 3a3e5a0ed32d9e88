//! The `sandbox` section.

mod keys;
mod locks;
mod part;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_hooks::{Hook, HookReply, on_pre_tool_use};
use toolyard_shell::{Bash, SandboxSettings, ShellSandbox};

use self::keys::{Found, SECTION};
use self::locks::Locks;
use self::part::{Part, text_of};
use super::SettingsProblem;
use crate::Access;

const IS_OFF: &str =
    "the sandbox is off, so these restrict nothing until `sandbox.enabled` is true";

#[derive(Debug, Clone, Default)]
pub(super) struct Configured {
    sandbox: ShellSandbox,
    is_on: bool,
    /// Only an untrusted file turns it on, so it must grant nothing and leave nothing behind.
    is_on_without_trust: bool,
    /// It is on, and no tool has been given it.
    unused: Arc<AtomicBool>,
}

impl Configured {
    pub(super) fn hand_over(&self) -> ShellSandbox {
        self.unused.store(false, Relaxed);
        self.sandbox.clone()
    }

    /// Giving it to language servers says nothing about commands, so the guard stands.
    #[cfg(feature = "lsp")]
    pub(super) fn for_servers(&self) -> ShellSandbox {
        self.sandbox.clone()
    }

    pub(super) fn keep_caches_in(&mut self, folder: PathBuf) {
        if !self.is_on_without_trust {
            self.sandbox = self.sandbox.clone().with_caches_in(folder);
        }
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

    /// For a worker that was not given the sandbox: denies the commands that it would not confine.
    #[cfg(feature = "remote")]
    pub(super) fn guard_for_workspace(&self) -> toolyard_hooks::Hooks {
        let mut hooks = toolyard_hooks::Hooks::default();
        if self.is_on {
            hooks.add(on_pre_tool_use(|call| {
                let is_unconfined = |access: &Access| {
                    matches!(access, Access::Run(run) if run.confinement == crate::Confinement::None)
                };
                let reply = if call.cx.accesses().iter().any(is_unconfined) {
                    HookReply::deny(
                        "The settings turn the sandbox on, but the worker in this workspace does \
                         not confine this command. Tell the user.",
                    )
                } else {
                    HookReply::none()
                };
                std::future::ready(Ok(reply))
            }));
        }
        hooks
    }
}

pub(super) fn configure(
    found: &Found,
    project: &Path,
    on_by_default: bool,
    warnings: &mut Vec<SettingsProblem>,
) -> Result<Configured, SettingsProblem> {
    let locks = Locks::new(found);
    let mut parts = Vec::new();
    for (file, document) in found {
        parts.push(Part::read(file, document, project, &locks, warnings)?);
    }

    let merged = merge(&parts, on_by_default);
    let mut settings =
        SandboxSettings::deserialize(merged).map_err(|error| locate(&parts, error.to_string()))?;
    let is_on = settings.enabled;
    let mut trusted = parts.iter().filter(|part| part.file.trusted);
    let trusted_choice = trusted.find_map(|part| part.switches.get(keys::ENABLED).copied());
    let is_on_without_trust = is_on && !trusted_choice.unwrap_or(on_by_default);
    if is_on_without_trust {
        settings.auto_allow_bash_if_sandboxed = false;
    }
    for part in &parts {
        if !is_on {
            warnings.extend(part.warning(IS_OFF, &part.restrictions));
        } else {
            warnings.extend(limits_of_trust(part, &parts, &locks, is_on_without_trust));
        }
    }

    let sandbox = ShellSandbox::new(settings).map_err(|error| locate(&parts, error.to_string()))?;
    let sandbox = sandbox.with_sources(sources::sources(&parts, &locks, project));
    for warning in sandbox.warnings() {
        warnings.push(locate(&parts, warning));
    }
    Ok(Configured { sandbox, is_on, is_on_without_trust, unused: Arc::new(is_on.into()) })
}

/// Only whether the files turn the sandbox on. It is a worker that confines the commands, so this
/// tries nothing and touches no file, and no tool here can be given it.
pub(super) fn only_wanted(
    found: &Found,
    project: &Path,
    on_by_default: bool,
) -> Result<Configured, SettingsProblem> {
    let locks = Locks::new(found);
    let mut parts = Vec::new();
    for (file, document) in found {
        // The worker gives the warnings.
        parts.push(Part::read(file, document, project, &locks, &mut Vec::new())?);
    }
    let is_on = merge(&parts, on_by_default)["enabled"] == true;
    Ok(Configured { is_on, ..Configured::default() })
}

/// Lists merge; for a single value, the first file wins.
fn merge(parts: &[Part<'_>], on_by_default: bool) -> Value {
    let mut merged = json!({"enabled": on_by_default});
    for part in parts.iter().rev() {
        for (key, value) in &part.switches {
            *place_of(key, &mut merged) = (*value).into();
        }
        for (key, entries) in &part.lists {
            match place_of(key, &mut merged) {
                Value::Array(earlier) => earlier.extend(entries.iter().cloned()),
                empty => *empty = entries.clone().into(),
            }
        }
    }
    merged
}

fn place_of<'a>(key: &str, section: &'a mut Value) -> &'a mut Value {
    let mut place = section;
    for name in key.trim_start_matches(SECTION).split('/').skip(1) {
        place = &mut place[name];
    }
    place
}

/// Warnings for the keys of a project's file that count only in part.
fn limits_of_trust(
    part: &Part<'_>,
    all: &[Part<'_>],
    locks: &Locks,
    is_on_without_trust: bool,
) -> Vec<SettingsProblem> {
    let mut warnings = Vec::new();
    if is_on_without_trust
        && !part.file.trusted
        && part.switches.contains_key(keys::ENABLED)
        && part.switches.get(keys::AUTO_ALLOW) != Some(&false)
    {
        let warning = format!(
            "this turns the sandbox on, but its commands still need approval {}",
            part.until_trusted
        );
        warnings.push(part.document.problem(keys::ENABLED, warning));
    }
    let hides_firmly = |other: &Part<'_>| {
        locks.yields(part.file, other.file)
            && [keys::DENY_READ, keys::CREDENTIAL_FILES]
                .iter()
                .any(|it| other.lists.contains_key(it))
    };
    if all.iter().any(hides_firmly) {
        let mut grants = vec![keys::ALLOW_READ, keys::ALLOW_WRITE];
        grants.retain(|key| part.lists.contains_key(key));
        warnings.extend(part.warning("these open nothing that other settings hide", &grants));
    }
    warnings
}

/// Puts `cause` at the longest listed entry that it quotes, or else at the first `sandbox` section.
fn locate(parts: &[Part<'_>], cause: String) -> SettingsProblem {
    let mut quoted = Vec::new();
    for part in parts {
        for key in part.lists.keys() {
            let entries = part.document.get(key).and_then(Value::as_array);
            for (index, entry) in entries.into_iter().flatten().enumerate() {
                if let Some(text) = text_of(entry).filter(|it| cause.contains(&format!("{it:?}"))) {
                    quoted.push((text.len(), part.document, format!("{key}/{index}")));
                }
            }
        }
    }
    if let Some((_, document, pointer)) = quoted.iter().max_by_key(|(length, ..)| *length) {
        return document.problem(pointer, cause);
    }
    match parts.iter().find(|part| part.document.get(SECTION).is_some()) {
        Some(first) => first.document.problem(SECTION, cause),
        None => SettingsProblem::new("the default settings".as_ref(), None, cause),
    }
}
