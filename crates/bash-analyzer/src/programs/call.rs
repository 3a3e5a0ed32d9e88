//! One simple command while it is being judged.

use crate::state::State;
use crate::value::{Base, HOLE, Output, Shape, Value};
use crate::{
    Action, Analysis, Analyzer, Anchor, Command, Concern, ConcernKind, Extent, Finding,
    FindingKind, Glob, Location, NumberedPath, PathUse, Span, variables,
};

/// What a process substitution expands to.
pub(crate) const PIPE: &str = "/dev/fd/63";
pub(crate) const CHANGES_WHAT_RUNS: &str = "sets a variable that can change what runs";

/// Beyond this many, a command's paths are summed up as unknown.
const MOST_PATHS: usize = 2048;

pub(crate) struct Call<'a> {
    pub(crate) analyzer: &'a Analyzer,
    pub(crate) command: &'a mut Command,
    pub(crate) state: &'a mut State,
    /// The state in which the words were expanded, before any `env -C` or `git -C`.
    shell: State,
    pub(super) report: &'a mut Analysis,
    pub(crate) input: Option<&'a Output>,
    pub(crate) is_input_piped: bool,
    pub(crate) is_output_used: bool,
    pub(crate) is_zsh: bool,
    pub(crate) in_function: bool,
    /// Only safe variables and wrappers have come off so far.
    pub(super) may_unwrap: bool,
    pub(super) programs: usize,
    /// Another program starts what is being judged, so a builtin's name means a file.
    pub(super) is_in_child: bool,
    pub(crate) reads_sql: bool,
    /// Shell code that it runs, for the walk to follow.
    pub(crate) scripts: Vec<Script>,
    pub(crate) outcome: Outcome,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) on_failure: Option<State>,
    /// What exit code 1 means.
    pub(crate) answer: Option<&'static str>,
    pub(crate) cannot_fail: bool,
    pub(crate) may_exit_early: bool,
    pub(crate) changes_directory: bool,
    pub(crate) leaves_loop: bool,
    /// It prints the line numbers of `grep -n`.
    pub(crate) cuts_line_numbers: bool,
    pub(crate) output: Option<Output>,
}

pub(crate) struct Script {
    pub(crate) text: String,
    pub(crate) span: Span,
    pub(crate) kind: ScriptKind,
}

pub(crate) enum ScriptKind {
    /// Runs now, in this shell.
    Eval,
    /// Runs in this shell at some other time.
    Later,
    Child {
        state: State,
        is_zsh: bool,
    },
}

impl<'a> Call<'a> {
    pub(crate) fn new(
        analyzer: &'a Analyzer,
        command: &'a mut Command,
        state: &'a mut State,
        report: &'a mut Analysis,
    ) -> Self {
        Self {
            analyzer,
            command,
            shell: state.clone(),
            state,
            report,
            input: None,
            is_input_piped: false,
            is_output_used: false,
            is_zsh: false,
            in_function: false,
            may_unwrap: true,
            programs: 0,
            is_in_child: false,
            reads_sql: false,
            scripts: Vec::new(),
            outcome: Outcome::default(),
        }
    }

    pub(crate) fn concern(&mut self, kind: ConcernKind, span: Span, message: &'static str) {
        self.command.concerns.push(Concern { kind, span, message });
    }

    pub(crate) fn unproven(&mut self, span: Span, message: &'static str) {
        self.concern(ConcernKind::Unproven, span, message);
    }

    pub(crate) fn find(
        &mut self,
        kind: FindingKind,
        span: Span,
        message: &'static str,
        is_unsafe: bool,
    ) {
        self.report.findings.push(Finding { kind, span, message, is_unsafe });
    }

    /// Judges something that happens in another process.
    pub(super) fn in_child(&mut self, judge: impl FnOnce(&mut Self)) {
        let saved = self.state.clone();
        let scripts = self.scripts.len();
        let was_in_child = std::mem::replace(&mut self.is_in_child, true);
        judge(self);
        self.is_in_child = was_in_child;
        for script in self
            .scripts
            .iter_mut()
            .skip(scripts)
            .filter(|script| matches!(script.kind, ScriptKind::Eval))
        {
            script.kind = ScriptKind::Later;
        }
        (*self.state, self.outcome.on_failure) = (saved, None);
    }

    /// Sets a shell variable.
    pub(crate) fn set_variable(&mut self, name: &str, value: &Value<'_>) {
        if self.is_zsh
            || self.analyzer.is_special(name) && !variables::is_safe_to_export(name, value)
        {
            self.dangerous_variable(name, value.span);
        }
        self.state.set(name, value);
    }

