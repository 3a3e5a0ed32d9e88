use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::Arc;

use toolyard_core::SessionState;

/// The feature flags that are open.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Flags(BTreeSet<String>);

impl Flags {
    /// Opens a flag. `all` opens every one.
    pub(crate) fn enable(&mut self, flag: impl Into<String>) {
        self.0.insert(flag.into());
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }

    /// Whether a flag is open.
    fn is_open(&self, flag: &str) -> bool {
        self.0.contains(flag) || self.0.contains("all")
    }
}

/// The condition on which a tool is offered. It is tested whenever a pool is assembled.
///
/// ```
/// use toolyard_registry::Gate;
///
/// let gate = Gate::all([Gate::flag("terminal"), !Gate::platform("windows")]);
/// assert_eq!(gate.flags(), ["terminal"]);
/// ```
#[derive(Debug, Clone)]
pub struct Gate(Condition);

#[derive(Debug, Clone)]
enum Condition {
    Flag(String),
    Env(OsString),
    Platform(String),
    Predicate(Predicate),
    All(Vec<Gate>),
    Any(Vec<Gate>),
    Not(Box<Gate>),
}

#[derive(Clone)]
struct Predicate(Arc<dyn Fn(&SessionState) -> bool + Send + Sync>);

impl std::fmt::Debug for Predicate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl Gate {
    /// Always open.
    pub fn always() -> Self {
        Self::all([])
    }

    /// Open if the flag has been [enabled](crate::Registry::enable).
    pub fn flag(name: impl Into<String>) -> Self {
        Self(Condition::Flag(name.into()))
    }

    /// Open if the variable is set to anything but nothing, `0`, `false`, `no` or `off`.
    pub fn env(variable: impl Into<OsString>) -> Self {
        Self(Condition::Env(variable.into()))
    }

    /// Open on one system (`linux`, `macos`, `windows`…) or family (`unix`), as
    /// [`std::env::consts`] names them.
    pub fn platform(name: impl Into<String>) -> Self {
        Self(Condition::Platform(name.into()))
    }

    /// Open if `test` says so. It must not wait.
    pub fn predicate(test: impl Fn(&SessionState) -> bool + Send + Sync + 'static) -> Self {
        Self(Condition::Predicate(Predicate(Arc::new(test))))
    }

    /// Open if all of these are.
    pub fn all(gates: impl IntoIterator<Item = Self>) -> Self {
        Self(Condition::All(gates.into_iter().collect()))
    }

    /// Open if any of these is.
    pub fn any(gates: impl IntoIterator<Item = Self>) -> Self {
        Self(Condition::Any(gates.into_iter().collect()))
    }

    /// Whether it is open for this session.
    pub(crate) fn is_open(&self, flags: &Flags, session: &SessionState) -> bool {
        use std::env::consts::{FAMILY, OS};
        match &self.0 {
            Condition::Flag(name) => flags.is_open(name),
            Condition::Env(variable) => std::env::var_os(variable).is_some_and(|value| {
                let value = value.to_string_lossy().trim().to_ascii_lowercase();
                !matches!(value.as_str(), "" | "0" | "false" | "no" | "off")
            }),
            Condition::Platform(name) => name == OS || name == FAMILY,
            Condition::Predicate(test) => (test.0)(session),
            Condition::All(gates) => gates.iter().all(|gate| gate.is_open(flags, session)),
            Condition::Any(gates) => gates.iter().any(|gate| gate.is_open(flags, session)),
            Condition::Not(gate) => !gate.is_open(flags, session),
        }
    }

    /// The flags that it depends on.
    pub fn flags(&self) -> Vec<&str> {
        match &self.0 {
            Condition::Flag(name) => vec![name],
            Condition::All(gates) | Condition::Any(gates) => {
                gates.iter().flat_map(Self::flags).collect()
            }
            Condition::Not(gate) => gate.flags(),
            Condition::Env(_) | Condition::Platform(_) | Condition::Predicate(_) => Vec::new(),
        }
    }
}

impl std::ops::Not for Gate {
    type Output = Self;

    fn not(self) -> Self {
        Self(Condition::Not(Box::new(self)))
    }
}
