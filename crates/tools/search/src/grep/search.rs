//! Searches a tree for one page of results.

use std::ops::Range;
use std::path::Path;

use toolyard_core::ToolError;

use super::collect::MAX_PAGE_BYTES;
use super::filter::Filter;
use super::forms::other_forms;
use super::input::Mode;
use super::scan::{LargeBuffer, Scanner};
use super::{GrepInput, Pattern, regex};
use crate::files::Files;
use crate::found::counted;
use crate::index::Candidate;
use crate::page::{AGELESS, Age, Page};
use crate::tally::Counter;
use crate::walk::{Reach, Visitor, Walk, Wanted};
use crate::{Hit, SearchOutput};

/// Beyond this offset, lines are only counted at first, and the page's files are read again.
const MAX_SKIPPED_LINES_HELD: usize = 10_000;

pub(super) struct Search<'a> {
    walk: &'a Walk,
    input: &'a GrepInput,
    pattern: &'a Pattern,
    filter: &'a Filter,
    page: Page,
    large: LargeBuffer,
    searched: Counter,
    binary: Counter,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        walk: &'a Walk,
        input: &'a GrepInput,
        pattern: &'a Pattern,
        filter: &'a Filter,
    ) -> Self {
        let page = Page::new(input.offset(), input.limit(), MAX_PAGE_BYTES);
        Self {
            walk,
            input,
            pattern,
            filter,
            page,
            large: LargeBuffer::new(input),
            searched: Counter::default(),
            binary: Counter::default(),
        }
    }

    pub(super) fn run(&self) -> Result<SearchOutput, ToolError> {
        let root = &self.walk.root;
        let is_folder = root.is_folder()?.ok_or_else(|| ToolError::failed(root.missing()))?;
        self.fill_page(is_folder);
        self.forget_what_is_past_the_page();
        let total = self.page.len();
        let hits = self.take_page();
        let offset = self.input.offset();
        let next = offset.saturating_add(hits.len());
        let has_more = next < total;
        let noun = if self.input.mode() == Mode::Content { "line" } else { "file" };
        let mut notes = Vec::new();
        if has_more {
            let shown = counted(hits.len(), noun);
            notes.push(format!(
                "Cut after {shown}. Set offset={next} for more, or narrow the search."
            ));
        } else if hits.is_empty() && total > 0 {
            let total = counted(total, noun);
            notes.push(format!("`offset` {offset} is past the end: the search gives {total}."));
        }
        self.walk.conclude(SearchOutput { hits, has_more, notes }, || {
            self.why_nothing(is_folder) + &self.other_form_hint(is_folder).unwrap_or_default()
        })
    }

    fn scanner(&self) -> Scanner<'_> {
        Scanner::new(self.walk, self.input, &self.pattern.matcher, &self.large)
    }

    fn worker(&self) -> Worker<'_> {
        Worker { search: self, scanner: self.scanner(), filter: self.filter.clone() }
    }

    /// Counts a file for the note that explains an empty result.
    fn count_file(&self, is_binary: bool) {
        let counter = if is_binary { &self.binary } else { &self.searched };
        counter.add_one();
    }

    fn is_newest_first(&self) -> bool {
        self.input.mode() == Mode::FilesWithMatches
    }

    fn fill_page(&self, is_folder: bool) {
        if !is_folder {
            return self.worker().read(&self.walk.root.path, None);
        }
        let wanted = Wanted {
            reach: Reach::default(),
            page: &self.page,
            is_newest_first: self.is_newest_first(),
            text: Some(self.pattern),
        };
        self.walk.visit(&wanted, || self.worker());
    }

    /// Whether a file past a full page was looked at depends on the order in which the threads
    /// happened to work. So that the notes do not, such a file is left for a later page to mention.
    fn forget_what_is_past_the_page(&self) {
        let Some((last_age, last_path)) = self.page.last() else { return };
        let matters = |path: &Path| {
            let age = match self.is_newest_first() {
                true if path.is_dir() => return true,
                true => Files::default().age(path).unwrap_or(Age::MIN),
                false => AGELESS,
            };
            (age, path) <= (last_age, last_path.as_path())
        };
        self.walk.problems.retain(matters);
        self.walk.root.retain_unasked(matters);
    }

    fn take_page(&self) -> Vec<Hit> {
        let mut scanner = self.scanner();
        let rescan =
            |path: &Path, range: Range<usize>| scanner.scan(path, range.clone(), range.end).hits;
        self.page.take(|path| self.walk.root.show(path), rescan)
    }

    /// Searches again for text that looks like the pattern, but is in another Unicode form.
    fn other_form_hint(&self, is_folder: bool) -> Option<String> {
        other_forms(&self.input.pattern).into_iter().find_map(|(name, pattern)| {
            let input = self.input.first_file_with(&pattern);
            let compiled = regex::compile(&input).ok()?;
            let search = Search::new(self.walk, &input, &compiled, self.filter);
            search.fill_page(is_folder);
            let hits = search.take_page();
            Some(format!(
                "\nThe text is in {} in another Unicode form ({name}). To find that, use the \
                 pattern `{pattern}`.",
                hits.first()?.path
            ))
        })
    }

    fn why_nothing(&self, is_folder: bool) -> String {
        let root = &self.walk.root;
        let hint = self.walk.ignore_hint();
        let filters = [("glob", &self.input.glob), ("type", &self.input.file_type)];
        let given = filters.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        let filters: Vec<_> = given.map(|(name, value)| format!("{name} `{value}`")).collect();
        let binary = match self.binary.get() {
            0 => String::new(),
            count => format!(
                " Left out: {}; to search one, give it as `path`.",
                counted(count, "binary file")
            ),
        };
        let syntax = if self.input.pattern.contains(r"\|") {
            r" `\|` is a literal bar here; `|` separates alternatives."
        } else {
            ""
        };
        match self.searched.get() {
            _ if !is_folder => format!("No matches in {root}.{syntax}"),
            0 if !binary.is_empty() => format!("Nothing was searched.{binary}{hint}"),
            0 if filters.is_empty() => format!("There is no file to search in {root}.{hint}"),
            0 => format!(
                "Nothing was searched: no file in {root} passes {}. Widen or drop the filter.{hint}",
                filters.join(" and ")
            ),
            searched => {
                format!("No matches in {}.{syntax}{binary}{hint}", counted(searched, "file"))
            }
        }
    }
}

