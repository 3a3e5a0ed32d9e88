//! The shell's own commands.

use super::call::places;
use super::flags::scan;
use super::{CONDITION_IS_FALSE, Call, Handler, Operands, Program, Script, ScriptKind, shells};
use crate::syntax::is_name;
use crate::value::{Base, Output, Shape, Value};
use crate::{Action, ConcernKind, Extent, FindingKind, Location};

const READ: Program = Program::new("read", Operands::Text).short_flags("a=d=n=N=p=rst=").ordered();
const SUBSCRIPT: &str = "could be a name with a subscript, which can run a command";

pub(super) fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "echo" | "true" | ":" => |call, _, _| call.outcome.cannot_fail = true,
        "false" | "type" => |_, _, _| {},
        "cd" | "pushd" | "popd" => cd,
        "pwd" => pwd,
        "jobs" => jobs,
        "test" | "[" | "printf" | "read" | "export" | "local" | "unset" | "set" | "exit"
        | "return" | "break" | "continue" | "shift" | "wait" => same_in_zsh,
        "eval" | "trap" => eval,
        "source" | "." | "declare" | "typeset" | "readonly" | "let" | "mapfile" | "readarray"
        | "getopts" | "alias" | "unalias" | "shopt" | "enable" | "hash" | "bind" | "complete"
        | "compgen" | "fc" | "history" | "umask" | "ulimit" => change_shell,
        "zmodload" | "emulate" | "sysopen" | "sysread" | "syswrite" | "sysseek" | "zpty"
        | "ztcp" | "zsocket" | "zftp" | "zselect" | "zsystem" | "zcompile" | "autoload"
        | "zf_rm" | "zf_mv" | "zf_ln" | "zf_chmod" | "zf_chown" | "zf_chgrp" | "zf_mkdir"
        | "zf_rmdir" | "zf_sync" => |call, _, args| {
            let message =
                "is a zsh builtin that loads modules or reaches files and sockets directly";
            call.find(FindingKind::ZshBuiltin, args[0].span, message, true);
            call.concern(ConcernKind::Opaque, args[0].span, message);
        },
        _ => return None,
    })
}

/// Builtins whose arguments zsh evaluates in more ways than bash does.
fn same_in_zsh(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let span = args[0].span;
    let operands = &args[1..];
    if call.is_zsh && !operands.is_empty() {
        call.unproven(span, "is a builtin that zsh treats differently");
    }
    match name {
        "test" | "[" => test(call, operands),
        "printf" => printf(call, operands),
        "read" => read(call, operands),
        "export" | "local" | "unset" => operands.iter().for_each(|word| declare(call, name, word)),
        "set" => set(call, operands),
        _ => {
            if operands.len() > 1
                || operands.iter().any(|operand| !operand.is_numeric() || operand.many)
            {
                call.unproven(span, "has arguments that are not known to be one number");
            }
            call.outcome.leaves_loop = matches!(name, "break" | "continue");
            call.outcome.may_exit_early |= matches!(name, "exit" | "return");
            // With anything but a plain number, `exit` may not exit.
            call.state.has_exited |= name == "exit"
                && matches!(operands, [] | [Value { shape: Shape::Exact, .. }])
                && call.command.concerns.is_empty();
        }
    }
}

/// Where a directory operand may lead, if the kernel resolves it.
pub(super) fn directories(call: &Call<'_>, directory: &Value<'_>) -> Vec<Location> {
    let mut found = Vec::new();
    if directory.shape == Shape::Exact && !directory.many {
        places(call.state, directory.base, &directory.text, |place| found.push(place));
    } else {
        found.push(Location::UNKNOWN);
    }
    found
}

fn cd(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let flags = args
        .iter()
        .skip(1)
        .take_while(|arg| matches!(arg.literal(), Some("-L" | "-P" | "--")))
        .count();
    let home = Value { base: Base::Home, ..Value::exact("") }.at(&args[0]);
    let unknown = Value::unknown().at(&args[0]);
    let target = match &args[1 + flags..] {
        [] if name == "cd" && call.state.is_untouched("HOME") => &home,
        [target] if name != "popd" && !target.prefix().starts_with(['-', '+']) => target,
        _ => &unknown,
    };
    // A relative name is looked up in CDPATH first.
    let target = if call.state.get("CDPATH").is_some() { &unknown } else { target };
    call.touch(Action::Read, Extent::File, target);
    let mut found = directories(call, target);
    // `cd` drops `name/..` from the text first, and asks the kernel only if that fails.
    let logical: Vec<_> =
        found.iter().filter(|place| place.path.contains("..")).map(without_detours).collect();
    found.extend(logical);
    call.outcome.on_failure = Some(call.state.clone());
    call.state.move_to(found);
    if args[1..=flags].iter().any(|flag| flag.is("-P"))
        || target.text.contains("..") && target.base == Base::Start
    {
        call.state.set("PWD", &Value::new(Shape::Open, "/"));
    }
    call.outcome.changes_directory = true;
}

