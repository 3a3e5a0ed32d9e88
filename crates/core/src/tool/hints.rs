//! What can be said of a tool without seeing a call.

/// What holds for every call of a tool, whatever its input. MCP clients get this as the tool's
/// annotations, and some of them run a read-only tool without asking.
///
/// The default promises nothing: a call may destroy something, anywhere.
///
/// ```
/// use toolyard_core::ToolHints;
///
/// let hints = ToolHints::new().only_adds().closed_world();
/// assert!(!hints.read_only && !hints.destructive && !hints.open_world);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct ToolHints {
    /// A name to show to people, in place of the tool's own.
    pub title: Option<String>,
    /// No call changes anything.
    pub read_only: bool,
    /// A call may overwrite or remove something.
    pub destructive: bool,
    /// Repeating a call has no further effect.
    pub idempotent: bool,
    /// A call may reach outside things, as a web search does and a search of files does not.
    pub open_world: bool,
}

impl Default for ToolHints {
    fn default() -> Self {
        Self {
            title: None,
            read_only: false,
            destructive: true,
            idempotent: false,
            open_world: true,
        }
    }
}

impl ToolHints {
    /// The default.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that no call changes anything.
    pub fn only_reads(mut self) -> Self {
        self.read_only = true;
        self.only_adds().idempotent()
    }

    /// Says that no call overwrites or removes anything.
    pub fn only_adds(mut self) -> Self {
        self.destructive = false;
        self
    }

    /// Says that repeating a call has no further effect.
    pub fn idempotent(mut self) -> Self {
        self.idempotent = true;
        self
    }

    /// Says that no call reaches outside things.
    pub fn closed_world(mut self) -> Self {
        self.open_world = false;
        self
    }

    /// Sets the name to show to people.
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }
}
