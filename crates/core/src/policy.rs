use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Access;

/// What happens to a call that no rule settles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Mode {
    /// Ask, except for reads inside the working directories.
    #[default]
    #[serde(alias = "manual")]
    Default,
    /// Also allow file changes inside the working directories.
    AcceptEdits,
    /// Deny changes until a plan is approved.
    Plan,
    /// Let a classifier choose between allowing and asking.
    Auto,
    /// Deny whatever would ask.
    DontAsk,
    /// Allow. Deny rules, ask rules and safety checks still hold.
    BypassPermissions,
}

impl Mode {
    /// Every mode.
    pub const ALL: &[Self] = &[
        Self::Default,
        Self::AcceptEdits,
        Self::Plan,
        Self::Auto,
        Self::DontAsk,
        Self::BypassPermissions,
    ];

    /// The name used in settings files, such as `acceptEdits`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::Plan => "plan",
            Self::Auto => "auto",
            Self::DontAsk => "dontAsk",
            Self::BypassPermissions => "bypassPermissions",
        }
    }
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A name that is not a [`Mode`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a permission mode; use one of: {modes}",
    modes = Mode::ALL.iter().map(|mode| mode.as_str()).collect::<Vec<_>>().join(", ")
)]
pub struct UnknownMode(String);

impl std::str::FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(name: &str) -> Result<Self, UnknownMode> {
        let wanted = if name == "manual" { "default" } else { name };
        let found = Self::ALL.iter().find(|mode| mode.as_str() == wanted);
        found.copied().ok_or_else(|| UnknownMode(name.to_owned()))
    }
}

/// Whether something may happen, ordered from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It may.
    Allow,
    /// Somebody must approve.
    Ask,
    /// It may not.
    Deny,
}

/// What a tool or a hook thinks of a call. It is only one part of the decision: a deny rule, an ask
/// rule, a safety check or plan mode wins over an opinion that allows.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct Opinion {
    /// `None` leaves the call to the other layers.
    pub verdict: Option<Verdict>,
    /// Why, for the prompt or the refusal.
    pub reason: String,
    /// The ask holds even in `bypassPermissions`, and only a person can answer it.
    pub needs_person: bool,
}

impl Opinion {
    fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { verdict: Some(verdict), reason: reason.into(), needs_person: false }
    }

    /// No opinion.
    pub fn none() -> Self {
        Self::default()
    }

    /// The call needs no prompt.
    pub fn allow(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Allow, reason)
    }

    /// The call needs approval, whatever the allow rules say.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Ask, reason)
    }

    /// The call needs a person's approval, in every mode.
    pub fn ask_person(reason: impl Into<String>) -> Self {
        Self { needs_person: true, ..Self::ask(reason) }
    }

    /// The call must not run.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Deny, reason)
    }
}

/// The session's path rules as concrete paths, for a sandbox.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct PathLimits {
    /// What `Read` deny rules hide.
    pub unreadable: Vec<PathBuf>,
    /// What `Edit` deny rules match, and the protected paths of each working directory. Some of
    /// these may not exist yet.
    pub read_only: Vec<PathBuf>,
    /// Missing paths that must not be created, but where a sandbox may leave no placeholder: they are
    /// outside the project, and only an untrusted project's rules name them.
    #[doc(hidden)] // For toolyard-shell.
    pub unheld: Vec<PathBuf>,
    /// The folder of toolyard's own tokens, which no confined command may read.
    #[doc(hidden)] // For toolyard-shell.
    pub credentials: Option<PathBuf>,
    /// A pattern could not be expanded in full, so a sandbox can only partly enforce the rules.
    pub incomplete: bool,
}

/// A running call's view of the session's permissions. It never prompts.
pub trait Policy: Send + Sync {
    /// The mode.
    fn mode(&self) -> Mode;

    /// What rules, safety checks and the mode say about one more access by this call, whose paths
    /// are resolved. For a tree this may block on the file system.
    fn check(&self, access: &Access) -> Verdict;

    /// Like [`check`](Self::check), for an access that the tool itself would allow. No allow rule
    /// is needed, so only a deny rule, an ask rule or a safety check can stand in its way.
    fn check_vouched(&self, access: &Access) -> Verdict {
        self.check(access)
    }

    /// Whether a tool that walks a tree must leave this absolute path out. It is quick, because it
    /// follows no link. If you reach a file through one, ask about the link and about its target.
    fn hides(&self, path: &Path, is_dir: bool) -> bool;

    /// Whether an allow rule names exactly this host, with no wildcard.
    fn allow_rule_names_host(&self, host: &str) -> bool;

    /// The path rules for a sandbox. Blocks on the file system to expand patterns.
    fn path_limits(&self) -> PathLimits;

    /// The roots that the host has confined the session to, if it has.
    fn confined_to(&self) -> Option<Vec<PathBuf>>;

    /// Whether the host trusts the project's own configuration.
    fn trusts_project(&self) -> bool;
}
