/// How one server is doing.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its name in the configuration.
    pub name: String,
    /// Whether it is connected.
    pub state: ServerState,
    /// How many tools it listed last. They stay in the pool while it is down.
    pub tool_count: usize,
    /// What is wrong with its lists, such as one that was cut. Show these to the user.
    pub warnings: Vec<String>,
    /// If it needs a sign-in, what the user should do. It ends a sentence that starts with the name.
    pub advice: Option<String>,
}

/// Whether a server is connected.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerState {
    /// It is starting.
    Connecting,
    /// It takes calls.
    #[non_exhaustive]
    Connected {
        /// The version of the protocol in use, such as `2025-11-25`.
        protocol: String,
    },
    /// It wants a sign-in, or a token from an [`Authorizer`](crate::Authorizer).
    NeedsAuth,
    /// It could not be started, or has stopped. A call to one of its tools starts it again, and
    /// one that has never connected is tried again by itself.
    #[non_exhaustive]
    Failed {
        /// Why, with the end of its stderr. This is for the user, and may hold secrets.
        reason: String,
    },
    /// The client has been shut down.
    Closed,
}

impl std::fmt::Display for ServerState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Connecting => f.write_str("is connecting"),
            Self::Connected { protocol } => write!(f, "is connected, with protocol {protocol}"),
            Self::NeedsAuth => f.write_str("needs authorization (HTTP 401); give it a valid token"),
            Self::Failed { reason } => write!(f, "is not running: {reason}"),
            Self::Closed => f.write_str("has been shut down"),
        }
    }
}
