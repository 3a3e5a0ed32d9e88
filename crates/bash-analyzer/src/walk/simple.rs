//! Simple commands and assignments.

use super::walker::{Outcome, Source, Streams, Walker};
use crate::programs::{self, Call, Script, ScriptKind};
use crate::state::{State, join_into};
use crate::syntax::{self, Assignment, Operator, Part, Statement, Word};
use crate::value::{HOLE, Value};
use crate::{Command, ConcernKind, FindingKind, Location, Span};

impl Walker<'_> {
    pub(super) fn simple(
        &mut self,
        source: Source<'_>,
        statement: &Statement,
        assignments: &[Assignment],
        words: &[Word],
        streams: Streams<'_>,
    ) -> Outcome {
        let text = typed_text(source, statement, assignments, words);
        let mut command =
            Command { span: source.locate(statement.span), text, ..Command::default() };
        let commands_before = self.report.commands.len();
        let args = self.arguments(source, words);
        // Whether a redirect sees the assignments depends on what the command is.
        let environment = self.assignments(
            source,
            assignments,
            args.is_empty() && statement.redirects.is_empty(),
        );
        let effect = self.redirects(source, &statement.redirects, &mut command);

        let is_function =
            args.first().and_then(Value::literal).is_some_and(|name| self.state.has_function(name));
        // A substitution may have read part of the input.
        let is_input_whole = !effect.changes_input && self.report.commands.len() == commands_before;

        let mut call = Call::new(self.analyzer, &mut command, &mut self.state, &mut self.report);
        call.input = streams.input.filter(|_| is_input_whole);
        call.is_input_piped = !streams.upstream.is_empty() && !effect.changes_input;
        call.is_output_used = streams.is_output_used && !effect.changes_output;
        call.is_zsh = self.is_zsh;
        call.in_function = self.in_function;
        let is_read = args.first().is_some_and(|program| program.is("read"));
        for (name, value) in &environment {
            match *name {
                _ if args.is_empty() => call.set_variable(name, value),
                "IFS" if is_read => call.find(
                    FindingKind::IfsChange,
                    value.span,
                    "sets IFS for this `read` only",
                    false,
                ),
                _ => call.export(name, value),
            }
        }
        if is_function {
            call.state.forget_variables();
            if self.function_moves {
                call.state.move_to(vec![Location::UNKNOWN]);
            }
        } else if !args.is_empty() {
            programs::run(&mut call, &args, !assignments.is_empty());
        }
        if call.command.program_is_read_only() {
            call.read_globs(&args);
        }
        if call.reads_sql {
            warn_about_piped_sql(&mut call, source, statement, streams.upstream);
        }

        let Call { outcome, scripts, .. } = call;
        self.may_exit_early |= outcome.may_exit_early;
        self.has_line_numbers |= outcome.cuts_line_numbers;
        self.first_cd = self.first_cd.or(outcome.changes_directory.then_some(command.span));
        // What the command itself did to such a variable may be undone afterwards.
        for (name, _) in environment.iter().filter(|(name, _)| !args.is_empty() && *name != "IFS") {
            self.state.set(name, &Value::unknown());
        }
        if outcome.leaves_loop {
            join_into(&mut self.loop_exits, &self.state);
        }
        for script in scripts {
            self.run_script(script);
        }
        self.push(command);
        Outcome {
            on_failure: outcome.on_failure,
            answer: outcome.answer.filter(|_| !effect.may_fail),
            cannot_fail: outcome.cannot_fail && !effect.may_fail,
            output: outcome.output,
        }
    }

    pub(super) fn push(&mut self, command: Command) {
        let paths =
            command.operands.iter().chain(&command.redirects).map(|path| path.location.path.len());
        let forms = command.allow_forms.iter().chain(&command.deny_forms).map(String::len);
        self.spend(paths.chain(forms).sum());
        self.report.commands.push(command);
    }

    fn arguments<'s>(&mut self, source: Source<'s>, words: &[Word]) -> Vec<Value<'s>> {
        let mut args = Vec::with_capacity(words.len());
        let program = words.first().map_or("", |word| word.span.of(source.text));
        let declares = matches!(program, "export" | "local" | "declare" | "typeset" | "readonly");
        for word in words {
            let raw = word.span.of(source.text);
            // These builtins take their assignments whole, as the shell does, unless there are
            // braces.
            let has_braces = || {
                word.parts.iter().any(
                    |part| matches!(part, Part::Bare(span) if span.of(source.text).contains('{')),
                )
            };
            if declares
                && raw.split_once('=').is_some_and(|(name, _)| syntax::is_name(name))
                && !has_braces()
            {
                args.push(self.expand_one(source, word));
                continue;
            }
            let first = args.len();
            self.expand(source, word, &mut args);
            if matches!(&*word.parts, [Part::Bare(_)]) && args.len() == first + 1
                || matches!(program, "echo" | "printf")
            {
                continue;
            }
            if args[first..].iter().any(is_obfuscated_flag) {
                self.note(
                    source,
                    FindingKind::ObfuscatedFlag,
                    word.span,
                    "spells a flag in a roundabout way",
                    false,
                );
            } else if matches!(raw, "\\;" | "\\|" | "\\&" | "\\<" | "\\>")
                && !matches!(program, "find" | "fd" | "[" | "test")
            {
                self.note(
                    source,
                    FindingKind::StrayMetacharacter,
                    word.span,
                    "is an argument that looks like an operator",
                    false,
                );
            }
        }
        args
    }

    /// Expands assignments in order, so that each sees those before it.
    fn assignments<'s>(
        &mut self,
        source: Source<'s>,
        assignments: &[Assignment],
        lasts: bool,
    ) -> Vec<(&'s str, Value<'s>)> {
        let mut values = Vec::new();
        for assignment in assignments {
            let name = assignment.name.of(source.text);
            let mut value = self.expand_one(source, &assignment.value);
            if let Some(subscript) = &assignment.subscript {
                self.arithmetic(source, subscript);
                self.may_abort();
            }
            if assignment.appends || assignment.subscript.is_some() {
                value = Value::unknown();
            }
            // Where it is used unquoted, any other hole may be no word or several.
            value.many = value.text.contains(HOLE) && !is_arithmetic(&assignment.value);
            if lasts {
                self.state.set(name, &value);
            } else if name != "IFS" {
                self.state.set(name, &Value::unknown());
            }
            values.push((name, Value { span: source.locate(assignment.span), ..value }));
        }
        values
    }

    /// Sets a variable outside any simple command: in a loop's head, or inside an expansion.
    pub(super) fn assign(&mut self, source: Source<'_>, name: &str, value: &Value<'_>, span: Span) {
        if syntax::is_name(name) && !self.analyzer.is_special(name) && !self.is_zsh {
            return self.state.set(name, value);
        }
        let kind =
            if name == "IFS" { FindingKind::IfsChange } else { FindingKind::DangerousVariable };
        self.note(source, kind, span, programs::CHANGES_WHAT_RUNS, true);
        self.concern(source, ConcernKind::ChangesShell, span, programs::CHANGES_WHAT_RUNS);
        self.state.set(name, &Value::unknown());
    }

    fn run_script(&mut self, Script { text, span, kind }: Script) {
        let source = Source::within(&text, span);
        let (state, is_zsh) = match kind {
            ScriptKind::Eval => {
                let outcome = self.inner_script(source);
                if let Some(aborted) = &self.aborts {
                    self.state.join(aborted);
                }
                return self.settle(outcome);
            }
            ScriptKind::Later => (State::unknown(), self.is_zsh),
            ScriptKind::Child { state, is_zsh } => (state, is_zsh),
        };
        let was_zsh = std::mem::replace(&mut self.is_zsh, is_zsh);
        self.subshell(|walker| {
            walker.state = state;
            walker.inner_script(source);
        });
        self.is_zsh = was_zsh;
    }
}

