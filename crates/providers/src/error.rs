/// Why a provider cannot be set up. It never holds a key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The text does not name a provider and a model.
    #[error(
        "{spec:?} does not name a model: write anthropic/NAME, openai/NAME, \
         openai-responses/NAME or gemini/NAME"
    )]
    #[non_exhaustive]
    Spec {
        /// The text.
        spec: String,
    },
    /// The provider's own service needs a key, and there is none.
    #[error("set {variable}, or give the base URL of a server that needs no key")]
    #[non_exhaustive]
    MissingKey {
        /// The environment variable that was read.
        variable: &'static str,
    },
    /// The base URL is not one of an HTTP server.
    #[error("the base URL cannot be used ({reason}); write it like http://localhost:8080/v1")]
    #[non_exhaustive]
    BaseUrl {
        /// What is wrong with it.
        reason: String,
    },
    /// A key or a header cannot be sent.
    #[error("{what} holds characters that an HTTP header cannot carry")]
    #[non_exhaustive]
    Header {
        /// Which one.
        what: String,
    },
}
