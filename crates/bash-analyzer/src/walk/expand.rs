//! Expands words as far as their values are known, and walks the commands inside them.

use super::braces::{self, Braces};
use super::builder::Builder;
use super::characters::is_false_blank;
use super::walker::{Source, Streams, Walker};
use crate::state::join_into;
use crate::syntax::{
    self, Body, Error, Expansion, ExpansionKind, List, Operation, Operator, Parameter, Part, Word,
};
use crate::value::{Base, Shape, Value};
use crate::{ConcernKind, FindingKind, Span};

impl Walker<'_> {
    /// Adds the words that `word` becomes.
    pub(super) fn expand<'s>(
        &mut self,
        source: Source<'s>,
        word: &Word,
        values: &mut Vec<Value<'s>>,
    ) {
        let raw = word.span.of(source.text);
        let span = source.locate(word.span);
        if !self.spend(raw.len() + 4) {
            return;
        }
        if let Some(text) = self.plain_text(source, word) {
            return values.push(Value { raw, span, ..Value::exact(text) });
        }
        let first = values.len();
        match braces::expand(source.text, word) {
            Braces::Absent => values.extend(self.build(source, word, true).finish()),
            Braces::Words(texts) => {
                texts.iter().for_each(|text| self.brace_word(source, word.span, text, values))
            }
            Braces::Numbers => values.push(Value { many: true, ..Value::number() }),
            unclear @ (Braces::Unknown | Braces::Dangerous) => {
                if matches!(unclear, Braces::Dangerous) {
                    self.hidden_code(
                        source,
                        word.span,
                        "has braces that could put a substitution together",
                    );
                }
                let wild = self.build(source, word, true).finish().any(|value| value.wild);
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-@".contains(c);
                let prefix = &raw[..raw.find(|c| !is_plain(c)).unwrap_or(0)];
                let wild = wild || word.parts.iter().any(|part| matches!(part, Part::Expansion(_)));
                values.push(Value { many: true, wild, ..Value::new(Shape::Open, prefix) });
            }
        }
        for value in &mut values[first..] {
            value.raw = raw;
            value.span = span;
        }
    }

    /// The value of a word that is neither split nor globbed, as in an assignment.
    pub(super) fn expand_one<'s>(&mut self, source: Source<'s>, word: &Word) -> Value<'s> {
        let raw = word.span.of(source.text);
        let span = source.locate(word.span);
        self.spend(raw.len() + 4);
        let value = match self.plain_text(source, word) {
            Some(text) => Value::exact(text),
            None => self.build(source, word, false).finish().next().unwrap_or(Value::exact("")),
        };
        Value { raw, span, ..value }
    }

    /// The text of a word that needs no expansion and no second look.
    fn plain_text<'s>(&self, source: Source<'s>, word: &Word) -> Option<&'s str> {
        let is_plain = |byte| !matches!(byte, b'*' | b'?' | b'[' | b'{' | b'~' | 0x80..);
        match &*word.parts {
            [Part::Bare(span)] if !self.is_zsh => {
                Some(span.of(source.text)).filter(|text| text.bytes().all(is_plain))
            }
            [Part::Quoted(span)] => Some(span.of(source.text)).filter(|text| !text.contains('\n')),
            _ => None,
        }
    }

    fn brace_word(
        &mut self,
        outer: Source<'_>,
        span: Span,
        text: &str,
        values: &mut Vec<Value<'_>>,
    ) {
        let source = outer.derived(text, span);
        self.spend(text.len() + 16);
        match syntax::parse_word(text, self.depth) {
            Ok(parsed) => {
                let source = self.enter(source, &parsed);
                values.extend(self.build(source, &parsed.tree, true).finish());
            }
            Err(error) => self.reject(source, error),
        }
    }

    fn build(&mut self, source: Source<'_>, word: &Word, splits: bool) -> Builder {
        self.check_spelling(source, word);
        let mut builder = Builder::new();
        for (index, part) in word.parts.iter().enumerate() {
            match part {
                Part::Bare(span) => {
                    let mut text = span.of(source.text);
                    if let Some(rest) = text.strip_prefix('~').filter(|_| index == 0) {
                        let is_home =
                            rest.starts_with('/') || rest.is_empty() && word.parts.len() == 1;
                        builder.value(
                            &if is_home { self.variable("HOME") } else { Value::unknown() },
                            true,
                        );
                        text = rest;
                    }
                    // Bash also expands a tilde in what looks like an assignment.
                    let tilde = text.find("=~").or_else(|| {
                        text.find(":~")
                            .filter(|_| !splits || word.span.of(source.text).contains('='))
                    });
                    let (known, rest) = text.split_at(tilde.map_or(text.len(), |at| at + 1));
                    for (text, is_known) in [(known, true), (rest, false)]
                        .into_iter()
                        .filter(|(text, _)| !text.is_empty())
                    {
                        if !is_known {
                            builder.unknown(true);
                        }
                        if splits { builder.bare(text) } else { builder.quoted(text) }
                    }
                }
                Part::Quoted(span) => builder.quoted(span.of(source.text)),
                Part::AnsiC(Some(text)) => builder.quoted(text),
                Part::AnsiC(None) => builder.unknown(true),
                Part::Expansion(expansion) => {
                    let value = self.expansion(source, expansion);
                    let is_quoted = !splits || expansion.is_quoted && !is_list(source, expansion);
                    // With another IFS, any character may be a separator.
                    let is_known = is_quoted || self.state.is_untouched("IFS");
                    if self.spend(value.text.len()) && is_known && !self.is_zsh {
                        builder.value(&value, is_quoted);
                    } else {
                        builder.unknown(is_quoted && !self.is_zsh || !splits);
                    }
                }
            }
        }
        builder
    }

    fn check_spelling(&mut self, source: Source<'_>, word: &Word) {
        let raw = word.span.of(source.text);
        if raw.contains('\n')
            && (raw.contains("\\\n")
                || raw.lines().skip(1).any(|line| line.trim_start().starts_with('#')))
            && !word.parts.iter().any(|part| matches!(part, Part::Expansion(_)))
        {
            self.note(
                source,
                FindingKind::HiddenNewline,
                word.span,
                "is one word that spans lines",
                false,
            );
        }
        for part in word.parts.iter() {
            let Part::Bare(span) = part else { continue };
            let text = span.of(source.text);
            if !text.is_ascii() && text.contains(is_false_blank) {
                let message = "looks like separate words, or hides a character";
                self.reject(
                    source,
                    Error { kind: FindingKind::UnicodeWhitespace, span: word.span, message },
                );
            }
            if self.is_zsh
                && (text.contains("**")
                    || text.starts_with('!')
                    || raw.starts_with('=') && !raw.trim_start_matches('=').is_empty())
            {
                self.concern(source, ConcernKind::Opaque, word.span, "means something else to zsh");
            }
        }
        if self.is_zsh
            && raw.contains(['$', '`'])
            && !matches!(&*word.parts, [Part::Quoted(_)] if raw.starts_with('\''))
        {
            let is_subscripted = raw.contains(['[', '~', '^', '=', '+', ':', '{', '\\']);
            if is_subscripted {
                self.concern(
                    source,
                    ConcernKind::Opaque,
                    word.span,
                    "may be an expansion that only zsh has",
                );
            }
        }
    }

    fn expansion(&mut self, source: Source<'_>, expansion: &Expansion) -> Value<'static> {
        let span = expansion.span;
        let mut note = |message| self.note(source, FindingKind::Substitution, span, message, false);
        match &expansion.kind {
            ExpansionKind::Parameter(parameter) => {
                if parameter.is_braced {
                    note("is a parameter substitution");
                }
                let is_nested =
                    parameter.subscript.is_some() || !parameter.operand.parts.is_empty();
                let walk = |walker: &mut Self| Some(walker.parameter(source, span, parameter));
                (if is_nested { self.nested(walk) } else { walk(self) })
                    .unwrap_or_else(Value::unknown)
            }
            ExpansionKind::Command(list) => {
                if let Some(text) = quoted_heredoc(source, list) {
                    self.report.quotes_with_cat = true;
                    return Value::exact(text.trim_end_matches('\n').to_owned());
                }
                note("is a command substitution");
                self.substitution(source, list)
            }
            ExpansionKind::Backticks(script) => {
                note("is a command substitution");
                let inside = source.derived(script, Span::new(span.start + 1, span.end - 1));
                self.subshell(|walker| walker.inner_script(inside));
                Value::unknown()
            }
            ExpansionKind::Process(list) => {
                note("is a process substitution");
                self.substitution(source, list);
                Value::exact(crate::programs::PIPE)
            }
            ExpansionKind::Arithmetic(expression) => {
                note("is an arithmetic substitution");
                self.nested(|walker| walker.arithmetic(source, expression));
                Value::sure_number()
            }
            ExpansionKind::Array(elements) => {
                let mut values = Vec::new();
                for element in elements {
                    self.expand(source, element, &mut values);
                }
                self.read_globs(source, span, &values);
                Value::unknown()
            }
        }
    }

    fn substitution(&mut self, source: Source<'_>, list: &List) -> Value<'static> {
        let streams = Streams { is_output_used: true, ..Streams::default() };
        let output = self
            .nested(|walker| walker.subshell(|walker| walker.list(source, list, streams)))
            .output;
        match output.as_ref().filter(|output| !output.is_nul_separated).map(|output| &*output.items)
        {
            Some([item]) => Value { wild: item.wild || item.shape == Shape::Under, ..item.clone() },
            _ => Value::unknown(),
        }
    }

    pub(super) fn variable(&self, name: &str) -> Value<'static> {
        match name {
            "?" | "$" | "#" => Value::sure_number(),
            "!" => Value { many: true, ..Value::number() },
            _ if !self.state.is_untouched(name) => {
                self.state.get(name).cloned().unwrap_or_else(Value::unknown)
            }
            "HOME" => Value { base: Base::Home, ..Value::exact("") },
            "PWD" => self.state.working_directory(),
            // A shell that the line starts may be dash, to which these mean nothing.
            "RANDOM" | "SECONDS" | "LINENO" | "UID" | "EUID" | "PPID" => {
                Value { has_digits: !self.state.is_child, ..Value::number() }
            }
            // Older versions of bash lack these, and that of macOS lacks all three.
            "BASHPID" => Value {
                has_digits: !self.state.is_child && cfg!(not(target_os = "macos")),
                ..Value::number()
            },
            "SRANDOM" | "EPOCHSECONDS" => Value::number(),
            _ => Value::unknown(),
        }
    }

    fn parameter(
        &mut self,
        source: Source<'_>,
        span: Span,
        parameter: &Parameter,
    ) -> Value<'static> {
        let Parameter { name, subscript, operation, operand, .. } = parameter;
        if name == "IFS" {
            self.note(
                source,
                FindingKind::IfsChange,
                span,
                "uses IFS, which can stand in for a blank",
                false,
            );
        }
        if let Some(subscript) =
            subscript.as_ref().filter(|word| !matches!(word.span.of(source.text), "@" | "*"))
        {
            self.arithmetic(source, subscript);
        }
        // Bash finds some of these malformed only now: `${1a}`, `${1[@]}`, `${?^}`.
        if parameter.is_braced && !syntax::is_name(name) {
            self.may_abort();
        }
        let current = if subscript.is_some() { Value::unknown() } else { self.variable(name) };
        match operation {
            Operation::Value => return current,
            Operation::Slice => self.arithmetic(source, operand),
            // The operand may or may not be expanded.
            _ if operand.parts.is_empty() => {}
            _ => {
                let skipped = self.state.clone();
                self.expand_one(source, operand);
                self.state.join(&skipped);
            }
        }
        if matches!(operation, Operation::Assign | Operation::Require) {
            self.may_abort();
        }
        match operation {
            Operation::Evaluate => {
                self.hidden_code(source, span, "evaluates a value, which can run a command")
            }
            Operation::Length => return Value::sure_number(),
            Operation::Default | Operation::Assign | Operation::Require
                if current.shape == Shape::Exact && !current.text.is_empty() =>
            {
                return current;
            }
            Operation::Assign => self.assign(source, name, &Value::unknown(), span),
            _ => {}
        }
        Value::unknown()
    }

    /// Notes that an expansion may fail here.
    pub(super) fn may_abort(&mut self) {
        self.may_exit_early = true;
        join_into(&mut self.aborts, &self.state);
    }
}

/// Whether it may give several words even in double quotes, as `"$@"` does.
fn is_list(source: Source<'_>, expansion: &Expansion) -> bool {
    matches!(expansion.kind, ExpansionKind::Parameter(_))
        && expansion.span.of(source.text).contains('@')
}

/// The text of `$(cat <<'EOF' … EOF)`, which is only a way to quote.
fn quoted_heredoc<'s>(source: Source<'s>, list: &List) -> Option<&'s str> {
    let [pipeline] = &**list else { return None };
    let [statement] = &*pipeline.stages else { return None };
    let (Body::Simple { assignments, words }, [redirect]) =
        (&statement.body, &*statement.redirects)
    else {
        return None;
    };
    let (Operator::Heredoc(index), [program]) = (redirect.operator, &**words) else { return None };
    let heredoc = source.heredocs.get(index)?;
    let is_plain = assignments.is_empty()
        && redirect.descriptor == syntax::Descriptor::Default
        && !pipeline.background;
    (is_plain && heredoc.is_quoted && program.span.of(source.text) == "cat")
        .then_some(&*heredoc.text)
}