fn without_detours(place: &Location) -> Location {
    let mut names = Vec::new();
    for name in place.path.split('/') {
        if name == ".." && names.last().is_some_and(|last| *last != "..") {
            names.pop();
        } else {
            names.push(name);
        }
    }
    Location { anchor: place.anchor, path: names.join("/") }
}

fn pwd(call: &mut Call<'_>, _: &str, _: &[Value<'_>]) {
    // With a wrapper or a redirect it might fail, and print nothing.
    if call.command.span.range().len() == "pwd".len()
        && call.command.text == "pwd"
        && call.is_output_used
        && call.state.is_untouched("PWD")
    {
        call.outcome.output = Some(Output::lines_of(call.state.working_directory()));
    }
}

/// It only lists, except that `jobs -x` runs the rest of its words as a command.
fn jobs(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let only_lists = |word: &Value<'_>| match word.literal() {
        Some(text) if text.starts_with('-') => text[1..].chars().all(|c| "lnprs".contains(c)),
        _ => !word.may_be_flag(),
    };
    let Some(at) = args.iter().skip(1).position(|word| !only_lists(word)) else { return };
    let flag = &args[1 + at];
    // Bash replaces job names in the command, so its text is not certain even after a plain `-x`.
    call.concern(ConcernKind::Opaque, flag.span, "could make jobs run a command");
    call.may_unwrap = false;
    super::run_inner(call, &args[2 + at..]);
    call.state.forget_variables();
    call.outcome.may_exit_early = true;
}

/// `test -v 'a[$(cmd)]'` runs the command, so no word may be `-v` before such a name.
fn test(call: &mut Call<'_>, words: &[Value<'_>]) {
    let may_be = |word: &Value<'_>, flag| {
        word.literal()
            .map_or_else(|| word.may_be_flag() && word.may_start_with(flag), |text| text == flag)
    };
    let may_be_subscripted = |word: &Value<'_>| {
        !word.is_numeric() && word.literal().is_none_or(|text| text.contains('['))
    };
    for (index, word) in words.iter().enumerate() {
        let is_followed = word.many
            || words[index + 1..]
                .iter()
                .find(|next| !(next.many && next.is_numeric()))
                .is_some_and(may_be_subscripted);
        if word.wild && word.many || (may_be(word, "-v") || may_be(word, "-R")) && is_followed {
            return call.concern(ConcernKind::Unproven, word.span, SUBSCRIPT);
        }
        let letter =
            word.literal().and_then(|text| text.strip_prefix('-')).filter(|rest| rest.len() == 1);
        let is_file_test = letter.is_some_and(|letter| "bcdefghkprsuwxGLNOS".contains(letter));
        if let Some(path) = words.get(index + 1).filter(|path| is_file_test && !path.is("]")) {
            call.touch(Action::Read, Extent::File, path);
        }
        if index > 0 && matches!(word.literal(), Some("-nt" | "-ot" | "-ef")) {
            for path in [words.get(index - 1), words.get(index + 1)].into_iter().flatten() {
                call.touch(Action::Read, Extent::File, path);
            }
        }
        // Too many of these in a row would make the search above slow.
        if index > 256 {
            return call.unproven(word.span, "is one word too many");
        }
    }
    call.outcome.answer = Some(CONDITION_IS_FALSE);
}

/// `printf -v` and `%n` both assign to a variable.
fn printf(call: &mut Call<'_>, words: &[Value<'_>]) {
    let has_dashes = words.first().is_some_and(|first| first.is("--"));
    let Some(format) = words.get(usize::from(has_dashes)) else { return };
    let assigns = |text: &str| {
        text.split('%').skip(1).any(|after| {
            after.trim_start_matches(|c| "#'-+ 0123456789.*hjlLtz".contains(c)).starts_with('n')
        })
    };
    let is_flag = |text: &str| !has_dashes && text.starts_with("-v");
    if format.literal().is_none_or(|text| is_flag(text) || assigns(text)) {
        call.unproven(
            format.span,
            "could make printf assign to a variable, whose subscript can run a command",
        );
        call.state.forget_variables();
    }
}

fn read(call: &mut Call<'_>, words: &[Value<'_>]) {
    let scan = scan(call, &READ, words);
    let takes_nul = scan.values(&["d"]).map(|delimiter| delimiter.is("")).eq([true]);
    let item = match (call.input, &*scan.operands) {
        (Some(Output { items, is_nul_separated }), [_])
            if items.len() == 1
                && scan.has_only(&["r", "d"])
                && *is_nul_separated == takes_nul
                && takes_nul == scan.has(&["d"])
                && items[0].shape == Shape::Under =>
        {
            Value { wild: true, ..items[0].clone() }
        }
        _ => Value::unknown(),
    };
    call.state.set("REPLY", &Value::unknown());
    for word in scan.operands.iter().copied().chain(scan.values(&["a"])) {
        match word.literal().filter(|name| is_name(name)) {
            // Whatever `_` holds is never relied on.
            Some("_") => {}
            Some(name) => call.set_variable(name, &item.clone().at(word)),
            None => unknown_name(call, word),
        }
    }
    if scan.is_unsure {
        call.state.forget_variables();
    }
}

