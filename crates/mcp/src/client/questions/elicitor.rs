//! The host's side of a server's question.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolyard_core::{BoxError, Secrets, async_trait};

use super::wire;

/// Puts a server's questions to a person. MCP calls such a question an *elicitation*.
///
/// While a call's question shows, no permission prompt of its conversation does, and the call's
/// clock stands still. This elicitor passes each question to a user interface:
///
/// ```
/// use tokio::sync::{mpsc, oneshot};
/// use toolyard_core::{BoxError, async_trait};
/// use toolyard_mcp::{Elicitation, ElicitationAnswer, Elicitor};
///
/// struct Dialog(mpsc::Sender<(Elicitation, oneshot::Sender<ElicitationAnswer>)>);
///
/// #[async_trait]
/// impl Elicitor for Dialog {
///     async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError> {
///         let (reply, answered) = oneshot::channel();
///         self.0.send((question, reply)).await?;
///         Ok(answered.await?)
///     }
/// }
/// ```
#[async_trait]
pub trait Elicitor: Send + Sync {
    /// Asks. The future is dropped if the call ends, or the server withdraws its question.
    ///
    /// # Errors
    ///
    /// If the person cannot be reached. The question is then declined, as it is after a panic.
    async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError>;
}

#[async_trait]
impl<T: Elicitor + ?Sized> Elicitor for std::sync::Arc<T> {
    async fn ask(&self, question: Elicitation) -> Result<ElicitationAnswer, BoxError> {
        T::ask(self, question).await
    }
}

/// A server's question. It serialises, so a web UI can carry it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Elicitation {
    /// The server's name in the configuration. Show it, since all else is that server's text.
    pub server: String,
    /// The id of the conversation that the question is for. It is `None` if the question is for no
    /// call or prompt, or if the server has those of several conversations and does not say which it
    /// means. A host with several users should then decline.
    pub session_id: Option<String>,
    /// The id of the call that the question is for, if that can be told.
    pub call_id: Option<String>,
    /// The name of the sub-agent that made that call, if one did.
    pub agent: Option<String>,
    /// What the server says, with secrets masked.
    pub message: String,
    /// What it wants.
    #[serde(flatten)]
    pub mode: ElicitationMode,
}

impl Elicitation {
    /// Makes a question that another process has passed on as safe to show as a server's own.
    #[doc(hidden)] // For the facade, which has servers in remote workspaces too.
    pub fn cleaned(mut self, secrets: &Secrets) -> Option<Self> {
        let mask = |text: &mut String| secrets.mask(text);
        self.message = wire::shown(&self.message, &mask);
        match &mut self.mode {
            ElicitationMode::Form { schema, fields } => {
                fields.retain(|name| schema["properties"].get(name).is_some());
                wire::clean_labels(schema, &mask);
                schema.is_object().then_some(self)
            }
            ElicitationMode::Url { url } => wire::is_web_page(url).then_some(self),
        }
    }
}

/// What a server wants of a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ElicitationMode {
    /// To fill in a form.
    #[non_exhaustive]
    Form {
        /// The form as a JSON Schema. Each of its `properties` is a field for a text, a number, a
        /// yes or no, or a choice.
        schema: Value,
        /// The names of its `properties`, in the order in which to show them.
        fields: Vec<String>,
    },
    /// To do something in a browser. Show the whole URL, and open it only if the person agrees.
    #[non_exhaustive]
    Url {
        /// An `http` or `https` URL.
        url: String,
    },
}

/// The answer to an [`Elicitation`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
pub enum ElicitationAnswer {
    /// The person has filled in the form, or has agreed to open the URL.
    #[non_exhaustive]
    Accept {
        /// The form's values by field. A field that is left out gets its default, if it has one.
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        content: Map<String, Value>,
    },
    /// The person has said no.
    Decline,
    /// The person has closed the question without choosing.
    Cancel,
}

impl ElicitationAnswer {
    /// Accepts, with a form's values by field. For a URL, give none.
    pub fn accept(values: impl IntoIterator<Item = (String, Value)>) -> Self {
        Self::Accept { content: values.into_iter().collect() }
    }
}
