//! Turns an accessibility tree into a compact outline.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use toolyard_core::support::clip_to_line;

use super::events::text;

const MAX_INDENT: usize = 12;
const MAX_NAME_CHARS: usize = 2000;

/// These say nothing by themselves, so their children take their place.
const UNSEEN: [&str; 13] = [
    "none",
    "generic",
    "paragraph",
    "LabelText",
    "LineBreak",
    "MenuListPopup",
    "rowgroup",
    "LayoutTable",
    "LayoutTableRow",
    "LayoutTableCell",
    "strong",
    "emphasis",
    "code",
];
const CONTROLS: [&str; 9] =
    ["button", "link", "checkbox", "radio", "switch", "tab", "menuitem", "option", "treeitem"];
const STATES: [&str; 7] =
    ["checked", "pressed", "selected", "expanded", "disabled", "required", "invalid"];

/// The references given out for one document. A number is never used again, so a stale one cannot hit another element.
#[derive(Default)]
pub(super) struct References {
    document: u64,
    by_node: HashMap<u64, u64>,
    last: u64,
}

impl References {
    pub(super) fn node(&self, reference: &str, document: u64) -> Option<u64> {
        let wanted: u64 =
            reference.trim_matches(['[', ']', ' ']).strip_prefix('e')?.parse().ok()?;
        self.by_node
            .iter()
            .find(|(_, number)| **number == wanted && self.document == document)
            .map(|(node, _)| *node)
    }

    fn of(&mut self, node: u64) -> u64 {
        *self.by_node.entry(node).or_insert_with(|| {
            self.last += 1;
            self.last
        })
    }
}

/// The nodes of a DOM snapshot that respond to clicks. An accessibility tree does not say that of a plain `<div>`.
fn clickable(dom: &Value) -> HashSet<u64> {
    let nodes = &dom["documents"][0]["nodes"];
    let indices = nodes["isClickable"]["index"].as_array().into_iter().flatten();
    indices.filter_map(|index| nodes["backendNodeId"][index.as_u64()? as usize].as_u64()).collect()
}

pub(super) fn outline(
    nodes: &[Value],
    dom: &Value,
    document: u64,
    references: &mut References,
) -> String {
    if std::mem::replace(&mut references.document, document) != document {
        references.by_node.clear();
    }
    let clickable = clickable(dom);
    let formulas = super::formulas::of(dom);
    let mut unvisited: HashMap<_, _> =
        nodes.iter().map(|node| (text(&node["nodeId"]), node)).collect();
    let mut pending: Vec<_> = nodes.first().map(|root| (root, 0, "")).into_iter().collect();
    let mut lines = Vec::new();
    while let Some((node, mut depth, mut said)) = pending.pop() {
        let role = text(&node["role"]["value"]);
        let name = text(&node["name"]["value"]).trim();
        let id = node["backendDOMNodeId"].as_u64();
        let is_control = !matches!(role, "RootWebArea" | "LabelText")
            && (CONTROLS.contains(&role)
                || property(node, "focusable") == true
                || id.is_some_and(|id| clickable.contains(&id)));
        let indent = "  ".repeat(depth.min(MAX_INDENT));
        if let Some(tex) = id.and_then(|id| formulas.get(&id))
            && node["ignored"] != true
        {
            lines.push(format!("{indent}math {}", quoted(tex)));
            continue;
        }
        match role {
            _ if node["ignored"] == true || UNSEEN.contains(&role) && !is_control => {}
            "InlineTextBox" | "ListMarker" => continue,
            "StaticText" if said.contains(name) => continue,
            "StaticText" => lines.push(format!("{indent}{}", quoted(name))),
            "RootWebArea" => lines.push(format!("Title: {}", clip_to_line(name, MAX_NAME_CHARS))),
            _ => {
                let reference = id.filter(|_| is_control).map(|id| references.of(id));
                lines.push(format!("{indent}{}", describe(node, role, name, reference)));
                depth += 1;
                said = name;
                if property(node, "editable") == "plaintext"
                    || matches!(role, "Date" | "DateTime" | "InputTime")
                {
                    continue;
                }
            }
        }
        let children = node["childIds"].as_array().into_iter().flatten().rev();
        pending.extend(
            children.filter_map(|id| unvisited.remove(text(id))).map(|child| (child, depth, said)),
        );
    }
    lines.join("\n")
}

fn describe(node: &Value, role: &str, name: &str, reference: Option<u64>) -> String {
    let mut words = vec![role.to_owned()];
    words.extend((!name.is_empty()).then(|| quoted(name)));
    words.extend(reference.map(|number| format!("[e{number}]")));
    let is_set = |state: &&str| *property(node, state) == true || property(node, state) == "true";
    words.extend(STATES.into_iter().filter(is_set).map(str::to_owned));
    match &node["value"]["value"] {
        Value::String(value) if !value.is_empty() => words.push(format!("value={}", quoted(value))),
        Value::Number(value) => words.push(format!("value={value}")),
        _ => {}
    }
    words.join(" ")
}

/// Quoting keeps a page's text from passing for a line of the outline.
fn quoted(text: &str) -> String {
    Value::from(clip_to_line(text, MAX_NAME_CHARS)).to_string()
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    let found = node["properties"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|property| property["name"] == name);
    found.map_or(&Value::Null, |property| &property["value"]["value"])
}
