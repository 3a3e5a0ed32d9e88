//! Shells, and the scripts that they are given.

use super::{Call, Script, ScriptKind};
use crate::value::Value;
use crate::{Action, ConcernKind, Extent};

/// Syntax that a plain POSIX shell reads differently: to dash, `[[ a > b ]]` writes `b`.
const BASHISMS: [&str; 14] = [
    "[[", "((", "$'", "$\"", "$[", "&>", "+=", "]=", "function", "select", "time", "`", "\\\n",
    "<<",
];

/// Whether another shell may read `script` otherwise than bash does.
pub fn may_need_bash(script: &str) -> bool {
    let has_brace_list =
        script.split('{').skip(1).any(|after| after.contains(',') || after.contains(".."));
    has_brace_list || BASHISMS.iter().any(|token| script.contains(token))
}

pub(super) fn judge(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let mut letters = String::new();
    let mut rest = &args[1..];
    while let [flag, tail @ ..] = rest {
        let Some(text) = flag.literal().filter(|text| text.starts_with(['-', '+'])) else { break };
        rest = tail;
        match (text, tail) {
            ("--" | "-", _) => break,
            ("--version", []) => return,
            ("--norc" | "--noprofile", _) => {}
            ("--login", _) => letters.push('l'),
            _ if text.starts_with("--")
                || text.starts_with('+')
                || text.contains('O')
                || text.matches('o').count() > 1 =>
            {
                return call.concern(
                    ConcernKind::Opaque,
                    flag.span,
                    "is a shell option that hides what runs",
                );
            }
            (_, [option, tail @ ..]) if text.contains('o') => {
                letters.extend(
                    text[1..].chars().filter(|&letter| {
                        letter != 'o' || !super::builtins::is_safe_option(option)
                    }),
                );
                rest = tail;
            }
            _ => letters.push_str(&text[1..]),
        }
    }
    let span = args[0].span;
    if letters.contains(|letter| !"ceunvx".contains(letter))
        || !matches!(name, "bash" | "sh" | "dash")
    {
        call.concern(
            ConcernKind::RunsCode,
            span,
            "starts a shell with start-up files or options that can change what runs",
        );
    }
    match rest.first() {
        Some(first)
            if first.many || first.wild || first.may_be_flag() || first.may_start_with("+") =>
        {
            call.concern(
                ConcernKind::Opaque,
                first.span,
                "is shell code, and its text is not known",
            );
        }
        Some(script) if letters.contains('c') => run_script(call, name, script),
        file if letters.contains('n') => {
            file.into_iter().for_each(|file| call.touch(Action::Read, Extent::File, file))
        }
        Some(file)
            if !letters.contains('s')
                && !file.may_be_under("/dev/")
                && !file.may_be_under("/proc/") =>
        {
            call.concern(ConcernKind::RunsCode, file.span, "is a script, which could do anything");
            call.touch(Action::Read, Extent::File, file);
        }
        _ => call.concern(ConcernKind::Opaque, span, "takes its commands from its input"),
    }
}

fn run_script(call: &mut Call<'_>, shell: &str, script: &Value<'_>) {
    let Some(text) = script.literal() else {
        return call.concern(
            ConcernKind::Opaque,
            script.span,
            "is shell code, and its text is not known",
        );
    };
    if shell != "bash" && may_need_bash(text) {
        call.unproven(script.span, "has syntax that shells read differently");
    }
    let kind = ScriptKind::Child { state: call.state.child(), is_zsh: shell == "zsh" };
    call.scripts.push(Script { text: text.to_owned(), span: script.span, kind });
}

/// Judges words that a program joins and hands to `sh -c`.
pub(super) fn run_words(call: &mut Call<'_>, words: &[Value<'_>]) {
    if let Some(script) = joined(words) {
        run_script(call, "sh", &script);
    }
}

/// The words with spaces between them, if there are any.
pub(super) fn joined(words: &[Value<'_>]) -> Option<Value<'static>> {
    let span = crate::Span::new(words.first()?.span.start, words.last()?.span.end);
    let texts: Option<Vec<&str>> = words.iter().map(Value::literal).collect();
    Some(Value { span, ..texts.map_or_else(Value::unknown, |texts| Value::exact(texts.join(" "))) })
}
