use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::ToolError;

use crate::target::Target;

/// The arguments of [`WebBrowser`](crate::WebBrowser).
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrowserInput {
    /// What to do.
    action: Action,
    /// For navigate: the full URL.
    url: Option<String>,
    /// For click and type: the element's reference from a snapshot, such as "e3".
    #[serde(rename = "ref")]
    element: Option<String>,
    /// For type: the new text.
    text: Option<String>,
    /// For type: press Enter afterwards.
    submit: Option<bool>,
    /// For click and type: answer OK if the page asks for confirmation. By default the answer is Cancel.
    accept_dialog: Option<bool>,
    /// For snapshot: how many characters to skip, to continue after a cut.
    offset: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Navigate,
    Snapshot,
    Click,
    Type,
    Screenshot,
    Console,
    Close,
}

/// An action with the arguments that it needs.
pub(super) enum Step<'a> {
    Navigate(Target),
    Snapshot { from: usize },
    Click { element: &'a str },
    Type { element: &'a str, text: &'a str, submit: bool },
    Screenshot,
    Console,
    Close,
}

impl BrowserInput {
    pub(super) fn step(&self) -> Result<Step<'_>, ToolError> {
        if self.url.is_some() && !matches!(self.action, Action::Navigate) {
            return Err(ToolError::invalid(
                "Only navigate takes `url`. Navigate first, then act on that page.",
            ));
        }
        Ok(match self.action {
            Action::Navigate => Step::Navigate(
                Target::parse(needed(&self.url, "url")?).map_err(ToolError::invalid)?,
            ),
            Action::Snapshot => Step::Snapshot { from: self.offset.unwrap_or(0) },
            Action::Click => Step::Click { element: needed(&self.element, "ref")? },
            Action::Type => Step::Type {
                element: needed(&self.element, "ref")?,
                text: needed(&self.text, "text")?,
                submit: self.submit.unwrap_or(false),
            },
            Action::Screenshot => Step::Screenshot,
            Action::Console => Step::Console,
            Action::Close => Step::Close,
        })
    }

    pub(super) fn accepts_dialogs(&self) -> bool {
        self.accept_dialog.unwrap_or(false)
    }
}

fn needed<'a>(value: &'a Option<String>, name: &str) -> Result<&'a str, ToolError> {
    value.as_deref().ok_or_else(|| {
        ToolError::invalid(format!("This action needs `{name}`. Add it and call again."))
    })
}
