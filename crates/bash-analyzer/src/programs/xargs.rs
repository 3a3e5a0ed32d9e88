//! xargs, which turns its input into arguments.

use super::flags::scan;
use super::table::gnu;
use super::{Call, Operands, Program, run_external};
use crate::ConcernKind;
use crate::value::{Shape, Value};

pub(super) const XARGS: Program = gnu(
    "xargs",
    Operands::Text,
    "0a<d=E=i?I=l?L=n=P=rs=tx",
    "arg-file< delimiter= exit max-args= max-chars= max-lines? max-procs= no-run-if-empty \
         null process-slot-var! replace? verbose",
)
.ordered()
.examples(
    &[
        "find src | xargs grep -l x",
        "find . -print0 | xargs -0 sed -n 1p",
        "ls | xargs -I{} wc -l {}",
    ],
    &[
        "ls | xargs sort",
        "find . | xargs sed -n 1p",
        "ls | xargs -I% sh -c 'cat %'",
        "echo id | xargs env",
    ],
);

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let scan = scan(call, &XARGS, &args[1..]);
    let command = &args[1 + scan.rest..];
    call.may_unwrap &= scan.flags.is_empty();
    let mut replacing = scan.flags.iter().filter(|flag| matches!(flag.name, "I" | "i" | "replace"));
    let marker = replacing.next().map(|flag| {
        flag.value.as_ref().map_or(Some("{}"), Value::literal).filter(|marker| !marker.is_empty())
    });
    if scan.is_unsure || marker == Some(None) || replacing.next().is_some() {
        return call.concern(
            ConcernKind::Opaque,
            args[0].span,
            "has flags that hide which command it runs",
        );
    }
    let takes_nul = scan.has(&["0", "null"]);
    let input = call.input.take().filter(|input| {
        input.is_nul_separated == takes_nul && !scan.has(&["a", "arg-file", "d", "delimiter"])
    });
    let unknown = [Value::anything()];
    for item in input.map_or(&unknown[..], |input| &input.items) {
        // Without NULs, xargs splits at blanks, which a directory's own name may hold.
        let item = Value {
            wild: item.wild || !takes_nul && item.shape == Shape::Exact,
            span: args[0].span,
            ..item.clone()
        };
        let mut words = command.to_vec();
        if let Some(Some(marker)) = marker {
            for word in &mut words {
                *word = fill(word, marker, &item);
            }
        }
        // A later `-n` or `-L` turns replacing off again.
        if !words.is_empty()
            && (marker.is_none() || scan.has(&["n", "max-args", "l", "L", "max-lines"]))
        {
            words.push(Value { many: true, ..item });
        }
        run_external(call, &words);
    }
    call.outcome.output = None;
    call.outcome.answer = None;
    call.outcome.cannot_fail = false;
    call.command.file_command = false;
}

fn fill<'v>(word: &Value<'v>, marker: &str, item: &Value<'static>) -> Value<'v> {
    match word.literal() {
        Some(text) if text == marker => Value { many: false, ..item.clone() }.at(word),
        Some(text) => text.find(marker).map_or_else(
            || word.clone(),
            |at| Value::new(Shape::Open, text[..at].to_owned()).at(word),
        ),
        // The marker may be anywhere in a word whose text is not known.
        None => Value { many: word.many, wild: word.wild, ..Value::unknown() }.at(word),
    }
}
