//! Programs that run the command that follows them.

use super::Operands::Text;
use super::flags::{Scan, scan};
use super::table::gnu;
use super::{Call, Handler, Program, run_external, run_inner, shells};
use crate::value::{Output, Shape, Value};
use crate::{Action, ConcernKind, Extent, Location};

const fn wrapper(name: &'static str, short: &'static str, long: &'static str) -> Program {
    gnu(name, Text, short, long).ordered()
}

pub(super) const TABLES: &[Program] = &[
    wrapper("timeout", "fk=ps=v", "foreground kill-after= preserve-status signal= verbose")
        .examples(&["timeout -s TERM 2 ls"], &["timeout 2 rm a", "timeout $t ls"]),
    wrapper("nice", "#n=", "adjustment=").examples(&["nice -n 5 ls"], &[]),
    wrapper("stdbuf", "e=i=o=", "error= input= output=").examples(&["stdbuf -oL ls"], &[]),
    wrapper("time", "af=lo>pqv", "append format= output> portability quiet verbose")
        .examples(&["/usr/bin/time -v ls"], &["/usr/bin/time -o out ls"]),
    wrapper("nohup", "", "").examples(&[], &["nohup ls"]),
    wrapper("command", "pvV", "").examples(&["command -v rm", "command ls"], &["command rm a"]),
    wrapper("builtin", "", ""),
    wrapper("noglob", "", ""),
    wrapper("exec", "cl", "").examples(&[], &["exec 2>/dev/null"]),
    wrapper("env", "0C=iu=", "chdir= ignore-environment null split-string! unset=").examples(
        &["env", "env -i LC_ALL=C sort a"],
        &["env PATH=. ls", "env -S 'rm a'", "env -i bash -c ls"],
    ),
    wrapper(
        "sudo",
        "AbC=D=EHg=iknPp=sSu=",
        "chdir= group= login non-interactive preserve-env? set-home shell stdin user=",
    )
    .examples(&[], &["sudo ls"]),
    wrapper("doas", "nu=", ""),
    wrapper("busybox", "", ""),
    wrapper("strace", "cCe=fo>p=qs=tTvy", ""),
    wrapper("taskset", "ac", "all-tasks cpu-list"),
    wrapper("setsid", "cfw", "ctty fork wait"),
    wrapper("ionice", "c=n=t", "class= classdata= ignore"),
    wrapper(
        "flock",
        "eE=Fnosuw=x",
        "close exclusive no-fork nonblock shared timeout= unlock verbose wait=",
    ),
    wrapper(
        "watch",
        "bcd?egn=ptwx",
        "beep chgexit color differences? errexit exec interval= no-title no-wrap precise",
    ),
];

pub(super) fn handler(name: &str) -> Option<Handler> {
    TABLES.iter().any(|program| program.name == name).then_some(judge)
}

