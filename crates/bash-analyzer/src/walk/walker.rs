//! The walk's own state, and how it enters text that is parsed late.

use crate::state::State;
use crate::syntax::{self, Error, Heredoc, MAX_DEPTH, Parsed};
use crate::value::Output;
use crate::{Analysis, Analyzer, Command, Concern, ConcernKind, Finding, FindingKind, Shell, Span};

/// Text being walked: the line, or something inside it that bash parses on its own.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) heredocs: &'a [Heredoc],
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The text stands in the line as it is, from this offset.
    Offset(usize),
    /// It was made from this part of the line.
    Within(Span),
}

impl<'a> Source<'a> {
    pub(super) fn line(text: &'a str) -> Self {
        Self { text, heredocs: &[], origin: Origin::Offset(0) }
    }

    /// Text made from a part of the line.
    pub(super) fn within(text: &'a str, span: Span) -> Self {
        Self { text, heredocs: &[], origin: Origin::Within(span) }
    }

    /// Text made from a part of this source.
    pub(super) fn derived<'b>(&self, text: &'b str, span: Span) -> Source<'b> {
        match self.origin {
            Origin::Offset(offset) if span.of(self.text) == text => {
                Source { text, heredocs: &[], origin: Origin::Offset(offset + span.start) }
            }
            _ => Source::within(text, self.locate(span)),
        }
    }

    /// Where a part of this source is in the line.
    pub(super) fn locate(&self, span: Span) -> Span {
        match self.origin {
            Origin::Offset(offset) => Span::new(span.start + offset, span.end + offset),
            Origin::Within(whole) => whole,
        }
    }
}

/// How a piece of code ends. The walker's state is the one after success.
#[derive(Default)]
pub(super) struct Outcome {
    /// The state after failure, where that differs.
    pub(super) on_failure: Option<State>,
    /// What exit code 1 means.
    pub(super) answer: Option<&'static str>,
    pub(super) cannot_fail: bool,
    pub(super) output: Option<Output>,
}

/// What a piece of code's standard streams are connected to.
#[derive(Clone, Copy, Default)]
pub(super) struct Streams<'a> {
    pub(super) input: Option<&'a Output>,
    /// The text of the earlier stages of its pipeline.
    pub(super) upstream: &'a str,
    pub(super) is_output_used: bool,
}

pub(super) struct Walker<'a> {
    pub(super) analyzer: &'a Analyzer,
    pub(super) report: Analysis,
    pub(super) state: State,
    pub(super) is_zsh: bool,
    /// The states at `break` and `continue`.
    pub(super) loop_exits: Option<State>,
    /// The states in which an expansion may fail, after which bash goes on with the next line.
    pub(super) aborts: Option<State>,
    /// Something other than the last command may decide the exit code.
    pub(super) may_exit_early: bool,
    pub(super) function_moves: bool,
    pub(super) in_function: bool,
    /// Some number may have come from `grep -n`.
    pub(super) has_line_numbers: bool,
    /// How many times the code being walked is repeated for the values of enclosing loops.
    pub(super) unrolled: usize,
    pub(super) first_cd: Option<Span>,
    pub(super) depth: usize,
    /// Work left, roughly in bytes. Loops and expansions would otherwise multiply it without bound.
    fuel: usize,
}

impl<'a> Walker<'a> {
    pub(super) fn new(analyzer: &'a Analyzer, line_length: usize) -> Self {
        Self {
            analyzer,
            report: Analysis { parsed: true, ..Analysis::default() },
            state: State::default(),
            is_zsh: analyzer.shell == Shell::Zsh,
            loop_exits: None,
            aborts: None,
            may_exit_early: false,
            function_moves: false,
            in_function: false,
            has_line_numbers: false,
            unrolled: 1,
            first_cd: None,
            depth: 0,
            fuel: 400_000 + 24 * line_length,
        }
    }