    /// Puts a variable into a program's environment.
    pub(crate) fn export(&mut self, name: &str, value: &Value<'_>) {
        // A shell that the program starts inherits it.
        self.state.set(name, &Value::unknown());
        if variables::is_safe_to_export(name, value) {
            return;
        }
        self.may_unwrap = false;
        if variables::is_special(name) {
            self.dangerous_variable(name, value.span);
        } else {
            self.unproven(value.span, "sets a variable whose effect is not known");
        }
        // Git would then look for its repository elsewhere.
        if matches!(name, "GIT_DIR" | "GIT_WORK_TREE" | "GIT_COMMON_DIR") {
            self.command.git_directories.push(Location::UNKNOWN);
        }
    }

    fn dangerous_variable(&mut self, name: &str, span: Span) {
        let kind =
            if name == "IFS" { FindingKind::IfsChange } else { FindingKind::DangerousVariable };
        self.find(kind, span, CHANGES_WHAT_RUNS, true);
        self.concern(ConcernKind::ChangesShell, span, CHANGES_WHAT_RUNS);
    }

    /// Records what is left of the command, as typed, once something has come off its front.
    pub(super) fn add_form(&mut self, args: &[Value<'_>]) {
        let mut words: Vec<&str> =
            args.iter().map(|arg| arg.raw).filter(|raw| !raw.is_empty()).collect();
        // One typed word may have become several arguments.
        words.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let forms = if self.may_unwrap {
            &mut self.command.allow_forms
        } else {
            &mut self.command.deny_forms
        };
        let form = words.join(" ");
        if !form.is_empty() && form != self.command.text && !forms.contains(&form) {
            forms.push(form);
        }
    }

    /// Records the command as the program gets it, if that differs from what was typed.
    pub(super) fn add_plain_form(&mut self, args: &[Value<'_>]) {
        if args.iter().any(|arg| arg.literal().is_some_and(|text| text != arg.raw)) {
            self.add_deny_form(&[], args);
        }
    }

    pub(super) fn add_deny_form(&mut self, start: &[&str], args: &[Value<'_>]) {
        let mut form = String::with_capacity(self.command.text.len());
        let words = args.iter().map(|arg| arg.literal().unwrap_or(arg.raw));
        for word in start.iter().copied().chain(words).filter(|word| !word.is_empty()) {
            if !form.is_empty() {
                form.push(' ');
            }
            form.push_str(word);
        }
        if form != self.command.text && !self.command.deny_forms.contains(&form) {
            self.command.deny_forms.push(form);
        }
    }

    /// Records a path that the program touches.
    pub(crate) fn touch(&mut self, action: Action, extent: Extent, path: &Value<'_>) {
        if action == Action::Read && is_stream(action, path) {
            return;
        }
        if action != Action::Read {
            self.concern(
                ConcernKind::Writes,
                path.span,
                if action == Action::Write { "is written" } else { "is removed" },
            );
        }
        let was_matched_elsewhere =
            path.shape == Shape::Pattern && self.state.directories() != self.shell.directories();
        let path = if was_matched_elsewhere { &path.tree().at(path) } else { path };
        locate(self.state, action, extent, path, &mut self.command.operands);
    }

    /// Records a path that is opened as a redirect is.
    pub(crate) fn redirect(&mut self, action: Action, path: &Value<'_>) {
        if !is_stream(action, path) {
            locate(self.state, action, Extent::File, path, &mut self.command.redirects);
        }
    }

    /// Records a file to which the program sends its output. `/dev/stdout` counts as a file here:
    /// with that stream closed, it would lead to whatever the program opened first.
    pub(super) fn output_file(&mut self, path: &Value<'_>) {
        if !(path.is("/dev/null") || path.is(PIPE) && is_stream(Action::Write, path)) {
            self.touch(Action::Write, Extent::File, path);
        }
    }

    /// Records that the program reads the directory that it runs in.
    pub(super) fn read_here(&mut self, extent: Extent) {
        self.touch(Action::Read, extent, &Value { span: self.command.span, ..Value::exact(".") });
    }

    /// Records the globs that make the shell list another directory, unless the program reads
    /// their matches anyway: `echo ~/*`.
    pub(crate) fn read_globs(&mut self, words: &[Value<'_>]) {
        let lists = |word: &&Value<'_>| word.shape == Shape::Pattern && word.leaves_directory();
        let mut globs = words.iter().filter(lists).peekable();
        if globs.peek().is_none() {
            return;
        }
        let paths = self
            .command
            .operands
            .iter()
            .filter(|path| path.extent == Extent::Inside || path.location == Location::UNKNOWN);
        let mut known: Vec<Span> = paths.map(|path| path.span).collect();
        known.sort_unstable();
        for glob in globs.filter(|glob| known.binary_search(&glob.span).is_err()) {
            self.touch(Action::Read, Extent::File, glob);
        }
    }

    /// Records a glob that could expand to a flag.
    pub(super) fn flag_glob(&mut self, glob: &Value<'_>) {
        for directory in self.shell.directories() {
            if self.command.flag_globs.len() >= MOST_PATHS {
                return self.command.concerns.push(Concern {
                    kind: ConcernKind::Unproven,
                    span: glob.span,
                    message: "is one glob too many",
                });
            }
            self.command
                .flag_globs
                .push(Glob { directory: directory.clone(), pattern: glob.text.to_string() });
        }
    }

    pub(super) fn prints(&mut self, output: impl FnOnce() -> Output) {
        self.outcome.output = self.is_output_used.then(output);
    }
}

fn is_stream(action: Action, path: &Value<'_>) -> bool {
    match path.literal() {
        Some("/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/fd/1" | "/dev/fd/2") => true,
        Some("/dev/stdin" | "/dev/fd/0" | "/dev/zero" | "/dev/random" | "/dev/urandom") => {
            action == Action::Read
        }
        Some(PIPE) => path.raw.starts_with(['<', '>']),
        _ => false,
    }
}

/// Where a path that starts with `base` may lead.
pub(super) fn places(state: &State, base: Base, path: &str, mut found: impl FnMut(Location)) {
    match base {
        Base::Home => found(Location::at(Anchor::Home).below(path)),
        Base::Start => found(Location::at(Anchor::Start).below(path)),
        Base::None if path.starts_with('/') => found(Location::at(Anchor::Root).below(path)),
        Base::None => state.directories().iter().for_each(|directory| found(directory.join(path))),
    }
}

fn locate(
    state: &State,
    action: Action,
    extent: Extent,
    path: &Value<'_>,
    paths: &mut Vec<PathUse>,
) {
    let is_full = paths.len() >= MOST_PATHS;
    let numbered = split_numbered(path, action);
    let rest = numbered.map(|(_, rest)| {
        Box::new(NumberedPath { text: rest.to_owned(), may_be_empty: !path.has_digits, extent })
    });
    let mut add = |extent, location: Location, glob| {
        let numbered = rest.clone().filter(|_| location.anchor != Anchor::Unknown);
        let found = PathUse { action, extent, location, glob, numbered, span: path.span };
        if paths.last() != Some(&found) {
            paths.push(found);
        }
    };
    match (path.shape, numbered) {
        // Split at a blank, an unquoted `$PWD` names some other place.
        _ if is_full || path.wild && path.base == Base::Start && action != Action::Read => {
            add(extent, Location::UNKNOWN, None)
        }
        (Shape::Exact, _) => {
            places(state, path.base, &path.text, |location| add(extent, location, None))
        }
        (Shape::Under, _) => {
            places(state, path.base, &path.text, |location| add(Extent::Inside, location, None))
        }
        (Shape::Pattern, _) => match path
            .split_pattern()
            .filter(|(_, pattern)| extent == Extent::File || !may_end_in_parent(pattern))
        {
            Some((directory, pattern)) => places(state, path.base, directory, |location| {
                let glob = Glob { directory: location.clone(), pattern: pattern.to_owned() };
                add(Extent::Inside, location, Some(Box::new((glob, extent))));
            }),
            None => add(extent, Location::UNKNOWN, None),
        },
        (_, Some((directory, _))) => {
            places(state, path.base, directory, |location| add(Extent::Inside, location, None));
            if path.many {
                add(extent, Location::UNKNOWN, None);
            }
        }
        _ => add(extent, Location::UNKNOWN, None),
    }
}

/// A path with numbers in it, as the directory above the first of them and the rest. `None` if it
/// could lie outside that directory.
fn split_numbered<'v>(path: &'v Value<'_>, action: Action) -> Option<(&'v str, &'v str)> {
    // Blanks may split the word, and then the other pieces could be anywhere. The first piece of a
    // removal still matters: `rm -r dir/$!` may remove `dir`.
    let is_bounded = path.shape == Shape::Numbered
        && (!path.many || action == Action::Remove)
        && !path.prefix().is_empty()
        && !path.text.replace(HOLE, "").contains("..");
    is_bounded.then(|| path.text.split_at(path.prefix().rfind('/').map_or(0, |slash| slash + 1)))
}

fn may_end_in_parent(pattern: &str) -> bool {
    pattern
        .rsplit('/')
        .next()
        .is_some_and(|last| last.starts_with('.') && crate::report::glob::matches(last, ".."))
}
