//! What programs do with their arguments.

mod archives;
mod awk;
mod builtins;
mod call;
mod coreutils;
mod destructive;
mod files;
mod find;
mod flags;
mod git;
mod git_paths;
mod git_tables;
mod jq;
mod others;
mod prefix;
mod readers;
mod search;
mod sed;
pub(crate) mod shells;
mod system;
mod table;
mod wrappers;
mod xargs;

pub(crate) use call::{CHANGES_WHAT_RUNS, Call, PIPE, Script, ScriptKind};
pub(crate) use destructive::warn_about_sql;
pub use table::{Operands, Program};

use crate::value::Value;
use crate::{Analyzer, ConcernKind, FindingKind};

pub(crate) const CONDITION_IS_FALSE: &str = "Condition is false";

/// How many programs one simple command may start through wrappers.
const MOST_PROGRAMS: usize = 24;

/// Judges a program's arguments. The first is the program, and its name is given without a
/// directory.
type Handler = fn(&mut Call<'_>, &str, &[Value<'_>]);

/// Judges a simple command.
pub(crate) fn run(call: &mut Call<'_>, args: &[Value<'_>], has_assignments: bool) {
    if has_assignments {
        call.add_form(args);
    }
    judge(call, args);
    let is_only_writing = |kind| matches!(kind, ConcernKind::Writes | ConcernKind::FlagGlob);
    call.command.file_command &= call.may_unwrap
        && call.command.concerns.iter().all(|concern| is_only_writing(concern.kind));
    if call.command.program_is_read_only()
        || call.command.is_opaque()
        || call.command.needs_exact_rule
    {
        call.command.suggested_prefix = None;
    }
}

/// Judges a command that a wrapper runs in the same shell.
fn run_inner(call: &mut Call<'_>, args: &[Value<'_>]) {
    if call.programs < MOST_PROGRAMS {
        call.add_form(args);
    }
    judge(call, args);
}

/// Judges a command that another program runs, so that it cannot change the shell.
fn run_external(call: &mut Call<'_>, args: &[Value<'_>]) {
    call.in_child(|call| run_inner(call, args));
}

fn judge(call: &mut Call<'_>, args: &[Value<'_>]) {
    let Some(program) = args.first() else { return };
    call.programs += 1;
    if call.programs > MOST_PROGRAMS {
        return call.concern(
            ConcernKind::Opaque,
            program.span,
            "is one program too many for one command",
        );
    }
    call.add_plain_form(args);
    let Some(path) = program.literal().filter(|path| *path == "[" || !path.contains('[')) else {
        return unknown_program(call, args);
    };
    if call.is_in_child || !is_builtin(path) {
        call.command.programs.push(path.to_owned());
    }
    let Some((directory, name)) = path.rsplit_once('/') else {
        return judge_named(call, path, args);
    };
    call.add_deny_form(&[name], &args[1..]);
    if matches!(directory, "/bin" | "/usr/bin") {
        call.in_child(|call| judge_named(call, name, args));
    } else {
        namesake(call, name, args);
    }
}

fn is_builtin(name: &str) -> bool {
    builtins::handler(name).is_some() || matches!(name, "builtin" | "command" | "exec" | "kill")
}

/// A program outside the system's directories. It could be anything, but may well do what the
/// program of that name does.
fn namesake(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    call.concern(
        ConcernKind::RunsCode,
        args[0].span,
        "is a program given by its path, which could be anything",
    );
    prefix::suggest(call, name, args);
    call.may_unwrap = false;
    call.in_child(|call| judge_named(call, name, args));
    call.outcome = call::Outcome::default();
}

fn unknown_program(call: &mut Call<'_>, args: &[Value<'_>]) {
    let program = &args[0];
    // `~/bin/tool` is as plain as any other path.
    if program.shape == crate::value::Shape::Exact && !program.wild && !program.text.contains('[') {
        let name = program.text.rsplit('/').next().unwrap_or_default();
        call.add_deny_form(&[name], &args[1..]);
        return namesake(call, name, args);
    }
    call.concern(
        ConcernKind::Opaque,
        program.span,
        "names the program, and its value is not known",
    );
    call.state.forget_variables();
    call.outcome.may_exit_early = true;
}

fn judge_named(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    destructive::warn(call, name, args);
    if let Some((program, words)) = added_table(call.analyzer, name, args) {
        readers::read(call, program, &args[words..]);
    } else if let Some(handler) = handler(name) {
        handler(call, name, args);
    } else if let Some(program) = reader(name) {
        readers::read(call, program, &args[1..]);
    } else if name.starts_with('-') {
        call.find(
            FindingKind::IncompleteCommand,
            args[0].span,
            "is a flag with no command before it",
            true,
        );
        call.concern(ConcernKind::Opaque, args[0].span, "is a flag with no command before it");
    } else {
        others::judge(call, name, args);
    }
    if !call.command.concerns.is_empty() {
        prefix::suggest(call, name, args);
    }
}

/// The host's table for this command, and how many words its name takes.
fn added_table<'a>(
    analyzer: &'a Analyzer,
    name: &str,
    args: &[Value<'_>],
) -> Option<(&'a Program, usize)> {
    analyzer.programs.iter().rev().find_map(|program| {
        let mut words = program.name.split(' ');
        let matches = words.next() == Some(name)
            && words.zip(1..).all(|(word, index)| args.get(index).is_some_and(|arg| arg.is(word)));
        matches.then(|| (program, program.name.split(' ').count()))
    })
}

fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "grep" | "egrep" | "fgrep" | "zgrep" | "rg" => search::grep,
        "fd" | "fdfind" => search::fd,
        "git" => git::judge,
        "sed" | "gsed" => sed::judge,
        "awk" | "gawk" | "mawk" | "nawk" => awk::judge,
        "find" => find::judge,
        "xargs" => xargs::judge,
        "jq" => jq::judge,
        "tar" | "unzip" | "gzip" | "gunzip" | "bzip2" | "xz" | "zstd" => archives::judge,
        "bash" | "sh" | "dash" | "zsh" | "ksh" => shells::judge,
        _ => {
            return builtins::handler(name)
                .or_else(|| wrappers::handler(name))
                .or_else(|| files::handler(name));
        }
    })
}

fn reader(name: &str) -> Option<&'static Program> {
    coreutils::TABLES.iter().chain(system::TABLES).find(|program| program.name == name)
}

/// Whether a command with this name could be judged by what the name usually stands for.
pub(crate) fn is_known(analyzer: &Analyzer, name: &str) -> bool {
    handler(name).is_some()
        || reader(name).is_some()
        || others::has_version_query(name)
        || analyzer.programs.iter().any(|program| program.name.split(' ').next() == Some(name))
}

/// Every built-in table.
pub(crate) fn tables<'a>() -> impl Iterator<Item = &'a Program> {
    let single =
        [&sed::SED, &awk::AWK, &jq::JQ, &xargs::XARGS, &search::GREP, &search::RG, &search::FD];
    let groups = [
        coreutils::TABLES,
        system::TABLES,
        git_tables::TABLES,
        archives::TABLES,
        files::TABLES,
        wrappers::TABLES,
    ];
    groups.into_iter().flatten().chain(single)
}
