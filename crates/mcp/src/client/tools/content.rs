//! What a server sends, as blocks that are safe to show a model.

use std::io::Write;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;
use toolyard_core::{Block, BoxError, Context, Reply, SessionState, ToolError};
use toolyard_media::{Kind, sniff};

/// Images and files past this many in one result are left out.
const MAX_ATTACHMENTS: usize = 20;
/// Structured content with more values than this is shown without looking for it in the text.
const MAX_COMPARED_VALUES: usize = 200;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// The result of `tools/call`. Its data is the structured content, or else the content. Blocks.
pub(super) fn reply(result: Value, cx: &Context) -> Result<Reply<Value>, ToolError> {
    let Value::Object(mut result) = result else {
        return Err("The server's answer is not a tool result. Tell the user.".into());
    };
    let content = result.remove("content").unwrap_or_default();
    let structured = result.remove("structuredContent").filter(|value| !value.is_null());
    let items = items_of(&content);
    let mut converter = Converter::new(cx);
    for item in items {
        converter.item(item);
    }
    let mut blocks = converter.blocks;
    if let Some(structured) = structured.as_ref().filter(|value| !is_repeated(value, items)) {
        blocks.push(Block::text(structured.to_string()));
    }
    let meta = result.get("_meta").and_then(Value::as_object).cloned();
    if result.get("isError") == Some(&Value::Bool(true)) {
        let mut error = failure(blocks, structured);
        error.attachments().get_or_insert_default().meta = meta;
        return Err(error);
    }
    let mut reply = Reply::new(structured.unwrap_or(content)).with_blocks(blocks);
    reply.meta = meta;
    Ok(reply)
}

fn failure(blocks: Vec<Block>, structured: Option<Value>) -> ToolError {
    let mut text = Block::join_text(&blocks);
    if text.trim().is_empty() {
        text = "The tool failed, and gave no reason in words.".to_owned();
    }
    ToolError::failed(text).with_media(blocks).with_data(structured.unwrap_or_default())
}

/// The messages of a prompt. If they are a dialogue, a line before each says whose it is. Blocks.
pub(in crate::client) fn of_messages(messages: &[Value], session: &SessionState) -> Vec<Block> {
    let mut converter = Converter { session, cx: None, blocks: Vec::new(), attachments: 0 };
    let is_assistants = |message: &Value| message["role"] == "assistant";
    let is_dialogue = messages.iter().any(is_assistants);
    for message in messages {
        if is_dialogue {
            converter.text(if is_assistants(message) { "[Assistant]" } else { "[User]" });
        }
        for item in items_of(&message["content"]) {
            converter.item(item);
        }
    }
    converter.blocks
}

fn items_of(content: &Value) -> &[Value] {
    match content {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The result of `resources/read`. Blocks.
pub(super) fn resource_reply(result: Value, cx: &Context) -> Reply<Value> {
    let mut converter = Converter::new(cx);
    let contents = result["contents"].as_array().into_iter().flatten();
    for resource in contents {
        converter.resource(resource);
    }
    let meta = result["_meta"].as_object().cloned();
    let mut reply = Reply::new(result).with_blocks(converter.blocks);
    reply.meta = meta;
    reply
}

/// Whether the content already says all that the structured content does, as it should.
fn is_repeated(structured: &Value, items: &[Value]) -> bool {
    let mut texts = items.iter().filter_map(|item| item["text"].as_str());
    if texts.any(|text| serde_json::from_str::<Value>(text).is_ok_and(|json| json == *structured)) {
        return true;
    }
    let mut wanted = Vec::new();
    let mut given = Vec::new();
    leaves(structured, &mut wanted);
    for item in items {
        leaves(item, &mut given);
    }
    (1..=MAX_COMPARED_VALUES).contains(&wanted.len())
        && wanted.iter().all(|leaf| leaf.is_string() && given.contains(leaf))
}

fn leaves<'a>(value: &'a Value, found: &mut Vec<&'a Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values().for_each(|item| leaves(item, found)),
        leaf => found.push(leaf),
    }
}

