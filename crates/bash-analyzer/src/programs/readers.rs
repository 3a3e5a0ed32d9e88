//! Programs that a table describes, and the little that some need besides.

use super::flags::{Flag, Scan, scan};
use super::{Call, Operands, Program};
use crate::value::{Output, Shape, Value};
use crate::{Action, Extent};

pub(super) fn read(call: &mut Call<'_>, program: &Program, args: &[Value<'_>]) {
    let scan = scan(call, program, args);
    match (program.name, program.operands) {
        ("ls", _) => {
            let extent = if scan.has(&["R", "recursive"]) { Extent::Tree } else { Extent::File };
            read_or_here(call, extent, &scan, 0);
        }
        ("diff", _) => {
            read_all(call, Extent::Tree, &scan.operands);
            scan.values(&["from-file", "to-file"])
                .for_each(|path| read_all(call, Extent::Tree, &[path]));
        }
        (_, Operands::None) => scan.operands.iter().for_each(|operand| {
            call.unproven(operand.span, "is an operand, with which the program does more than read")
        }),
        (_, Operands::Text) => {}
        (_, Operands::Files) => read_all(call, Extent::File, &scan.operands),
        (_, Operands::Trees) => read_or_here(call, Extent::Tree, &scan, 0),
        (_, Operands::InputThenOutput) => input_then_output(call, &scan),
    }
    if program.harmless && program.operands == Operands::Files && program.name != "diff" {
        read_values_as_bsd_does(call, program.name, &scan);
    }
    check_quirks(call, program.name, &scan);
    if call.is_output_used {
        call.outcome.output = output(call, program.name, &scan);
        call.outcome.cuts_line_numbers |= program.name == "cut" && call.outcome.output.is_some();
    }
}

pub(super) fn read_all(call: &mut Call<'_>, extent: Extent, paths: &[&Value<'_>]) {
    paths
        .iter()
        .filter(|path| !path.is("-"))
        .for_each(|path| call.touch(Action::Read, extent, path));
}

/// Reads the operands after the `patterns` (none or one), and the current directory if there may
/// be none.
pub(super) fn read_or_here(call: &mut Call<'_>, extent: Extent, scan: &Scan<'_>, patterns: usize) {
    read_all(call, extent, after_patterns(scan, patterns));
    if scan.may_end_after(patterns) {
        call.read_here(extent);
    }
}

/// The operands that may be paths. A pattern that may be several words, or a flag, spills into
/// them. So does one after `-$n`, since a lone dash would be the pattern.
pub(super) fn after_patterns<'s, 'v>(scan: &'s Scan<'v>, patterns: usize) -> &'s [&'v Value<'v>] {
    let may_be_dash = || scan.flags.iter().any(|flag| flag.word.text == "-\0");
    match &*scan.operands {
        [first, paths @ ..] if patterns > 0 && !first.many && !first.wild && !may_be_dash() => {
            paths
        }
        all => all,
    }
}

/// To the BSD programs, flags end at the first operand, and a few take no value: `head a -n b`
/// reads `b`.
fn read_values_as_bsd_does(call: &mut Call<'_>, name: &str, scan: &Scan<'_>) {
    for flag in scan.flags.iter().filter(|flag| flag.is_separate) {
        let is_operand = flag.follows_operand
            || matches!((name, flag.name), ("ls", "I" | "T" | "w") | ("fmt", "p"));
        if let Some(value) = flag.value.as_ref().filter(|value| is_operand && !value.is_numeric()) {
            read_all(call, Extent::File, &[value]);
        }
    }
}

fn input_then_output(call: &mut Call<'_>, scan: &Scan<'_>) {
    let [input, outputs @ ..] = &*scan.operands else { return };
    read_all(call, Extent::File, &[input]);
    let spilled = Some(input).filter(|input| input.many || input.wild);
    outputs
        .iter()
        .chain(spilled)
        .filter(|output| !output.is("-"))
        .for_each(|output| call.output_file(output));
    if let Some(flag) = scan.flags.iter().find(|flag| flag.follows_operand) {
        call.unproven(
            flag.word.span,
            "follows the operand, so some versions take it for the file to write",
        );
    }
}

