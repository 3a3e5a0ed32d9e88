//! Finds the formulas in a DOM snapshot. An accessibility tree gives each a line for every symbol.

use std::collections::HashMap;

use serde_json::Value;

use crate::html::Formula;

const ELEMENT: u64 = 1;
const TEXT: u64 = 3;

/// Each formula as TeX, by the id of its node.
pub(super) fn of(dom: &Value) -> HashMap<u64, String> {
    let nodes = &dom["documents"][0]["nodes"];
    let string = |index: &Value| dom["strings"][index.as_u64()? as usize].as_str();
    let name = |node: usize| string(&nodes["nodeName"][node]).unwrap_or("").to_ascii_lowercase();
    let attribute = |node: usize, wanted: &str| {
        let mut pairs = nodes["attributes"][node].as_array()?.chunks_exact(2);
        string(&pairs.find(|pair| string(&pair[0]) == Some(wanted))?[1])
    };
    let parent = |node: usize| nodes["parentIndex"][node].as_u64().map(|index| index as usize);
    let count = nodes["parentIndex"].as_array().map_or(0, Vec::len);

    let mut found = HashMap::new();
    // The nodes are in the order of the page, so a formula's own follow it directly.
    let mut remaining = (0..count).peekable();
    while let Some(root) = remaining.find(|&node| Formula::starts_with(&name(node))) {
        let mut formula = Formula::new(&name(root), &|wanted| attribute(root, wanted));
        // MathJax's container holds a `<math>`, and the accessibility tree may show either.
        let mut shown_as = vec![root];
        let mut open = Vec::new();
        while let Some(node) = remaining.next_if(|&node| parent(node) >= Some(root)) {
            while let Some(ended) = open.pop_if(|last| Some(*last) != parent(node)) {
                formula.close(&name(ended));
            }
            match nodes["nodeType"][node].as_u64() {
                Some(TEXT) => formula.text(string(&nodes["nodeValue"][node]).unwrap_or("")),
                Some(ELEMENT) if !name(node).starts_with("::") => {
                    formula.open(&name(node), &|wanted| attribute(node, wanted));
                    open.push(node);
                    if name(node) == "math" && shown_as.len() == 1 {
                        shown_as.push(node);
                    }
                }
                _ => {}
            }
        }
        let tex = formula.finish();
        for node in shown_as.into_iter().filter(|_| !tex.is_empty()) {
            found.extend(nodes["backendNodeId"][node].as_u64().map(|id| (id, tex.clone())));
        }
    }
    found
}
