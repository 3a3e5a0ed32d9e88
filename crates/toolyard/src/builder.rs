//! What this crate adds to the runtime's builder.

use crate::{RuntimeBuilder, Settings, tools};

/// Built-in tools and settings files, for [`RuntimeBuilder`].
pub trait RuntimeBuilderExt: sealed::Sealed + Sized {
    /// Adds the tools of every family whose cargo feature is on. Commands run without a sandbox.
    #[must_use]
    fn default_tools(self) -> Self {
        self.default_tools_with(&Settings::default())
    }

    /// Adds the same tools, with the sandbox that the settings describe.
    #[must_use]
    fn default_tools_with(self, settings: &Settings) -> Self;

    /// Applies the settings' rules, mode, directories, hooks and trust, and saves in their files
    /// the rules that an approver wants kept.
    ///
    /// The sandbox belongs to the tools: see [`default_tools_with`](Self::default_tools_with). If
    /// the settings turn it on and no tool was given it, every command is denied.
    #[must_use]
    fn settings(self, settings: &Settings) -> Self;
}

impl RuntimeBuilderExt for RuntimeBuilder {
    fn default_tools_with(self, settings: &Settings) -> Self {
        tools::add_all(self, settings)
    }

    fn settings(self, settings: &Settings) -> Self {
        settings.apply(self)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::RuntimeBuilder {}
}
