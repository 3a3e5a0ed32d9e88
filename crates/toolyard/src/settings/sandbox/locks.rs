//! Which files may loosen the sandbox.

use serde_json::Value;
use toolyard_permissions::Source;

use super::keys::{self, Found};
use crate::settings::SettingsFile;
use crate::settings::document::Document;

/// The warning goes on to say how the file would be trusted.
pub(super) const UNTRUSTED: &str = "ignored";
const NOT_MANAGED: &str = "ignored, since managed settings allow only their own";
const REQUIRED: &str = "ignored, since a project may not loosen a sandbox that is required";
const SET_ABOVE: &str = "ignored, since a project may not loosen what other settings make strict";

/// What the administrator and the user have put out of reach of other files.
#[derive(Debug, Default)]
pub(super) struct Locks {
    pub(super) managed_domains_only: bool,
    managed_read_paths_only: bool,
    /// Managed or given settings let nothing out of the sandbox, so no project may.
    is_required: bool,
    /// Managed or given settings hide a path, so no project may open a hidden one.
    hides_firmly: bool,
    strict_allowlist: bool,
    user_forbids_leaving: bool,
    /// Those of `enabled` and `failIfUnavailable` that the user has set to true.
    user_insists_on: Vec<&'static str>,
}

impl Locks {
    pub(super) fn new(found: &Found) -> Self {
        let mut locks = Self::default();
        let mut may_leave = None;
        for (file, document) in found.iter().filter(|(file, _)| !file.is_a_projects()) {
            let flag = |key: &str| document.get(key).and_then(Value::as_bool);
            locks.strict_allowlist |= flag(keys::STRICT_ALLOWLIST) == Some(true);
            if file.source == Source::Managed {
                locks.managed_domains_only |= flag(keys::MANAGED_DOMAINS_ONLY) == Some(true);
                locks.managed_read_paths_only |= flag(keys::MANAGED_READ_PATHS_ONLY) == Some(true);
            }
            if file.source == Source::User {
                locks.user_forbids_leaving |= flag(keys::MAY_LEAVE) == Some(false);
                for key in [keys::ENABLED, keys::FAIL_IF_UNAVAILABLE] {
                    if flag(key) == Some(true) {
                        locks.user_insists_on.push(key);
                    }
                }
            } else {
                may_leave = may_leave.or(flag(keys::MAY_LEAVE));
                locks.hides_firmly |= hides_a_path(document);
            }
        }
        locks.is_required = may_leave == Some(false) || locks.managed_domains_only;
        locks
    }

    /// Why this file may not use this key to loosen the sandbox, if it may not.
    pub(super) fn objection(&self, file: &SettingsFile, key: &str) -> Option<&'static str> {
        let is_for_managed_files = match key {
            keys::ALLOWED_DOMAINS => self.managed_domains_only,
            keys::ALLOW_READ => self.managed_read_paths_only,
            _ => false,
        };
        if is_for_managed_files && file.source != Source::Managed {
            return Some(NOT_MANAGED);
        }
        match key {
            // `yields` limits what it can open.
            keys::ALLOW_READ => None,
            _ if !file.trusted => Some(UNTRUSTED),
            _ if !file.is_a_projects() => None,
            keys::AUTO_ALLOW => None,
            keys::MAY_LEAVE => self.user_forbids_leaving.then_some(SET_ABOVE),
            keys::ENABLED | keys::FAIL_IF_UNAVAILABLE => {
                (self.is_required && self.user_insists_on.contains(&key)).then_some(REQUIRED)
            }
            keys::ALLOWED_DOMAINS if self.strict_allowlist => Some(SET_ABOVE),
            _ => self.is_required.then_some(REQUIRED),
        }
    }

    /// Whether the grants of `file` must open nothing that `other` hides.
    pub(super) fn yields(&self, file: &SettingsFile, other: &SettingsFile) -> bool {
        if !file.trusted {
            return file != other;
        }
        // What is writable is readable, so `allowWrite` would be a way round this lock.
        if self.managed_read_paths_only && other.source == Source::Managed {
            return file.source != Source::Managed;
        }
        (self.is_required || self.hides_firmly) && file.is_a_projects() && !other.is_a_projects()
    }
}

fn hides_a_path(document: &Document) -> bool {
    keys::has_entries(document, keys::DENY_READ)
        || keys::has_entries(document, keys::CREDENTIAL_FILES)
        || !keys::rules(document, "/permissions/deny", "Read").is_empty()
}