fn check_quirks(call: &mut Call<'_>, name: &str, scan: &Scan<'_>) {
    match name {
        "diff" | "cmp" if !scan.has_unlisted_flag => call.outcome.answer = Some("Files differ"),
        "date" => {
            for operand in scan.operands.iter().filter(|operand| !operand.prefix().starts_with('+'))
            {
                call.unproven(operand.span, "would set the clock");
            }
        }
        // Each of tree's flags takes its value from the next word, wherever it stands in a cluster.
        "tree" => {
            let is_attached = |flag: &&Flag<'_>| {
                flag.name.len() == 1 && flag.value.is_some() && !flag.is_separate
            };
            if let Some(flag) = scan.flags.iter().find(is_attached) {
                call.unproven(flag.word.span, "holds more flags after one that takes a value");
            }
        }
        "lsof" | "netstat" => {
            let is_quiet = scan.has(&["n"]) || name == "lsof" && scan.has(&["t"]);
            let names_host =
                |word: &Value<'_>| word.literal().is_none_or(|text| text.contains('@'));
            if !is_quiet || scan.operands.iter().copied().chain(scan.values(&["i"])).any(names_host)
            {
                call.unproven(call.command.span, "may look up host names; give it -n");
            }
        }
        // `@list` stands for the arguments in that file, even as a flag's value.
        "strings" => {
            let values = scan.flags.iter().filter_map(|flag| flag.value.as_ref());
            for list in values
                .chain(scan.operands.iter().copied())
                .filter(|word| word.text.starts_with('@'))
            {
                call.touch(Action::Read, Extent::File, &Value::unknown().at(list));
            }
        }
        // With a slash, an encoding is a file, unless that starts a suffix such as `//IGNORE`.
        "iconv" => {
            for encoding in scan.values(&["f", "t", "from-code", "to-code"]) {
                let is_name = encoding.literal().is_some_and(|text| {
                    !text.trim_end_matches("//IGNORE").trim_end_matches("//TRANSLIT").contains('/')
                });
                if !is_name {
                    call.touch(Action::Read, Extent::File, encoding);
                }
            }
        }
        _ if name.ends_with("sum") && scan.has(&["c", "check"]) => {
            call.touch(
                Action::Read,
                Extent::File,
                &Value { span: call.command.span, ..Value::unknown() },
            );
        }
        _ => {}
    }
}

fn output(call: &Call<'_>, name: &str, scan: &Scan<'_>) -> Option<Output> {
    let is_filter = scan.operands.is_empty();
    let passed_on = || {
        call.input
            .filter(|input| {
                is_filter
                    && !input.is_nul_separated
                    && input.items.iter().all(|item| item.shape != Shape::Exact)
            })
            .cloned()
    };
    let numbers = || Output::lines_of(Value { many: true, ..Value::number() });
    match name {
        "sort" if scan.has_only(&["r", "u", "n", "V", "f"]) => passed_on(),
        "head" | "tail" if scan.has_only(&["n", "#", "lines"]) => passed_on(),
        "uniq" | "cat" | "tac" if scan.has_only(&[]) => passed_on(),
        "tr" if scan.has_only(&["d"]) && scan.has(&["d"]) => call
            .input
            .filter(|input| input.items.iter().all(|item| item.shape == Shape::Numbered))
            .cloned(),
        "wc" if is_filter && scan.has_only(&["l", "c", "w", "m"]) => Some(numbers()),
        "cut"
            if is_filter
                && scan.has_only(&["d", "f"])
                && scan.values(&["d", "f"]).map(Value::literal).eq([Some(":"), Some("1")]) =>
        {
            call.input.filter(|input| input.items == [numbered_line()]).map(|_| numbers())
        }
        "nproc" if scan.has_only(&[]) => Some(numbers()),
        "seq" if scan.has_only(&[]) && scan.operands.iter().all(|operand| operand.is_numeric()) => {
            Some(numbers())
        }
        "date"
            if scan.has_only(&["u"]) && matches!(&*scan.operands, [format] if format.is("+%s")) =>
        {
            Some(numbers())
        }
        "ls" if is_filter && scan.has_only(&["1", "t", "r", "A", "S"]) => {
            Some(Output::lines_of(Value { wild: true, ..Value::exact(".").tree() }))
        }
        "which"
            if scan.has_only(&["a"])
                && scan.operands.iter().all(|operand| is_plain_name(operand)) =>
        {
            Some(Output::lines_of(Value::token()))
        }
        _ => None,
    }
}

/// A line of `grep -n`: a number, a colon, and then anything.
pub(super) fn numbered_line() -> Value<'static> {
    Value { wild: true, ..Value::new(Shape::Open, "\0:") }
}

/// Whether a word is safe to have echoed back into a command line.
pub(super) fn is_plain_name(word: &Value<'_>) -> bool {
    word.literal().is_some_and(|text| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !word.leaves_directory()
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/~^@".contains(c))
    })
}