struct Converter<'a> {
    session: &'a SessionState,
    /// Only a call can store files.
    cx: Option<&'a Context>,
    blocks: Vec<Block>,
    attachments: usize,
}

impl<'a> Converter<'a> {
    fn new(cx: &'a Context) -> Self {
        Self { session: cx.session(), cx: Some(cx), blocks: Vec::new(), attachments: 0 }
    }

    fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::text(text));
    }

    fn item(&mut self, item: &Value) {
        let field = |key: &str| item[key].as_str().unwrap_or_default();
        match field("type") {
            "text" if item["text"].is_string() => self.text(field("text")),
            kind @ ("image" | "audio") => self.attachment(kind, field("data"), field("mimeType")),
            "resource" => self.resource(&item["resource"]),
            "resource_link" => {
                let about = [field("name"), field("description")].join(" ");
                self.text(format!("[Resource link: {}] {}", field("uri"), about.trim()).trim_end());
            }
            _ => self.text(item.as_str().map_or_else(|| item.to_string(), str::to_owned)),
        }
    }

    fn resource(&mut self, resource: &Value) {
        let field = |key: &str| resource[key].as_str().unwrap_or_default();
        let heading = format!("[Resource: {}]", field("uri"));
        if resource["blob"].is_string() {
            self.text(heading);
            self.attachment("resource", field("blob"), field("mimeType"));
        } else {
            self.text(format!("{heading}\n{}", field("text")));
        }
    }

    fn attachment(&mut self, kind: &str, base64: &str, media_type: &str) {
        self.attachments += 1;
        match self.decoded(kind, base64, media_type) {
            Ok(block) => self.blocks.push(block),
            Err(why) => self.text(format!("[The {kind} is left out: {why}]")),
        }
    }

    /// Goes by the bytes, since one mislabelled image would fail every later request.
    fn decoded(&self, kind: &str, base64: &str, media_type: &str) -> Result<Block, BoxError> {
        if self.attachments > MAX_ATTACHMENTS {
            return Err(format!("a result holds at most {MAX_ATTACHMENTS} images and files").into());
        }
        let base64 = base64.split_once(";base64,").map_or(base64, |(_, data)| data);
        let compact: Vec<u8> = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
        let bytes = BASE64.decode(compact).map_err(|_| "its data is not base64")?;
        match sniff(&bytes) {
            Kind::Image if !self.session.model_info.images => {
                Err("this model takes no images".into())
            }
            Kind::Image => image(&bytes),
            Kind::Text { encoding, .. } if kind == "resource" || media_type == "image/svg+xml" => {
                Ok(Block::text(encoding.decode(&bytes)))
            }
            _ if kind == "image" => Err("it is not a PNG, JPEG, GIF or WebP image".into()),
            _ => self.save(&bytes, media_type),
        }
    }

    fn save(&self, bytes: &[u8], media_type: &str) -> Result<Block, BoxError> {
        let cx = self.cx.ok_or("a prompt can hold only text and images")?;
        let session = self.session;
        let charged = session.budget.charge_stored_bytes(bytes.len() as u64);
        charged.map_err(|_| "the session may store no more")?;
        let (path, mut file) = cx.create_result_file()?;
        let mut filter = session.secrets.filter();
        file.write_all(&filter.push(bytes))?;
        file.write_all(&filter.finish())?;
        let size = bytes.len();
        let path = path.display();
        Ok(Block::text(format!("[Binary data ({media_type}, {size} bytes) is saved in {path}]")))
    }
}

#[cfg(feature = "image")]
fn image(bytes: &[u8]) -> Result<Block, BoxError> {
    let image = toolyard_media::Image::prepare(bytes, toolyard_media::ImageLimits::default())?;
    Ok(Block::image(image.media_type(), BASE64.encode(image.data())))
}

#[cfg(not(feature = "image"))]
fn image(_: &[u8]) -> Result<Block, BoxError> {
    Err("this program was built without the `image` feature".into())
}
