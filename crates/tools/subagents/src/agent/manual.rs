//! The guide agent's tool: toolyard's manual, built into the crate.

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::{AnyTool, ToolError, ToolSource, build_tool};

use crate::{given, library};

pub(super) const NAME: &str = "ToolyardManual";
const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
const MAX_MATCHES: usize = 60;

/// Read or search toolyard's manual. With no arguments, list its pages.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Lookup {
    /// The page to read.
    page: Option<String>,
    /// Without `page`: show the lines that have all of these words.
    search: Option<String>,
}

pub(crate) struct Manual;

impl ToolSource for Manual {
    fn tools(&self) -> Vec<AnyTool> {
        let tool = build_tool(NAME, |lookup: Lookup, _| async move { lookup.answer() });
        vec![tool.harmless().read_only().concurrency_safe().into()]
    }

    fn revision(&self) -> u64 {
        0
    }
}

impl Lookup {
    fn answer(&self) -> Result<String, ToolError> {
        if PAGES.is_empty() {
            return Err("This program was built without the manual. Say so in your report.".into());
        }
        if let Some(wanted) = given(self.page.as_ref()) {
            let found = PAGES.iter().find(|(name, _)| *name == wanted.trim_end_matches(".md"));
            let unknown = || library::unknown("page", wanted, PAGES.iter().map(|(name, _)| *name));
            return found.map(|(_, text)| (*text).to_owned()).ok_or_else(unknown);
        }
        let Some(words) = given(self.search.as_ref()).map(str::to_lowercase) else {
            let title = |text: &'static str| {
                text.lines().next().unwrap_or_default().trim_start_matches("# ")
            };
            return Ok(library::listing(PAGES.iter().map(|(name, text)| (*name, title(text)))));
        };
        let lines =
            PAGES.iter().flat_map(|(name, text)| text.lines().map(move |line| (name, line)));
        let matches: Vec<_> = lines
            .filter(|(_, line)| {
                words.split_whitespace().all(|word| line.to_lowercase().contains(word))
            })
            .map(|(name, line)| format!("{name}: {line}"))
            .take(MAX_MATCHES)
            .collect();
        Ok(if matches.is_empty() {
            "No line has all of those words. Try fewer.".into()
        } else {
            matches.join("\n")
        })
    }
}