fn unknown_name(call: &mut Call<'_>, word: &Value<'_>) {
    let is_flag = word.literal().is_some_and(|text| text.starts_with(['-', '+']));
    let (kind, message) = if is_flag {
        (ConcernKind::ChangesShell, "changes how variables behave")
    } else {
        (ConcernKind::Opaque, SUBSCRIPT)
    };
    call.concern(kind, word.span, message);
    call.state.forget_variables();
    call.state.forget_functions();
}

fn declare(call: &mut Call<'_>, builtin: &str, word: &Value<'_>) {
    let assignment = word.prefix().split_once('=').filter(|_| !word.many && !word.wild);
    let Some(name) =
        assignment.map(|(name, _)| name).or(word.literal()).filter(|name| is_name(name))
    else {
        return unknown_name(call, word);
    };
    let value = match assignment {
        Some((_, text)) if word.shape == Shape::Exact && builtin == "export" => Value::exact(text),
        _ => Value::unknown(),
    };
    let value = value.at(word);
    match builtin {
        "export" => {
            call.export(name, &value);
            call.state.set(name, &value);
        }
        // If the name is an array, `local` expands a value such as `($(cmd))` once more.
        "local"
            if assignment.is_some_and(|(_, text)| {
                text.starts_with('(') || text.is_empty() && word.shape != Shape::Exact
            }) =>
        {
            call.unproven(word.span, "could be expanded twice");
            call.set_variable(name, &value);
        }
        "unset" if call.in_function => call.unproven(word.span, "may remove a function"),
        _ => call.set_variable(name, &value),
    }
    if builtin == "unset" {
        call.state.forget_functions();
    }
}

pub(super) fn is_safe_option(word: &Value<'_>) -> bool {
    matches!(word.literal(), Some("pipefail" | "errexit" | "nounset" | "xtrace" | "verbose"))
}

fn set(call: &mut Call<'_>, mut words: &[Value<'_>]) {
    call.outcome.may_exit_early = true;
    while let [word, rest @ ..] = words {
        let letters = word.literal().and_then(|text| text.strip_prefix(['-', '+'])).unwrap_or("?");
        words = match (letters.trim_start_matches(['e', 'u', 'v', 'x', 'E']), rest) {
            ("-", _) if word.is("--") => return,
            ("", _) | ("o", []) => rest,
            ("o", [option, rest @ ..]) if is_safe_option(option) => rest,
            _ => {
                call.state.forget_variables();
                return call.concern(
                    ConcernKind::ChangesShell,
                    word.span,
                    "is a shell option that can change what runs",
                );
            }
        };
    }
}

fn eval(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let words = &args[1 + usize::from(args.get(1).is_some_and(|word| word.is("--")))..];
    let (words, kind) = if name == "trap" {
        (words.get(..1).unwrap_or_default(), ScriptKind::Later)
    } else {
        (words, ScriptKind::Eval)
    };
    call.concern(ConcernKind::ChangesShell, args[0].span, "runs its argument as shell code");
    call.outcome.may_exit_early = true;
    let Some(script) = shells::joined(words).filter(|script| !script.text.starts_with('-')) else {
        return;
    };
    if script.literal().is_some() {
        call.scripts.push(Script { text: script.text.into_owned(), span: script.span, kind });
    } else {
        call.concern(ConcernKind::Opaque, script.span, "is shell code, and its text is not known");
        call.state.move_to(vec![Location::UNKNOWN]);
        call.state.forget_variables();
    }
    if name == "trap" {
        call.state.forget_variables();
    }
}

fn change_shell(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let is_plain =
        |arg: &Value<'_>| arg.literal().is_some_and(|text| !text.contains(['[', '(', '`']));
    let (kind, message) = match (name, args.get(1)) {
        ("alias" | "umask" | "ulimit", None) => return,
        ("ulimit", Some(flag))
            if args.len() == 2
                && matches!(flag.literal(), Some("-a" | "-c" | "-n" | "-s" | "-u" | "-v")) =>
        {
            return;
        }
        ("source" | ".", Some(file))
            if file.may_be_under("/dev/") || file.may_be_under("/proc/") =>
        {
            (ConcernKind::Opaque, "runs shell code whose text is not known")
        }
        ("source" | ".", file) => {
            if let Some(file) = file {
                call.touch(Action::Read, Extent::File, file);
            }
            call.state.has_moved = true;
            (ConcernKind::RunsCode, "runs a script, which could do anything")
        }
        ("alias" | "enable" | "hash" | "bind" | "complete" | "compgen" | "fc" | "let", _) => {
            (ConcernKind::Opaque, "can run a command that the text does not show")
        }
        _ if !args.iter().all(is_plain)
            || args.iter().any(|arg| {
                arg.may_be_flag() && arg.text.contains(['C', 'i', 'n']) && name != "ulimit"
            }) =>
        {
            (ConcernKind::Opaque, "can run a command that the text does not show")
        }
        _ => (ConcernKind::ChangesShell, "changes the shell's state"),
    };
    call.concern(kind, args[0].span, message);
    call.state.forget_variables();
    call.state.forget_functions();
    call.outcome.may_exit_early = true;
}
