//! The phrases that reasons are made of.

use std::fmt;

use toolyard_core::support::clip;
use toolyard_core::{Access, Extent, PathAccess, Verdict};

use crate::ToolName;
use crate::rules::Entry;

const MAX_QUOTED_CHARS: usize = 200;

/// What an access does, as in "writing /a/b".
pub(super) struct Action<'a>(pub(super) &'a Access, pub(super) &'a ToolName);

impl fmt::Display for Action<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Access::Read(path) => write!(f, "reading {}", Shown(path)),
            Access::Write(path) => write!(f, "writing {}", Shown(path)),
            Access::Remove(path) => write!(f, "removing {}", Shown(path)),
            Access::Run(run) => write!(f, "running `{}`", brief(&run.text)),
            Access::Host(host) => write!(f, "connecting to {}", brief(&host.host)),
            Access::Named(named) => write!(f, "using the {} `{}`", named.kind, brief(&named.name)),
            _ => write!(f, "this call of {}", self.1.as_str()),
        }
    }
}

struct Shown<'a>(&'a PathAccess);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let typed = self.0.typed();
        let real = self.0.resolved();
        if self.0.extent() == Extent::Unknown {
            write!(f, "`{}`", brief(&typed.to_string_lossy()))
        } else if typed == real {
            typed.display().fmt(f)
        } else {
            write!(f, "{} (which leads to {})", typed.display(), real.display())
        }
    }
}

fn brief(text: &str) -> String {
    clip(text, MAX_QUOTED_CHARS)
}

/// A rule with its source, as in "deny rule `Read(.env)` from user settings".
pub(super) struct Cited<'a>(pub(super) &'a Entry);

impl fmt::Display for Cited<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Cited<'_> {
    pub(super) fn as_str(&self) -> &str {
        let Entry { verdict, text, origin, cited, .. } = self.0;
        let sort = match verdict {
            Verdict::Allow => "allow",
            Verdict::Ask => "ask",
            _ => "deny",
        };
        cited.get_or_init(|| format!("{sort} rule `{}` from {}", brief(text), origin.source))
    }
}

/// Gives a clause its capital and its full stop.
pub(super) fn sentence(mut clause: String) -> String {
    if let Some(first) = clause.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    clause + "."
}
