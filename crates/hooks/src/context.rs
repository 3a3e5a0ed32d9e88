//! What a hook's file does not say itself: where it comes from, and the limits that bind it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// What [`Hooks::from_json_with`](crate::Hooks::from_json_with) needs to know beside the JSON.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
#[doc(hidden)] // For the crates of toolyard that read files.
pub struct HookContext {
    /// Set in a command's environment, and filled into `args` where they stand as `${NAME}`.
    pub variables: Vec<(String, String)>,
    /// The patterns of which an `http` hook's URL must match one.
    pub allowed_urls: Option<Vec<String>>,
    /// The only variables that the headers of any `http` hook may name.
    pub allowed_variables: Option<Vec<String>>,
    /// The kind of file.
    pub owner: HookOwner,
    /// The file is a remote workspace's. Nothing that it names may run on this machine.
    pub is_from_workspace: bool,
    /// The bytes of that workspace's matchers that have been compiled so far. Its files share it.
    pub far_pattern_bytes: Arc<AtomicUsize>,
}

/// The kind of file that hooks are read from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)] // For the crates of toolyard that read files.
pub enum HookOwner {
    /// A settings file or a plugin.
    #[default]
    Settings,
    /// An agent's file, in which `Stop` means `SubagentStop`.
    Agent,
    /// A skill, the only place where `once` counts.
    Skill,
}
