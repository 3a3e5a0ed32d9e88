//! What this crate adds to the runtime's builder.

use crate::{RuntimeBuilder, Settings, tools};

/// Built-in tools and settings files, for [`RuntimeBuilder`].
pub trait RuntimeBuilderExt: sealed::Sealed + Sized {
    /// Adds the tools of every family whose cargo feature is on, set up as the
    /// [`settings`](Self::settings) say. A tool of your own with the same name replaces one. See
    /// also [`RuntimeBuilder::wrap_tool`] and [`RuntimeBuilder::without_tool`].
    #[must_use]
    fn default_tools(self) -> Self;

    /// Applies the settings' rules, mode, directories, hooks, trust and sandbox, and saves in their
    /// files the rules that an approver wants kept.
    ///
    /// A shell tool that you build yourself needs [`Settings::sandbox`]. If the settings turn the
    /// sandbox on, the commands of a `Bash` without one are denied. If no tool at all was given it,
    /// every command is.
    #[must_use]
    fn settings(self, settings: &Settings) -> Self;

    /// Gives the [default tools](Self::default_tools) your own agent directories, models and
    /// limits. The project's and the user's directories are added after yours.
    #[cfg(feature = "subagents")]
    #[must_use]
    fn subagents(self, family: tools::subagents::Subagents) -> Self;

    /// Gives every session [`undo::commands`](crate::undo::commands), so that whatever a call
    /// changes in the working directories can be undone.
    #[cfg(feature = "undo")]
    #[must_use]
    fn undo_commands(self) -> Self;
}

impl RuntimeBuilderExt for RuntimeBuilder {
    fn default_tools(self) -> Self {
        self.add_defaults(|builder| {
            let settings = builder.defaults_config::<Settings>().cloned().unwrap_or_default();
            #[cfg(feature = "shell")]
            let settings = settings.for_default_tools(builder.registry());
            tools::add_all(builder, &settings)
        })
    }

    fn settings(self, settings: &Settings) -> Self {
        settings.apply(self).configure_defaults(settings.clone())
    }

    #[cfg(feature = "subagents")]
    fn subagents(self, family: tools::subagents::Subagents) -> Self {
        self.configure_defaults(family)
    }

    #[cfg(feature = "undo")]
    fn undo_commands(self) -> Self {
        self.extension_from(toolyard_undo::commands)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::RuntimeBuilder {}
}
