//! Settings for sessions in remote workspaces.
//!
//! The files are read three times over, each time for what that side needs:
//!
//! | Where | Files | For |
//! |-|-|-|
//! | The host's runtime | The host's | All that needs no project |
//! | The [`worker`] | The host's [`brief`], the project's, its own | The sandbox, servers, variables |
//! | The host's [`session`] | The host's, and the project's as the worker sends them | Rules, hooks, the mode |

mod brief;
#[cfg(feature = "subagents")]
mod definitions;
mod files;
mod project;
#[cfg(feature = "mcp")]
mod questions;
#[cfg(feature = "mcp")]
mod servers;
mod services;
mod session;
mod stand_ins;
mod worker;

use std::sync::Arc;

use toolyard_remote::Furnishing;

pub use self::project::{Project, SessionBuilderExt};
pub(super) use self::services::{KeepRules, PluginHooks};
pub(crate) use self::worker::runtime_for;
use super::Settings;
use crate::RuntimeBuilder;

impl Settings {
    /// Makes a plain `Workspace::open` read the project's settings.
    pub(super) fn add_furnishing(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        builder.extension(Furnishing::new(session::HostSettings(Arc::new(self.clone()))))
    }
}
