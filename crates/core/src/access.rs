use crate::PathAccess;

/// One thing that a call will touch. Permissions are decided from these, never from a tool's name.
///
/// | Rule | Binds |
/// |-|-|
/// | `Read(pattern)` | `Read`; as a deny rule, `Write` and `Remove` too |
/// | `Edit(pattern)` | `Write` and `Remove` |
/// | `Bash(pattern)`, `PowerShell(pattern)` | `Run` in that shell |
/// | `WebFetch(domain:host)` | `Host` |
/// | `Kind(name)` | `Named` of that kind |
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Reads a path.
    Read(PathAccess),
    /// Creates or changes a path.
    Write(PathAccess),
    /// Removes a path, or moves it away.
    Remove(PathAccess),
    /// Runs one simple command. A compound line has one for each part, and its redirections are
    /// accesses of their own beside them.
    Run(RunAccess),
    /// Connects to a host.
    Host(HostAccess),
    /// Uses something that has a name, such as an agent type or a skill.
    Named(NamedAccess),
    /// The tool does not say. Only a rule that names the tool covers this.
    Unknown,
}

impl Access {
    /// The path of a `Read`, `Write` or `Remove`.
    pub fn path(&self) -> Option<&PathAccess> {
        match self {
            Self::Read(path) | Self::Write(path) | Self::Remove(path) => Some(path),
            _ => None,
        }
    }

    pub(crate) fn each_path(&mut self, visit: &mut dyn FnMut(&mut PathAccess)) {
        match self {
            Self::Read(path) | Self::Write(path) | Self::Remove(path) => visit(path),
            Self::Run(run) => {
                for operand in &mut run.operands {
                    operand.each_path(visit);
                }
            }
            _ => {}
        }
    }
}

/// How far a sandbox holds a command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Confinement {
    /// It runs outside any sandbox.
    #[default]
    None,
    /// The sandbox keeps it within the session's directories, but cannot enforce all of its policy.
    Partial,
    /// The sandbox enforces its whole policy.
    Full,
}

/// One simple command. [`RunAccess::new`] assumes the worst; set the fields that are known.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunAccess {
    /// The name that rules use for the shell: `Bash` or `PowerShell`.
    pub shell: String,
    /// The command's text. Every rule is matched against it.
    pub text: String,
    /// The text without harmless wrappers and variables (`timeout 5 x` is `x`). Every rule is
    /// matched against these too.
    pub forms: Vec<String>,
    /// What it runs beneath other wrappers (`sudo x`, `A=1 x`, `/bin/x`). Only deny and ask rules
    /// are matched against these.
    pub hidden_forms: Vec<String>,
    /// An allow rule covers it only by spelling it out, with no wildcard.
    pub exact_rule_only: bool,
    /// The words for a suggested `prefix *` rule. Without one, the exact text is suggested.
    pub suggested_prefix: Option<String>,
    /// What its operands touch. A rule for the command covers those in the working directories.
    pub operands: Vec<Access>,
    /// It changes nothing, uses no network and runs no project code, so it needs no rule of its
    /// own. Its operands are still checked.
    pub read_only: bool,
    /// It does nothing but create, change, move or remove its operands, as `acceptEdits` permits.
    pub edits_operands_only: bool,
    /// The text does not show what it would run, as with `eval $x`, so a deny rule could miss it.
    pub opaque: bool,
    /// Although it is opaque, `hidden_forms` has each program that it starts.
    #[doc(hidden)] // For PowerShell, whose lines the restrictions on Bash bind too.
    pub shows_its_programs: bool,
    /// How far a sandbox holds it.
    pub confinement: Confinement,
    /// Settings let it run without a prompt if it is fully confined.
    pub auto_allow_when_confined: bool,
}

impl RunAccess {
    /// A command that may do anything.
    pub fn new(shell: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            shell: shell.into(),
            text: text.into(),
            forms: Vec::new(),
            hidden_forms: Vec::new(),
            exact_rule_only: false,
            suggested_prefix: None,
            operands: Vec::new(),
            read_only: false,
            edits_operands_only: false,
            opaque: false,
            shows_its_programs: false,
            confinement: Confinement::None,
            auto_allow_when_confined: false,
        }
    }
}

/// A connection.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostAccess {
    /// A domain name or an address, as a URL parser normalises it.
    pub host: String,
    /// The port.
    pub port: u16,
    /// The URL's path.
    pub path: String,
}

impl HostAccess {
    /// A connection to `host`.
    pub fn new(host: impl Into<String>, port: u16, path: impl Into<String>) -> Self {
        Self { host: host.into(), port, path: path.into() }
    }
}

/// The use of something that rules name as `Kind(name)`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedAccess {
    /// Such as `Agent` or `Skill`.
    pub kind: String,
    /// Its name, followed by its arguments if it has any.
    pub name: String,
}

impl NamedAccess {
    /// The use of the `kind` called `name`.
    pub fn new(kind: impl Into<String>, name: impl Into<String>) -> Self {
        Self { kind: kind.into(), name: name.into() }
    }
}
