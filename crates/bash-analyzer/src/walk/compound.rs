//! Groups, conditionals, loops and functions.

use super::walker::{Outcome, Source, Streams, Walker};
use crate::programs::{self, CONDITION_IS_FALSE, Call};
use crate::state::{State, join_into};
use crate::syntax::{self, Body, List, Role, Statement, Word};
use crate::value::{Output, Value};
use crate::{Action, Command, ConcernKind, Extent, FindingKind, Span};

/// A loop's body is walked once for each value, up to this many times with the loops around it.
const MOST_UNROLLED: usize = 64;
const MOST_UNROLLED_TEXT: usize = 32 * 1024;

impl Walker<'_> {
    pub(super) fn statement(
        &mut self,
        source: Source<'_>,
        statement: &Statement,
        streams: Streams<'_>,
    ) -> Outcome {
        if !self.spend(32) {
            return Outcome::default();
        }
        // If a redirect fails, nothing else happens.
        let before = (!statement.redirects.is_empty()).then(|| self.state.clone());
        let mut outcome = match &statement.body {
            Body::Simple { assignments, words } => {
                self.simple(source, statement, assignments, words, streams)
            }
            _ => self.nested(|walker| walker.redirected(source, statement, streams)),
        };
        if let Some(before) = before {
            outcome.on_failure.get_or_insert_with(|| self.state.clone()).join(&before);
        }
        outcome
    }

    fn redirected(
        &mut self,
        source: Source<'_>,
        statement: &Statement,
        streams: Streams<'_>,
    ) -> Outcome {
        let mut command = Command::default();
        let effect = self.redirects(source, &statement.redirects, &mut command);
        // Any command inside may read part of an item, and leave the rest to look like a flag.
        let input = streams.input.filter(|_| !effect.changes_input).map(|output| Output {
            items: output.items.iter().map(|item| Value { wild: true, ..item.tree() }).collect(),
            is_nul_separated: output.is_nul_separated,
        });
        let mut outcome = self.compound(
            source,
            statement,
            Streams { input: input.as_ref(), ..Streams::default() },
        );
        if let Some(first) = statement.redirects.first().filter(|_| command != Command::default()) {
            let span = Span::new(first.span.start, statement.span.end);
            self.push(Command {
                span: source.locate(span),
                text: span.of(source.text).to_owned(),
                ..command
            });
        }
        if effect.may_fail {
            outcome.answer = None;
            outcome.cannot_fail = false;
        }
        Outcome { output: None, ..outcome }
    }

    fn compound(
        &mut self,
        source: Source<'_>,
        statement: &Statement,
        streams: Streams<'_>,
    ) -> Outcome {
        match &statement.body {
            Body::Simple { .. } => {}
            Body::Group(list) => return self.list(source, list, streams),
            Body::Subshell(list) => {
                return Outcome {
                    on_failure: None,
                    ..self.subshell(|walker| walker.list(source, list, streams))
                };
            }
            Body::If { branches, otherwise } => {
                self.conditional(source, branches, otherwise, streams)
            }
            Body::While { condition, body } => self.repeat(|walker| {
                walker.settled_list(source, condition, streams);
                join_into(&mut walker.loop_exits, &walker.state);
                walker.settled_list(source, body, streams);
            }),
            Body::For { name, words, is_select, body } => {
                let values = self.loop_values(source, statement.span, words.as_deref(), *is_select);
                self.for_each(source, *name, &values, body, streams);
            }
            Body::ArithmeticFor { clauses, body } => {
                let [start, repeated @ ..] = &**clauses else { return Outcome::default() };
                self.arithmetic(source, start);
                self.repeat(|walker| {
                    for clause in repeated {
                        walker.arithmetic(source, clause);
                    }
                    walker.settled_list(source, body, streams);
                });
            }
            Body::Case { subject, arms } => {
                self.expand_one(source, subject);
                for (patterns, body) in arms {
                    // Joining arm by arm also covers `;&`, which falls through.
                    for pattern in patterns {
                        _ = self.expand_one(source, pattern);
                    }
                    let skipped = self.state.clone();
                    self.settled_list(source, body, streams);
                    self.state.join(&skipped);
                }
            }
            Body::Arithmetic(expression) => self.arithmetic(source, expression),
            Body::Condition(words) => {
                self.condition(source, statement.span, words);
                return Outcome { answer: Some(CONDITION_IS_FALSE), ..Outcome::default() };
            }
            Body::Function { name, body } => self.function(source, *name, body),
            Body::Coprocess(inner) => {
                self.subshell(|walker| walker.statement(source, inner, Streams::default()));
                self.state.forget_variables();
                self.concern(
                    source,
                    ConcernKind::ChangesShell,
                    statement.span,
                    "starts a coprocess",
                );
            }
        }
        Outcome::default()
    }

    fn conditional(
        &mut self,
        source: Source<'_>,
        branches: &[(List, List)],
        otherwise: &List,
        streams: Streams<'_>,
    ) {
        let mut ends = None;
        for (condition, body) in branches {
            let failed = self
                .list(source, condition, streams)
                .on_failure
                .unwrap_or_else(|| self.state.clone());
            self.settled_list(source, body, streams);
            join_into(&mut ends, &self.state);
            self.state = failed;
        }
        self.settled_list(source, otherwise, streams);
        if let Some(ends) = &ends {
            self.state.join(ends);
        }
    }

    /// Walks a loop until the state at its head holds for every round, and keeps the last walk.
    fn repeat(&mut self, round: impl Fn(&mut Self)) {
        let mut outer_exits = self.loop_exits.take();
        let kept =
            (self.report.commands.len(), self.report.findings.len(), self.report.warnings.len());
        loop {
            let head = self.state.clone();
            let function_moved = self.function_moves;
            round(self);
            if let Some(exits) = self.loop_exits.take() {
                self.state.join(&exits);
                // `break 2` leaves the loop around this one too.
                join_into(&mut outer_exits, &exits);
            }
            self.state.join(&head);
            if self.state == head && self.function_moves == function_moved || !self.spend(64) {
                break;
            }
            self.report.commands.truncate(kept.0);
            self.report.findings.truncate(kept.1);
            self.report.warnings.truncate(kept.2);
        }
        self.loop_exits = outer_exits.filter(|_| self.depth > 1);
    }

    /// What a `for` loop's variable may hold. Never empty, so that the body is always walked.
    fn loop_values<'s>(
        &mut self,
        source: Source<'s>,
        span: Span,
        words: Option<&[Word]>,
        is_select: bool,
    ) -> Vec<Value<'s>> {
        let mut values = Vec::new();
        for word in words.into_iter().flatten() {
            self.expand(source, word, &mut values);
        }
        if let Some((first, last)) = words.and_then(|words| words.first().zip(words.last())) {
            self.read_globs(source, Span::new(first.span.start, last.span.end), &values);
        }
        if is_select {
            self.state.set("REPLY", &Value::unknown());
        }
        if values.is_empty() || is_select {
            return vec![Value::unknown()];
        }
        let rounds = values.len() * self.unrolled;
        if values.len() > 1
            && (rounds > MOST_UNROLLED || rounds * span.range().len() > MOST_UNROLLED_TEXT)
        {
            let number = Value {
                many: values.iter().any(|value| value.literal().is_none_or(str::is_empty)),
                has_digits: values.iter().all(|value| {
                    value.has_digits || value.literal().is_some_and(|text| !text.is_empty())
                }),
                ..Value::number()
            };
            return vec![if values.iter().all(Value::is_numeric) {
                number
            } else {
                Value::unknown()
            }];
        }
        values.into_iter().map(Value::one_of).collect()
    }

    /// Lists globs that belong to no command as one of their own, if they look elsewhere.
    pub(super) fn read_globs(&mut self, source: Source<'_>, span: Span, values: &[Value<'_>]) {
        let mut command = Command::default();
        Call::new(self.analyzer, &mut command, &mut self.state, &mut self.report)
            .read_globs(values);
        self.push_reads(source, span, command);
    }

    fn push_reads(&mut self, source: Source<'_>, span: Span, command: Command) {
        if !command.operands.is_empty() {
            let text = span.of(source.text).to_owned();
            self.push(Command { span: source.locate(span), text, ..command });
        }
    }

    fn for_each(
        &mut self,
        source: Source<'_>,
        name: Span,
        values: &[Value<'_>],
        body: &List,
        streams: Streams<'_>,
    ) {
        self.unrolled *= values.len();
        let directories = self.state.directories().to_vec();
        self.repeat(|walker| {
            let head = walker.state.clone();
            let first = walker.report.commands.len();
            for value in values {
                let already = walker.report.commands.len();
                walker.state = head.clone();
                // The glob was matched before the body moved the shell.
                let has_moved = value.shape == crate::value::Shape::Pattern
                    && head.directories() != directories;
                walker.assign(
                    source,
                    name.of(source.text),
                    &if has_moved { value.tree() } else { value.clone() },
                    name,
                );
                walker.settled_list(source, body, streams);
                join_into(&mut walker.loop_exits, &walker.state);
                merge_repeats(&mut walker.report.commands, first, already);
            }
        });
        self.unrolled /= values.len();
    }

    fn condition(&mut self, source: Source<'_>, span: Span, words: &[(Role, Word)]) {
        let mut command = Command::default();
        for (role, word) in words {
            let value = self.expand_one(source, word);
            match role {
                Role::Text => {}
                Role::Path => {
                    let mut call =
                        Call::new(self.analyzer, &mut command, &mut self.state, &mut self.report);
                    call.touch(Action::Read, Extent::File, &value);
                }
                Role::Arithmetic => self.evaluate(source, word.span, &value),
                Role::VariableName if value.literal().is_some_and(syntax::is_name) => {}
                Role::VariableName => self.hidden_code(
                    source,
                    word.span,
                    "may have a subscript, which can run a command",
                ),
            }
        }
        self.push_reads(source, span, command);
    }

    /// The body is judged where it is defined, knowing nothing about where it is called.
    fn function(&mut self, source: Source<'_>, name_span: Span, body: &Statement) {
        let name = name_span.of(source.text);
        let was_inside = std::mem::replace(&mut self.in_function, true);
        self.subshell(|walker| {
            walker.state = State::unknown();
            let outcome = walker.statement(source, body, Streams::default());
            walker.settle(outcome);
            walker.function_moves |= walker.state.has_moved;
        });
        self.in_function = was_inside;
        self.may_exit_early = true;
        if self.is_zsh
            || !syntax::is_name(name)
            || name == "command_not_found_handle"
            || programs::is_known(self.analyzer, name)
        {
            self.concern(
                source,
                ConcernKind::ChangesShell,
                name_span,
                "is redefined as a function",
            );
            self.state.forget_variables();
        } else {
            self.state.define_function(name);
        }
    }

    pub(super) fn hidden_code(&mut self, source: Source<'_>, span: Span, message: &'static str) {
        self.reject(source, syntax::Error { kind: FindingKind::Substitution, span, message });
        self.state.forget_variables();
    }
}

/// Folds the commands from `second` on into their twins from `first` on, if each has one.
fn merge_repeats(commands: &mut Vec<Command>, first: usize, second: usize) {
    let earlier = &commands[first..second];
    let later = &commands[second..];
    if earlier.len() == later.len() && earlier.iter().zip(later).all(|(a, b)| a.is_twin_of(b)) {
        let later = commands.split_off(second);
        for (command, twin) in commands[first..].iter_mut().zip(later) {
            command.absorb(twin);
        }
    }
}