fn judge(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let Some(program) = TABLES.iter().find(|program| program.name == name) else { return };
    let scan = scan(call, program, &args[1..]);
    let span = args[0].span;
    let own = usize::from(matches!(name, "timeout" | "flock" | "taskset"));
    let (operands, inner) = args[1 + scan.rest..].split_at(own.min(scan.operands.len()));
    if name == "command" && scan.has(&["v", "V"]) && !scan.has_unlisted_flag {
        if scan.has_only(&["v"]) && inner.iter().all(super::readers::is_plain_name) {
            call.prints(|| Output::lines_of(Value::token()));
        }
        return;
    }
    call.command.needs_exact_rule |= matches!(name, "watch" | "setsid" | "ionice" | "flock");
    call.may_unwrap &= matches!(
        name,
        "timeout" | "time" | "nice" | "nohup" | "stdbuf" | "command" | "builtin" | "noglob"
    );
    if scan.is_unsure || operands.iter().any(|operand| operand.many || operand.wild) {
        call.concern(ConcernKind::Opaque, span, "has arguments that hide which command it runs");
        call.may_unwrap = false;
    }
    match name {
        "timeout" | "time" | "nice" | "stdbuf" => run_external(call, inner),
        // These only print, so an `exit` or an assignment after them does not happen.
        "command" | "builtin" if scan.has(&["help", "version"]) => run_external(call, inner),
        "command" | "builtin" => run_inner(call, inner),
        "env" => call.in_child(|call| env(call, &scan, inner)),
        "exec" => {
            call.concern(ConcernKind::ChangesShell, span, "replaces the shell or its streams");
            call.outcome.may_exit_early = true;
            run_external(call, inner);
        }
        "sudo" | "doas" => {
            call.concern(ConcernKind::RunsCode, span, "runs a command as another user");
            call.in_child(|call| sudo(call, &scan, inner));
            call.outcome.answer = None;
        }
        _ => {
            call.unproven(span, "is a wrapper that does more than run its command");
            operands
                .iter()
                .filter(|_| name == "flock")
                .for_each(|lock| call.touch(Action::Write, Extent::File, lock));
            match inner {
                [flag, script @ ..]
                    if name == "flock" && (flag.is("-c") || flag.is("--command")) =>
                {
                    shells::run_words(call, script)
                }
                _ if name == "watch"
                    && !scan.has(&["x", "exec"])
                    && !inner.iter().all(is_inert) =>
                {
                    shells::run_words(call, inner)
                }
                _ => run_external(call, inner),
            }
            call.outcome.answer = None;
            call.outcome.output = None;
        }
    }
    if !matches!(name, "command" | "builtin") {
        call.outcome.cannot_fail = false;
    }
    if matches!(name, "timeout" | "time") || scan.has(&["help", "version"]) {
        // The output may be cut short, or be the wrapper's own.
        call.outcome.output = None;
    }
}

/// Whether a shell would take the word as it is.
fn is_inert(word: &Value<'_>) -> bool {
    word.literal().is_some_and(|text| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./,:+".contains(c))
    })
}

/// Exports the leading `NAME=value` words, and gives the rest.
fn environment<'s, 'v>(call: &mut Call<'_>, mut words: &'s [Value<'v>]) -> &'s [Value<'v>] {
    while let [word, rest @ ..] = words {
        let Some((name, text)) = word.prefix().split_once('=').filter(|_| !word.wild && !word.many)
        else {
            break;
        };
        let value = if word.shape == Shape::Exact { Value::exact(text) } else { Value::unknown() };
        call.export(name, &value.at(word));
        words = rest;
    }
    words
}

fn change_directory(call: &mut Call<'_>, directory: Option<&Value<'_>>) {
    if let Some(directory) = directory {
        let places = super::builtins::directories(call, directory);
        call.state.move_to(places);
        call.outcome.changes_directory = true;
    }
}

fn env(call: &mut Call<'_>, scan: &Scan<'_>, words: &[Value<'_>]) {
    change_directory(call, scan.values(&["C", "chdir"]).last());
    let clears = words.first().is_some_and(|word| word.is("-"));
    let inner = environment(call, &words[usize::from(clears)..]);
    let scripts = call.scripts.len();
    run_external(call, inner);
    // Without PATH, a shell may look for programs in the current directory.
    if call.scripts.len() > scripts
        && (clears || scan.has(&["i", "ignore-environment", "u", "unset"]))
    {
        call.unproven(call.command.span, "starts a shell without its environment");
    }
}

fn sudo(call: &mut Call<'_>, scan: &Scan<'_>, words: &[Value<'_>]) {
    change_directory(call, scan.values(&["D", "chdir"]).last());
    if scan.has(&["i", "login"]) {
        call.state.move_to(vec![Location::UNKNOWN]);
    }
    let inner = environment(call, words);
    if inner.is_empty() && scan.has(&["i", "login", "s", "shell"]) {
        call.concern(
            ConcernKind::Opaque,
            call.command.span,
            "starts a shell that takes its commands from its input",
        );
    }
    run_external(call, inner);
}