/// Looks for SQL in what a database client is fed.
fn warn_about_piped_sql(
    call: &mut Call<'_>,
    source: Source<'_>,
    statement: &Statement,
    upstream: &str,
) {
    let documents = statement.redirects.iter().filter_map(|redirect| match redirect.operator {
        Operator::Heredoc(index) => source.heredocs.get(index).map(|heredoc| &*heredoc.text),
        Operator::HereString => Some(redirect.target.span.of(source.text)),
        _ => None,
    });
    // The nearest stages of a pipeline are the ones that could print it.
    let nearest = upstream.ceil_char_boundary(upstream.len().saturating_sub(1024));
    for sql in documents.chain([&upstream[nearest..]]) {
        programs::warn_about_sql(call, sql);
    }
}

fn is_arithmetic(word: &Word) -> bool {
    let [Part::Expansion(only)] = &*word.parts else { return false };
    matches!(only.kind, syntax::ExpansionKind::Arithmetic(_))
}

fn typed_text(
    source: Source<'_>,
    statement: &Statement,
    assignments: &[Assignment],
    words: &[Word],
) -> String {
    if assignments.is_empty() && words.is_empty() {
        return statement.span.of(source.text).to_owned();
    }
    let mut text = String::with_capacity(statement.span.range().len());
    for span in assignments
        .iter()
        .map(|assignment| assignment.span)
        .chain(words.iter().map(|word| word.span))
    {
        if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(span.of(source.text));
    }
    text
}

/// Whether a flag's name, which is known, cannot be read off the word as typed.
fn is_obfuscated_flag(arg: &Value<'_>) -> bool {
    let Some(flag) = arg.literal().filter(|text| text.starts_with('-')) else { return false };
    let name = match flag.strip_prefix("--") {
        Some(_) => flag.split('=').next().unwrap_or(flag),
        None => flag.get(..2).unwrap_or(flag),
    };
    let is_flag = name.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
        && !name.contains(' ');
    is_flag && !arg.raw.starts_with(name)
}