    pub(super) fn finish(mut self, outcome: Outcome) -> Analysis {
        self.report.exit_one = outcome.answer.filter(|_| !self.may_exit_early);
        self.settle(outcome);
        self.report.moves_shell = self.state.has_moved;
        let uses_git =
            self.report.commands.iter().any(|command| !command.git_directories.is_empty());
        if let Some(span) = self.first_cd.filter(|_| uses_git) {
            let message = "changes directory in a line that runs git, \
                and a repository's configuration can run programs";
            self.report.findings.push(Finding {
                kind: FindingKind::CdWithGit,
                span,
                message,
                is_unsafe: false,
            });
        }
        self.report
            .findings
            .sort_by_key(|finding| (finding.span, finding.kind.id(), finding.message));
        self.report.findings.dedup();
        self.report.warnings.sort_by_key(|warning| (warning.span, warning.message));
        self.report.warnings.dedup();
        self.report
    }

    /// False once the work is used up, after which the walk's result is thrown away.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(work);
        !self.is_exhausted()
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.fuel == 0
    }

    /// Runs `walk` one level deeper.
    pub(super) fn nested<T: Default>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_DEPTH {
            self.fuel = 0;
        }
        if self.is_exhausted() {
            return T::default();
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    /// Runs `walk` in a copy of the shell, which takes its changes with it.
    pub(super) fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.state.clone(), self.loop_exits.take(), self.aborts.take());
        let result = walk(self);
        (self.state, self.loop_exits, self.aborts) = saved;
        result
    }

    /// Goes on whether the code succeeded or not.
    pub(super) fn settle(&mut self, outcome: Outcome) {
        if let Some(failed) = outcome.on_failure {
            self.state.join(&failed);
        }
    }

    pub(super) fn script(&mut self, source: Source<'_>) -> Result<Outcome, Error> {
        let parsed = syntax::parse_script(source.text, self.depth)?;
        let source = self.enter(source, &parsed);
        let outcome = self.lines(source, &parsed.tree);
        if self.depth == 0 && !self.is_lone_command(&parsed.tree) {
            self.report.sed_edit = None;
        }
        Ok(outcome)
    }

    fn is_lone_command(&self, list: &syntax::List) -> bool {
        let [pipeline] = &**list else { return false };
        let [statement] = &*pipeline.stages else { return false };
        let syntax::Body::Simple { assignments, .. } = &statement.body else { return false };
        assignments.is_empty()
            && statement.redirects.is_empty()
            && !pipeline.background
            && !pipeline.negated
            && self.report.commands.len() == 1
    }

    /// Walks a script that bash parses only when it gets there.
    pub(super) fn inner_script(&mut self, source: Source<'_>) -> Outcome {
        self.spend(source.text.len());
        self.nested(|walker| {
            walker.script(source).unwrap_or_else(|error| {
                walker.reject(source, error);
                Outcome::default()
            })
        })
    }

    /// Reports a parse's doubts, and gives the source to walk its tree with.
    pub(super) fn enter<'s, T>(&mut self, source: Source<'s>, parsed: &'s Parsed<T>) -> Source<'s> {
        for doubt in &parsed.doubts {
            self.reject(source, *doubt);
        }
        Source { heredocs: &parsed.heredocs, ..source }
    }

    /// Reports text that could run anything.
    pub(super) fn reject(&mut self, source: Source<'_>, Error { kind, span, message }: Error) {
        if kind == FindingKind::TooComplex {
            self.fuel = 0;
        }
        self.note(source, kind, span, message, true);
        self.concern(source, ConcernKind::Opaque, span, message);
    }

    pub(super) fn note(
        &mut self,
        source: Source<'_>,
        kind: FindingKind,
        span: Span,
        message: &'static str,
        is_unsafe: bool,
    ) {
        self.report.findings.push(Finding { kind, span: source.locate(span), message, is_unsafe });
    }

    /// Lists a piece of shell syntax as a command that is not read-only.
    pub(super) fn concern(
        &mut self,
        source: Source<'_>,
        kind: ConcernKind,
        span: Span,
        message: &'static str,
    ) {
        let text = span.of(source.text);
        if self.spend(text.len()) {
            self.report.commands.push(Command::of_concern(
                text,
                Concern { kind, span: source.locate(span), message },
            ));
        }
    }
}