struct Worker<'a> {
    search: &'a Search<'a>,
    scanner: Scanner<'a>,
    /// A copy, since threads that share one contend for its caches.
    filter: Filter,
}

impl Worker<'_> {
    fn age(&mut self, path: &Path) -> Option<Age> {
        if !self.search.is_newest_first() {
            return Some(AGELESS);
        }
        let walk = self.search.walk;
        let age = self.scanner.files.age(path);
        if let Err(error) = &age
            && !walk.root.hides(path, false)
        {
            walk.problems.record(path, error);
        }
        age.ok()
    }

    fn read(&mut self, path: &Path, age: Option<Age>) {
        let Search { input, page, .. } = self.search;
        let (kept, enough) = match input.mode() {
            Mode::FilesWithMatches => (0, 1),
            Mode::Count => (0, usize::MAX),
            Mode::Content if input.offset() > MAX_SKIPPED_LINES_HELD => (0, page.needed()),
            Mode::Content => (page.needed(), page.needed()),
        };
        let results = self.scanner.scan(path, 0..kept, enough);
        self.search.count_file(results.is_binary);
        if results.len > 0
            && let Some(age) = age.or_else(|| self.age(path))
        {
            let results = match input.mode() {
                Mode::FilesWithMatches => Hit::default().into(),
                Mode::Count => Hit { count: Some(results.len), ..Hit::default() }.into(),
                Mode::Content => results,
            };
            page.add(age, path, results);
        }
    }
}

impl Visitor for Worker<'_> {
    fn enters(&mut self, folder: &Path) -> bool {
        let Search { walk, page, .. } = self.search;
        self.filter.enters(&walk.root, folder)
            && (self.search.is_newest_first() || page.wants(AGELESS, folder))
    }

    fn passes(&mut self, path: &Path) -> bool {
        self.filter.passes(&self.search.walk.root, path)
    }

    /// Until the page is full only matching files are dated. After that every file is, and most
    /// then need not be read. So neither a rare nor a common pattern pays for both.
    fn file(&mut self, path: &Path) {
        let Search { walk, page, .. } = self.search;
        let mut age = None;
        if page.is_full() {
            age = self.age(path);
            if !age.is_some_and(|age| page.wants(age, path)) {
                return;
            }
        }
        if !walk.root.hides(path, false) {
            self.read(path, age);
        }
    }

    fn selects(&mut self, path: &Path) -> bool {
        !self.search.walk.root.hides(path, false)
    }

    fn passes_over(&mut self, is_binary: bool) {
        self.search.count_file(is_binary);
    }

    fn candidate(&mut self, file: &Candidate) {
        match &file.parts {
            Some(parts) if self.scanner.rules_out(&file.path, parts) => self.passes_over(false),
            _ => self.read(&file.path, Some(file.age)),
        }
    }
}
