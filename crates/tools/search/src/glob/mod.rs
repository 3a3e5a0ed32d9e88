//! Finds files by name.

mod pattern;

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use toolyard_core::host::Need;
use toolyard_core::{Context, Prepared, Reply, Tool, ToolError, ToolHints, async_trait};
use toolyard_disk::names::as_stored;

use self::pattern::Pattern;
use crate::files::Files;
use crate::found::Style;
use crate::index::Candidate;
use crate::names::Globs;
use crate::page::Page;
use crate::root::Root;
use crate::tally::Counter;
use crate::walk::{Settings, Visitor, Walk, Wanted};
use crate::{Hit, SearchOutput};

/// Lists the files that fit a pattern, newest first.
#[derive(Clone, Debug)]
pub struct Glob {
    settings: Settings,
    max_results: usize,
}

/// The arguments of [`Glob`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GlobInput {
    /// The glob, such as `src/**/*.rs`.
    pattern: String,
    /// The folder that the pattern starts in. Default: the working directory.
    path: Option<String>,
}

impl GlobInput {
    fn parse(&self) -> Result<Pattern, ToolError> {
        Pattern::parse(&self.pattern, self.path.as_deref())
    }
}

impl Default for Glob {
    fn default() -> Self {
        Self { settings: Settings::default(), max_results: 100 }
    }
}

impl Glob {
    /// Lists up to 100 files, obeys ignore files, and stops after a minute.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many files are listed; at least one.
    #[must_use]
    pub fn max_results(mut self, count: usize) -> Self {
        self.max_results = count.max(1);
        self
    }

    /// Sets whether `.gitignore` and its kin are obeyed. Version control folders stay left out.
    #[must_use]
    pub fn ignore_files(mut self, obey: bool) -> Self {
        self.settings.ignore_files = obey;
        self
    }

    /// Sets when a search stops and reports what it has.
    #[must_use]
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.settings.time_limit = limit;
        self
    }
}

#[async_trait]
impl Tool for Glob {
    type Input = GlobInput;
    type Output = SearchOutput;

    fn name(&self) -> &str {
        "Glob"
    }

    fn need(&self) -> Option<Need> {
        Some(Need::Files)
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn timeout(&self, _: &GlobInput) -> Option<Duration> {
        Some(self.settings.timeout())
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &GlobInput) -> bool {
        true
    }

    fn normalize_input(&self, input: &mut Value, cx: &Context) {
        cx.make_absolute(input, "path");
    }

    async fn prepare(&self, input: &GlobInput, cx: &Context) -> Result<Prepared, ToolError> {
        let input = input.clone();
        cx.blocking(move |cx| {
            let mut pattern = input.parse()?;
            pattern.base = as_stored(&pattern.base, cx)?;
            Ok(Root::declare(&pattern.base).with_payload(pattern))
        })
        .await
    }

    async fn call(&self, input: GlobInput, cx: Context) -> Result<Reply<SearchOutput>, ToolError> {
        let limit = self.max_results;
        let base = cx.payload::<Pattern>()?.base.clone();
        let prepared = cx.clone();
        let search = move |walk| list(&walk, &input, prepared.payload()?, limit);
        let found = self.settings.run(&cx, base, search);
        Ok(found.await?.into_reply(Style::default()))
    }

    fn render_call(&self, input: &GlobInput) -> Option<String> {
        let place = input.path.as_ref().map(|path| format!(" in {path}"));
        Some(format!("Glob({}{})", input.pattern, place.unwrap_or_default()))
    }

    fn render_result(&self, found: &SearchOutput) -> Option<String> {
        Some(found.summary())
    }
}

fn list(
    walk: &Walk,
    input: &GlobInput,
    pattern: &Pattern,
    limit: usize,
) -> Result<SearchOutput, ToolError> {
    let root = &walk.root;
    let glob = match (root.is_folder()?, &pattern.rest) {
        (Some(true), Some(glob)) => glob,
        (None, _) => return Ok(SearchOutput::noting(root.missing())),
        (Some(false), None) => {
            let hit = Hit { path: root.show(&root.path), ..Hit::default() };
            return Ok(SearchOutput { hits: vec![hit], ..SearchOutput::default() });
        }
        (Some(false), Some(_)) => {
            let advice = "Search its folder, or use Grep to look inside it.";
            return Err(ToolError::failed(format!("{root} is a file, not a folder. {advice}")));
        }
        (Some(true), None) => {
            let advice = "End the pattern with `/*` for its files, or `/**` for all beneath it.";
            return Ok(SearchOutput::noting(format!(
                "The pattern names a folder, {root}. {advice}"
            )));
        }
    };
    let page = &Page::new(0, limit, usize::MAX);
    let total = &Counter::default();
    let wanted = Wanted { reach: pattern.reach.clone(), page, is_newest_first: true, text: None };
    walk.visit(&wanted, || Lister {
        walk,
        glob: glob.clone(),
        page,
        total,
        files: Files::default(),
    });

    let hits = page.take(|path| root.show(path), |_, _| Vec::new());
    let mut found = SearchOutput { hits, has_more: page.is_full(), notes: Vec::new() };
    if found.has_more {
        found.notes.push(format!(
            "Cut to the newest {limit} of {} files. Narrow `pattern` or `path` to see the others.",
            total.get()
        ));
    }
    walk.conclude(found, || {
        let hint = match &input.pattern {
            text if text.starts_with('!') || text.contains('|') || text.contains("!(") => {
                " `!` and `(a|b)` have no meaning here; `{a,b}` gives alternatives."
            }
            text if !text.contains("**") => " `*` stays in one folder; `**/` reaches subfolders.",
            _ => "",
        };
        format!("No file in {root} fits the pattern.{hint}{}", walk.ignore_hint())
    })
}

struct Lister<'a> {
    walk: &'a Walk,
    /// A copy, since threads that share one contend for its cache.
    glob: Globs,
    page: &'a Page,
    total: &'a Counter,
    files: Files,
}

impl Lister<'_> {
    fn add(&mut self, path: &Path) {
        match self.files.age(path) {
            Ok(age) => {
                self.total.add_one();
                if self.page.wants(age, path) {
                    self.page.add(age, path, Hit::default().into());
                }
            }
            Err(error) => self.walk.problems.record(path, &error),
        }
    }
}

impl Visitor for Lister<'_> {
    fn passes(&mut self, path: &Path) -> bool {
        self.glob.matches(self.walk.root.relative(path))
    }

    fn file(&mut self, path: &Path) {
        if !self.walk.root.hides(path, false) {
            self.add(path);
        }
    }

    fn selects(&mut self, path: &Path) -> bool {
        let is_shown = !self.walk.root.hides(path, false);
        if is_shown {
            self.total.add_one();
        }
        is_shown
    }

    fn candidate(&mut self, file: &Candidate) {
        self.page.add(file.age, &file.path, Hit::default().into());
    }

    fn link(&mut self, path: &Path) {
        let readable = |target: &Path| target.is_file() && !self.walk.root.hides(target, false);
        if !self.walk.root.hides(path, false)
            && path.canonicalize().is_ok_and(|target| readable(&target))
        {
            self.add(path);
        }
    }
}
