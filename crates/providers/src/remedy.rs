//! Works out from a refusal what to change in the request. A wrong guess costs one request, and is
//! not remembered.

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, ModelErrorKind};

use crate::failure::Failure;
use crate::lessons::Lesson;
use crate::outgoing::Outgoing;

/// How servers say that a model takes no images at all.
const NO_IMAGES: &[&str] = &[
    "not support image",
    "n't support image",
    "not support vision",
    "not support multimodal",
    "that support image input",
    "image input is not supported",
    "image inputs are not supported",
    "image input modality is not enabled",
    "image_url is only supported",
    "unknown variant `image_url`",
    "unknown variant \"image_url\"",
    "not a multimodal model",
    "required for image input",
    "text-only",
];

/// Words by which a refusal points to an image or a document.
const MEDIA: &[&str] = &["image", "vision", "multimodal", "media", "document", "pdf"];

/// How servers say that signed thinking is not theirs, or does not fit its history.
const BAD_THINKING: &[&str] = &[
    "bound to a different conversation",
    "signature",
    "encrypted content",
    "encrypted_content",
    "items are not persisted",
    "of type 'reasoning'",
];

/// A change to a refused request.
pub(crate) struct Remedy {
    pub(crate) lessons: Vec<Lesson>,
    /// What the person is told if it works.
    pub(crate) warning: Option<&'static str>,
    guess: Option<Guess>,
}

/// What is tried, in this order, after a refusal that does not say what is wrong.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Guess {
    /// Send the same again. The refusal may have been a one-off, and a change that happened to come
    /// with the success would be remembered wrongly.
    Nothing,
    /// Leave out the media of the last message that has any. The server accepted the older media.
    NewestMedia,
    /// Leave out all images and documents.
    AllMedia,
    /// Leave out the fields that a Chat Completions server attached to its replies.
    Attachments,
}

impl Remedy {
    /// `None` if there is nothing new to try.
    fn new(lessons: Vec<Lesson>, warning: Option<&'static str>) -> Option<Self> {
        if lessons.is_empty() {
            return None;
        }
        Some(Self { lessons, warning, guess: None })
    }

    fn guessing(self, guess: Guess) -> Self {
        Self { guess: Some(guess), ..self }
    }
}

/// The next change worth trying after those `tried`; `None` once there is none.
pub(crate) fn find(
    failure: &Failure,
    sent: &Outgoing<'_>,
    protocol: Protocol,
    tried: &[Remedy],
) -> Option<Remedy> {
    // llama.cpp and Ollama say this with HTTP 500.
    if failure.mentions(NO_IMAGES) && has_images(sent) {
        let warning = "The model takes no images, so it gets a note in place of each from now on.";
        return Remedy::new(vec![Lesson::NoImages], Some(warning));
    }
    let has_tried = |guess| tried.iter().any(|remedy| remedy.guess == Some(guess));
    let has_tried_newest_media = has_tried(Guess::NewestMedia);
    let is_about_media = failure.mentions(MEDIA);
    if failure.kind() == ModelErrorKind::Server && is_about_media {
        return for_media(sent, has_tried_newest_media);
    }
    if failure.kind() != ModelErrorKind::Request || failure.is_empty_account {
        return None;
    }

    let for_a_named_cause = for_a_setting(failure, sent, protocol)
        .or_else(|| for_thinking(failure, sent))
        .or_else(|| for_attachments(sent, |name| failure.names(name)));
    if for_a_named_cause.is_some() {
        return for_a_named_cause;
    }

    // The refusal names nothing that we can change, so guess.
    let guess = match for_media(sent, has_tried_newest_media) {
        Some(without_media) => without_media,
        None => {
            // Reasoning stays, since the servers that attach it want it back.
            let without_attachments = for_attachments(sent, |name| !name.starts_with("reasoning"))?;
            without_attachments.guessing(Guess::Attachments)
        }
    };
    if is_about_media || has_tried(Guess::Nothing) {
        return Some(guess);
    }
    Some(Remedy { lessons: Vec::new(), warning: None, guess: Some(Guess::Nothing) })
}

fn has_images(sent: &Outgoing<'_>) -> bool {
    let mut blocks = sent.history.iter().flat_map(|message| blocks_within(message));
    blocks.any(|block| block.kind() == "image")
}

