use toolyard_dispatch::SetupError;

/// Why a link or a session in a workspace cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The endpoint is described wrongly, so trying again cannot help.
    #[error("{message}")]
    #[non_exhaustive]
    Endpoint {
        /// What is wrong with it.
        message: String,
    },
    /// The other side could not be reached, or is not what it should be.
    #[error("{message}")]
    #[non_exhaustive]
    Connect {
        /// Why, with what the connecting command printed.
        message: String,
    },
    /// The two sides speak different versions of the protocol.
    #[error(
        "the host is toolyard {host_version}, which speaks protocol {host_protocol}, but the worker \
         is toolyard {worker_version}, which speaks protocol {worker_protocol}; use the same \
         release on both sides"
    )]
    #[non_exhaustive]
    Mismatch {
        /// The host's release of toolyard.
        host_version: String,
        /// The host's version of the protocol.
        host_protocol: u32,
        /// The worker's release of toolyard.
        worker_version: String,
        /// The worker's version of the protocol.
        worker_protocol: u32,
    },
    /// The host's side of the session cannot be built.
    #[error(transparent)]
    Setup(#[from] SetupError),
    /// The settings of the workspace's project, or the host's, cannot be used.
    #[error("{message}")]
    #[non_exhaustive]
    Settings {
        /// The fault, with its file and line.
        message: String,
    },
    /// The worker could not open the session.
    #[error("the worker could not open the session: {message}")]
    #[non_exhaustive]
    Refused {
        /// What it said.
        message: String,
    },
}

impl Error {
    pub(crate) fn connect(why: impl std::fmt::Display) -> Self {
        Self::Connect { message: why.to_string() }
    }

    /// `why` may be the worker's own text.
    pub(crate) fn refused(why: &str) -> Self {
        Self::Refused {
            message: crate::link::printable(&toolyard_core::support::clip_bytes(why, 4_000)),
        }
    }
}
