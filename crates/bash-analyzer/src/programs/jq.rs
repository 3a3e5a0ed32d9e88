//! jq, which cannot write but can read more than its input.

use super::flags::scan;
use super::readers::read_all;
use super::{Call, Operands, Program};
use crate::value::{Shape, Value};
use crate::{Action, ConcernKind, Extent, FindingKind};

pub(super) const JQ: Program = Program::new("jq", Operands::Files)
    .short_flags("acCehjMnrRsSV")
    .long_flags(
        "args ascii-output color-output compact-output exit-status help indent= join-output \
         jsonargs monochrome-output null-input raw-input raw-output raw-output0 seq slurp \
         sort-keys stream tab unbuffered version",
    )
    .harmless()
    .examples(
        &["jq -r --arg n \"$n\" '.[] | select(.name == $n)' a.json", "jq .[0].import a.json"],
        &["jq 'import \"m\" as m; .'", "jq -f filter.jq"],
    );

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    // The flags that take two values come out first.
    let mut others = Vec::new();
    let mut rest = &args[1..];
    while let [first, tail @ ..] = rest {
        rest = tail;
        match (first.literal(), tail) {
            (
                Some(flag @ ("--arg" | "--argjson" | "--rawfile" | "--slurpfile")),
                [name, value, tail @ ..],
            ) if !name.many && !value.many => {
                if flag.ends_with("file") {
                    call.find(
                        FindingKind::JqOutsideInput,
                        first.span,
                        "makes jq read another file",
                        false,
                    );
                    call.touch(Action::Read, Extent::File, value);
                }
                rest = tail;
            }
            (Some("--"), _) => {
                others.extend(std::iter::once(first).chain(tail).cloned());
                break;
            }
            (flag, _) => {
                if flag.is_some_and(|flag| {
                    ["-f", "--from-file", "-L", "--library-path"]
                        .iter()
                        .any(|start| flag.starts_with(start))
                }) {
                    call.find(
                        FindingKind::JqOutsideInput,
                        first.span,
                        "makes jq load code from a file",
                        true,
                    );
                }
                others.push(first.clone());
            }
        }
    }
    let scan = scan(call, &JQ, &others);
    let [filter, files @ ..] = &*scan.operands else { return };
    judge_filter(call, filter);
    read_all(call, Extent::File, files);
}

fn judge_filter(call: &mut Call<'_>, filter: &Value<'_>) {
    // `.[0]` without quotes is a glob, but what it can match is as harmless as itself.
    let is_index = filter.shape == Shape::Pattern
        && filter.text.starts_with('.')
        && !filter.text.contains(['*', '?', '/']);
    if !is_index && filter.shape != Shape::Numbered && filter.literal().is_none() {
        // Modules can only be loaded at the very start.
        if !filter.prefix().starts_with('.') || filter.many {
            call.unproven(filter.span, "is a jq program whose text is not known");
        }
        return;
    }
    let text = &*filter.text;
    let has_word = |word: &str| {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        text.match_indices(word).any(|(at, _)| {
            !text[..at].ends_with(|c| is_name(c) || c == '.' || c == '"')
                && !text[at + word.len()..].starts_with(is_name)
        })
    };
    // Modules are loaded at the start of a program, perhaps after comments.
    let may_load = text.trim_start().starts_with(['i', 'm', '#'])
        && ["import", "include"].into_iter().any(has_word);
    let calls_system =
        text.split("system").skip(1).any(|after| after.trim_start().starts_with('('));
    if may_load || calls_system || has_word("modulemeta") {
        let message = "is a jq program that loads or runs other code";
        call.find(FindingKind::JqOutsideInput, filter.span, message, true);
        call.concern(ConcernKind::RunsCode, filter.span, message);
    } else if ["env", "$ENV"].into_iter().any(has_word) {
        call.find(
            FindingKind::JqOutsideInput,
            filter.span,
            "is a jq program that reads the environment",
            false,
        );
    }
}
