//! What redirections open.

use super::walker::{Source, Walker};
use crate::programs::{Call, PIPE};
use crate::syntax::{self, Descriptor, Operator, Redirect};
use crate::value::Value;
use crate::{Action, Command, ConcernKind};

/// How a command's redirects change what can be said about it.
#[derive(Default)]
pub(super) struct Effect {
    pub(super) changes_input: bool,
    pub(super) changes_output: bool,
    pub(super) may_fail: bool,
}

impl Walker<'_> {
    pub(super) fn redirects(
        &mut self,
        source: Source<'_>,
        redirects: &[Redirect],
        command: &mut Command,
    ) -> Effect {
        let mut effect = Effect::default();
        for redirect in redirects {
            let is_input = !matches!(
                redirect.operator,
                Operator::Write | Operator::WriteBoth | Operator::DuplicateOutput
            );
            let mut targets = Vec::new();
            // For a program, bash expands these in the child, so what they assign may not last.
            let before = self.state.clone();
            match redirect.operator {
                Operator::Heredoc(index) => self.heredoc(source, index),
                Operator::HereString => _ = self.expand_one(source, &redirect.target),
                _ => self.expand(source, &redirect.target, &mut targets),
            }
            self.state.join(&before);
            let drops_errors = redirect.descriptor == Descriptor::Number(2)
                && targets.iter().all(|target| target.is("/dev/null"));
            effect.changes_input |= !drops_errors;
            effect.changes_output |=
                !(drops_errors || is_input && redirect.descriptor == Descriptor::Default);

            let span = source.locate(redirect.span);
            let mut call = Call::new(self.analyzer, command, &mut self.state, &mut self.report);
            match redirect.descriptor {
                Descriptor::Variable => {
                    call.concern(
                        ConcernKind::ChangesShell,
                        span,
                        "stores a file descriptor in a variable",
                    );
                    call.state.forget_variables();
                }
                // `>/dev/stdout` would then open that file for writing.
                Descriptor::Number(1 | 2) if is_input => {
                    call.unproven(span, "turns an output stream into an input")
                }
                Descriptor::Number(10..) => {
                    call.unproven(span, "uses a descriptor that other shells read as an operand")
                }
                _ => {}
            }
            let before = call.command.redirects.len();
            for target in &targets {
                open(&mut call, redirect.operator, target);
            }
            effect.may_fail |= command.redirects.len() > before || !command.concerns.is_empty();
        }
        effect
    }

    fn heredoc(&mut self, outer: Source<'_>, index: usize) {
        let Some(heredoc) = outer.heredocs.get(index).filter(|heredoc| !heredoc.is_quoted) else {
            return;
        };
        let source = outer.derived(&heredoc.text, heredoc.span);
        if !self.spend(heredoc.text.len()) {
            return;
        }
        match syntax::parse_heredoc(&heredoc.text, self.depth) {
            Ok(parsed) => {
                let source = self.enter(source, &parsed);
                self.expand_one(source, &parsed.tree);
            }
            Err(error) => self.reject(source, error),
        }
    }
}

fn open(call: &mut Call<'_>, operator: Operator, target: &Value<'_>) {
    let duplicates = matches!(operator, Operator::DuplicateInput | Operator::DuplicateOutput);
    let is_descriptor = target
        .literal()
        .is_some_and(|text| text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit()));
    if operator == Operator::DuplicateInput || duplicates && is_descriptor {
        let is_standard =
            operator == Operator::DuplicateOutput && (target.is("1") || target.is("2"));
        if !is_standard && !target.is("-") {
            call.unproven(target.span, "is a file descriptor that could lead anywhere");
        }
        return;
    }
    // Bash expands the file name after `>&` a second time.
    if duplicates
        && target.literal().is_none_or(|text| {
            text.contains(['$', '`', '(', '~', '*', '?', '[', '{', '\\', '"', '\''])
        })
    {
        call.concern(
            ConcernKind::Opaque,
            target.span,
            "is expanded twice, which can run a command",
        );
    }
    if target.is(PIPE) && target.raw.starts_with(['<', '>']) {
        return;
    }
    if target.may_be_under("/dev/tcp/") || target.may_be_under("/dev/udp/") {
        // An unknown file that is written already keeps the command from being read-only.
        if target.prefix().starts_with("/dev/") {
            call.concern(ConcernKind::Network, target.span, "may open a network connection");
        } else if operator == Operator::Read {
            call.unproven(target.span, "could be a /dev/tcp address");
        }
    }
    call.redirect(if operator == Operator::Read { Action::Read } else { Action::Write }, target);
}
