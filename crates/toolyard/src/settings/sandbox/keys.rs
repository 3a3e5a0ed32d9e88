//! The keys under `sandbox` that are honoured, as JSON Pointers.

use serde_json::Value;

use crate::settings::SettingsFile;
use crate::settings::document::Document;

/// The files, from the highest precedence to the lowest.
pub(super) type Found = [(SettingsFile, Document)];

pub(super) const SECTION: &str = "/sandbox";
pub(super) const OBJECTS: [&str; 4] =
    [SECTION, "/sandbox/filesystem", "/sandbox/network", CREDENTIALS];

pub(super) const ENABLED: &str = "/sandbox/enabled";
pub(super) const FAIL_IF_UNAVAILABLE: &str = "/sandbox/failIfUnavailable";
pub(super) const AUTO_ALLOW: &str = "/sandbox/autoAllowBashIfSandboxed";
pub(super) const MAY_LEAVE: &str = "/sandbox/allowUnsandboxedCommands";
pub(super) const STRICT_ALLOWLIST: &str = "/sandbox/network/strictAllowlist";
/// Each with the value at which it restricts.
pub(super) const SWITCHES: [(&str, bool); 6] = [
    (ENABLED, true),
    (FAIL_IF_UNAVAILABLE, true),
    (AUTO_ALLOW, false),
    (MAY_LEAVE, false),
    ("/sandbox/network/allowAllUnixSockets", false),
    ("/sandbox/network/allowLocalBinding", false),
];

pub(super) const MANAGED_DOMAINS_ONLY: &str = "/sandbox/network/allowManagedDomainsOnly";
pub(super) const MANAGED_READ_PATHS_ONLY: &str = "/sandbox/filesystem/allowManagedReadPathsOnly";

pub(super) const ALLOW_READ: &str = "/sandbox/filesystem/allowRead";
pub(super) const ALLOW_WRITE: &str = "/sandbox/filesystem/allowWrite";
pub(super) const ALLOWED_DOMAINS: &str = "/sandbox/network/allowedDomains";
pub(super) const GRANTS: [&str; 5] = [
    "/sandbox/excludedCommands",
    ALLOW_WRITE,
    ALLOW_READ,
    ALLOWED_DOMAINS,
    "/sandbox/network/allowUnixSockets",
];

pub(super) const DENY_READ: &str = "/sandbox/filesystem/denyRead";
pub(super) const DENY_WRITE: &str = "/sandbox/filesystem/denyWrite";
pub(super) const DENIALS: [&str; 3] = [DENY_READ, DENY_WRITE, "/sandbox/network/deniedDomains"];

pub(super) const CREDENTIALS: &str = "/sandbox/credentials";
pub(super) const CREDENTIAL_FILES: &str = "/sandbox/credentials/files";
pub(super) const CREDENTIAL_VARIABLES: &str = "/sandbox/credentials/envVars";

/// A key as a person writes it, such as `sandbox.enabled`.
pub(super) fn name(key: &str) -> String {
    key.trim_start_matches('/').replace('/', ".")
}

pub(super) fn has_entries(document: &Document, key: &str) -> bool {
    document.get(key).is_some_and(|value| value.as_array().is_none_or(|list| !list.is_empty()))
}

/// What is in the parentheses of this tool's rules in a list. Faults are reported elsewhere.
pub(super) fn rules<'a>(document: &'a Document, list: &str, tool: &str) -> Vec<&'a str> {
    let rules = document.get(list).and_then(Value::as_array).into_iter().flatten();
    let specifier = |rule: &'a Value| {
        let rest = rule.as_str()?.trim().strip_prefix(tool)?.trim_start();
        Some(rest.strip_prefix('(')?.strip_suffix(')')?.trim())
    };
    rules.filter_map(specifier).collect()
}