fn for_a_setting(failure: &Failure, sent: &Outgoing<'_>, protocol: Protocol) -> Option<Remedy> {
    let mut warning = None;
    let lesson = match protocol {
        Protocol::Anthropic if failure.mentions(&["bound to a different conversation"]) => {
            if !sent.is_own_service && !failure.mentions(&["drop_block"]) {
                return None;
            }
            Lesson::DropBlockOffered
        }
        Protocol::Chat
            if sent.max_tokens.is_some() && failure.mentions(&["max_completion_tokens"]) =>
        {
            Lesson::MaxCompletionTokens
        }
        Protocol::Chat
            if failure.mentions(&["reasoning_content"])
                && failure.mentions(&["passed back", "missing"]) =>
        {
            Lesson::ReasoningRequired
        }
        Protocol::Responses if sent.shows_thinking && failure.mentions(&["reasoning.summary"]) => {
            warning = Some("The server refuses to summarise thinking, so none is shown.");
            Lesson::NoSummaries
        }
        Protocol::Responses
            if failure.names("custom")
                || failure.mentions(&["custom_tool", "must be 'function'", "type of 'item'"]) =>
        {
            Lesson::NoFreeForm
        }
        _ => return None,
    };
    if sent.lessons.has(&lesson) { None } else { Remedy::new(vec![lesson], warning) }
}

fn for_thinking(failure: &Failure, sent: &Outgoing<'_>) -> Option<Remedy> {
    let mut lessons = Vec::new();
    if sent.lessons.has(&Lesson::DropBlockOffered)
        && !sent.lessons.has(&Lesson::DropBlockRefused)
        && failure.mentions(&["block_binding", "thinking-binding-controls"])
    {
        lessons.push(Lesson::DropBlockRefused);
    } else if !failure.mentions(BAD_THINKING) {
        return None;
    }
    for block in sent.history.iter().flat_map(|message| &message.content) {
        if is_signed(block) && !sent.lessons.refuses(block) {
            lessons.push(Lesson::refused(block));
        }
    }
    let warning = "The server refuses the earlier thinking, so that is left out from now on.";
    Remedy::new(lessons, Some(warning))
}

fn is_signed(block: &Block) -> bool {
    // Gemini signs texts and calls too.
    match block {
        Block::Text { extra, .. } => extra.contains_key(Protocol::Gemini.key()),
        Block::ToolUse(call) => call.extra.contains_key(Protocol::Gemini.key()),
        _ => block.is_thinking(),
    }
}

fn for_attachments(sent: &Outgoing<'_>, is_suspect: impl Fn(&str) -> bool) -> Option<Remedy> {
    let mut lessons = Vec::new();
    for block in sent.history.iter().flat_map(|message| &message.content) {
        let fields = match block {
            Block::ToolUse(call) => Protocol::Chat.fields_of_call(call),
            other => crate::chat::attachments_in(other).unwrap_or_default(),
        };
        for name in fields.keys() {
            let lesson = Lesson::RefusedField(name.clone());
            if is_suspect(name) && !sent.lessons.has(&lesson) {
                lessons.push(lesson);
            }
        }
    }
    Remedy::new(lessons, None)
}

/// Servers refuse media in too many ways to list, some without naming it, so leaving it out is
/// tried after any refusal.
fn for_media(sent: &Outgoing<'_>, has_tried_newest: bool) -> Option<Remedy> {
    let mut lessons = Vec::new();
    for message in sent.history.iter().rev() {
        let media = blocks_within(message).filter(|block| block.as_media().is_some());
        lessons.extend(media.map(Lesson::refused));
        if !lessons.is_empty() && !has_tried_newest {
            break;
        }
    }
    let warning =
        "The server refuses an image or a document, so the model gets a note in its place.";
    let guess = if has_tried_newest { Guess::AllMedia } else { Guess::NewestMedia };
    Some(Remedy::new(lessons, Some(warning))?.guessing(guess))
}

/// A message's blocks, where each result is replaced by the blocks inside it.
fn blocks_within(message: &Message) -> impl Iterator<Item = &Block> {
    message.content.iter().flat_map(|block| match block {
        Block::ToolResult(result) => result.content.as_slice(),
        other => std::slice::from_ref(other),
    })
}
