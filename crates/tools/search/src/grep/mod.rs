//! Finds files by content.

mod collect;
mod filter;
mod forms;
mod input;
mod regex;
mod scan;
mod search;

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use toolyard_core::host::Need;
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};
use toolyard_disk::names::as_stored;

use self::filter::Filter;
use self::search::Search;
use crate::SearchOutput;
use crate::found::Style;
use crate::root::Root;
use crate::walk::Settings;

pub use input::GrepInput;
pub(crate) use regex::Pattern;

/// Searches the content of files with a regular expression.
#[derive(Clone, Debug, Default)]
pub struct Grep {
    settings: Settings,
}

/// What `prepare` works out for `call`.
struct Plan {
    root: PathBuf,
    pattern: Pattern,
    filter: Filter,
}

impl Grep {
    /// Obeys ignore files, and stops after a minute.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether `.gitignore` and its kin are obeyed. Version control folders stay left out.
    #[must_use]
    pub fn ignore_files(self, obey: bool) -> Self {
        Self { settings: Settings { ignore_files: obey, ..self.settings } }
    }

    /// Sets when a search stops and reports what it has.
    #[must_use]
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { settings: Settings { time_limit: limit, ..self.settings } }
    }
}

#[async_trait]
impl Tool for Grep {
    type Input = GrepInput;
    type Output = SearchOutput;

    fn name(&self) -> &str {
        "Grep"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn timeout(&self, _: &GrepInput) -> Option<Duration> {
        Some(self.settings.timeout())
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &GrepInput) -> bool {
        true
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "path");
    }

    /// Compiles everything here, so that nobody is asked to approve a search that cannot run.
    async fn prepare(&self, input: &GrepInput, cx: &Context) -> Result<Prepared, ToolError> {
        let input = input.clone();
        cx.blocking(move |cx| {
            let root = as_stored(&input.root(), cx)?;
            let pattern = regex::compile(&input)?;
            let filter = Filter::new(&input)?;
            Ok(Root::declare(&root).with_payload(Plan { root, pattern, filter }))
        })
        .await
    }

    async fn call(&self, input: GrepInput, cx: Context) -> Result<Reply<SearchOutput>, ToolError> {
        let style = Style {
            line_numbers: input.line_numbers != Some(false),
            separators: input.context() != (0, 0),
        };
        let prepared = cx.clone();
        let found = self.settings.run(&cx, cx.payload::<Plan>()?.root.clone(), move |walk| {
            let Plan { pattern, filter, .. } = prepared.payload()?;
            Search::new(&walk, &input, pattern, filter).run()
        });
        Ok(found.await?.into_reply(style))
    }

    fn render_call(&self, input: &GrepInput) -> Option<String> {
        let places = [&input.path, &input.glob, &input.file_type].into_iter().flatten();
        let places: String = places.map(|place| format!(", {place}")).collect();
        Some(format!("Grep({}{places})", input.pattern))
    }

    fn render_result(&self, found: &SearchOutput) -> Option<String> {
        Some(found.summary())
    }
}
