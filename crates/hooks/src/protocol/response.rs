//! The built-in tools' results under the field names that people's scripts read, and the way back.
//!
//! A text is in one field only. A script that redacts the field that it knows hands back the whole
//! object, and must not hand back a second copy with it.

use serde_json::{Value, json};
use toolyard_core::Block;

use crate::{NewOutput, ToolSuccess};

/// A tool whose results have a public shape.
#[derive(Clone, Copy)]
enum Shape {
    Shell,
    Read,
    Change,
    Search,
    Fetch,
}

impl Shape {
    /// A host's own tool may have taken the name, so the data must fit too.
    fn of(success: &ToolSuccess) -> Option<Self> {
        let (shape, field) = match success.call.tool.name() {
            "Bash" | "PowerShell" => (Self::Shell, "output"),
            "Read" => (Self::Read, "content"),
            "Edit" | "Write" | "NotebookEdit" => (Self::Change, "file_path"),
            "Glob" | "Grep" => (Self::Search, "hits"),
            "WebFetch" => (Self::Fetch, "url"),
            _ => return None,
        };
        success.data.get(field).map(|_| shape)
    }
}

/// The `tool_response` of a command hook's input.
pub(crate) fn public(success: &ToolSuccess) -> Value {
    let (Some(shape), Value::Object(mut own)) = (Shape::of(success), success.data.clone()) else {
        return success.data.clone();
    };
    let mut take = |field: &str| own.remove(field).unwrap_or_default();
    let (data, input) = (&success.data, &success.call.input);
    let mut public = match shape {
        // The two streams share one pipe, so that their lines stay in order.
        Shape::Shell => json!({
            "stdout": take("output"), "stderr": "", "interrupted": false, "isImage": false,
            "backgroundTaskId": data["job_id"],
        }),
        Shape::Read => read(data, take("content").as_str().unwrap_or_default()),
        Shape::Change => json!({
            "filePath": data["file_path"], "success": true,
            "type": if data["created"] == true { "create" } else { "update" },
            "oldString": input["old_string"], "newString": input["new_string"],
            "content": input["content"],
        }),
        Shape::Search => search(success, &take("hits"), take("notes")),
        Shape::Fetch => json!({"result": Block::join_text(&success.blocks)}),
    };
    if let Value::Object(fields) = &mut public {
        fields.retain(|_, value| !value.is_null());
        fields.extend(own);
    }
    public
}

fn read(data: &Value, shown: &str) -> Value {
    fn numbered(line: &str) -> Option<(u64, &str)> {
        let (number, text) = line.split_once('\t')?;
        Some((number.trim_start().parse().ok()?, text))
    }
    let mut file = json!({"filePath": data["file_path"], "content": shown});
    let mut notes = Vec::new();
    if let Some((first, _)) = shown.lines().find_map(numbered).filter(|_| data["kind"] == "text") {
        let lines: Vec<_> = shown.lines().filter_map(numbered).map(|(_, text)| text).collect();
        file["content"] = lines.join("\n").into();
        (file["startLine"], file["numLines"]) = (first.into(), lines.len().into());
        notes.extend(shown.lines().filter(|line| !line.is_empty() && numbered(line).is_none()));
    }
    json!({"type": data["kind"], "file": file, "notes": notes})
}

fn search(success: &ToolSuccess, hits: &Value, notes: Value) -> Value {
    let hits = hits.as_array().map_or(&[][..], Vec::as_slice);
    let mut names: Vec<_> = hits.iter().map(|hit| &hit["path"]).collect();
    names.dedup();
    let mode = success.call.input["output_mode"].as_str().unwrap_or("files_with_matches");
    let mut public = json!({
        "mode": mode, "filenames": names, "numFiles": names.len(), "truncated": success.data["has_more"],
    });
    if mode == "files_with_matches" {
        public["notes"] = notes;
    } else {
        // This has the notes at its end.
        public["content"] = Block::join_text(&success.blocks).into();
        public["numLines"] = hits.len().into();
    }
    public
}

/// What a command hook's replacement comes to. `None` if it leaves the text as it was.
pub(crate) fn replacement(success: &ToolSuccess, new: NewOutput) -> Option<NewOutput> {
    let Some(shape) = Shape::of(success) else { return Some(new) };
    let given = public(success);
    let Some(shown) = text(shape, &new.data) else { return (new.data != given).then_some(new) };
    let is_changed = text(shape, &given).as_ref() != Some(&shown);
    is_changed.then(|| NewOutput { blocks: vec![Block::text(shown)], ..new })
}

/// What the model reads of a value, if that has the tool's public shape.
fn text(shape: Shape, value: &Value) -> Option<String> {
    let mut parts = match shape {
        Shape::Shell => {
            let streams = ["stdout", "stderr"].map(|name| value[name].as_str());
            streams.iter().any(Option::is_some).then_some(())?;
            streams.into_iter().flatten().map(|text| text.trim_end().to_owned()).collect()
        }
        Shape::Read => {
            let content = value["file"]["content"].as_str()?;
            let number = |(line, number)| format!("{number:>6}\t{line}");
            match value["file"]["startLine"].as_u64().and_then(|first| u32::try_from(first).ok()) {
                Some(first) => content.split('\n').zip(u64::from(first)..).map(number).collect(),
                None => vec![content.to_owned()],
            }
        }
        Shape::Search => match value["content"].as_str() {
            Some(content) => vec![content.to_owned()],
            None => strings(value["filenames"].as_array()?),
        },
        Shape::Fetch => vec![value["result"].as_str()?.to_owned()],
        Shape::Change => return None,
    };
    parts.extend(value["notes"].as_array().into_iter().flat_map(|notes| strings(notes)));
    parts.retain(|part| !part.is_empty());
    Some(parts.join("\n"))
}

fn strings(list: &[Value]) -> Vec<String> {
    list.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}
