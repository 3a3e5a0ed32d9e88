//! git: its global options, and the forms of its subcommands that only read.

use super::flags::{COULD_BE_FLAG, Scan, scan};
use super::git_paths::read_paths;
use super::git_tables::TABLES;
use super::readers::is_plain_name;
use super::{Call, builtins, destructive};
use crate::value::{Output, Value};
use crate::{Action, ConcernKind, Extent, Location};

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    call.in_child(|call| {
        let rest = global_options(call, &args[1..]);
        call.command.git_directories.extend_from_slice(call.state.directories());
        let [word, words @ ..] = rest else { return };
        if rest.len() + 1 < args.len() {
            call.add_deny_form(&["git"], rest);
        }
        match word.literal() {
            Some(name) => {
                destructive::warn_about_git(call, name, words);
                subcommand(call, name, word, words);
            }
            None => call.concern(
                ConcernKind::Opaque,
                word.span,
                "names git's subcommand, and its value is not known",
            ),
        }
    });
}

/// Judges the options before the subcommand, and gives the words from there on.
fn global_options<'s, 'v>(call: &mut Call<'_>, mut words: &'s [Value<'v>]) -> &'s [Value<'v>] {
    let mut named = Vec::new();
    while let [word, tail @ ..] = words {
        let Some(option) = word.literal().filter(|text| text.starts_with('-')) else { break };
        words = tail;
        let (name, mut value) = option
            .split_once('=')
            .map_or((option, None), |(name, text)| (name, Some(Value::exact(text).at(word))));
        if let (
            "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env",
            [next, tail @ ..],
        ) = (option, tail)
        {
            value = Some(next.clone());
            words = tail;
        }
        match (name, value) {
            (_, Some(value)) if value.many || value.wild => {
                call.concern(
                    ConcernKind::Opaque,
                    value.span,
                    "could be several words, and so hide git's subcommand",
                );
                call.state.move_to(vec![Location::UNKNOWN]);
            }
            ("-C", Some(directory)) => {
                call.touch(Action::Read, Extent::File, &directory);
                let places = builtins::directories(call, &directory);
                call.state.move_to(places);
            }
            ("--git-dir" | "--work-tree", Some(directory)) => named.push(directory),
            ("-c", Some(setting)) if setting.literal().is_some_and(is_safe_setting) => {}
            ("-c" | "--config-env" | "--exec-path", Some(_)) => call.concern(
                ConcernKind::RunsCode,
                word.span,
                "changes git's configuration, which can run programs",
            ),
            (
                "--no-pager"
                | "-P"
                | "--no-optional-locks"
                | "--literal-pathspecs"
                | "--no-replace-objects",
                None,
            ) => {}
            ("--version" | "-v", None) if tail.is_empty() => {}
            _ => {
                call.unproven(word.span, "is not an option of git's that is known to be read-only")
            }
        }
    }
    for directory in named.iter().take(8) {
        let places = builtins::directories(call, directory);
        call.command.git_directories.extend(places);
        call.touch(Action::Read, Extent::Tree, directory);
    }
    if named.len() > 8 {
        call.command.git_directories.push(Location::UNKNOWN);
    }
    words
}

fn is_safe_setting(setting: &str) -> bool {
    let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
    match key.to_ascii_lowercase().as_str() {
        "core.quotepath" | "core.abbrev" | "log.date" | "log.decorate" | "diff.renames"
        | "diff.renamelimit" | "diff.noprefix" | "diff.algorithm" | "diff.context"
        | "status.short" => true,
        "core.pager" => matches!(value, "" | "cat"),
        "core.fsmonitor" => value == "false",
        key => {
            key.starts_with("color.")
                || key.starts_with("advice.")
                || key.starts_with("pager.") && value == "false"
        }
    }
}

fn subcommand(call: &mut Call<'_>, name: &str, word: &Value<'_>, words: &[Value<'_>]) {
    // Some have actions of their own, of which only a few read.
    let action = words.first().and_then(Value::literal).unwrap_or_default();
    let (table, words) = match (name, action) {
        ("stash", "list" | "show") | ("reflog", "show") => ("log", &words[1..]),
        ("show" | "whatchanged" | "reflog" | "rev-list", _) => ("log", words),
        ("diff-tree" | "diff-index" | "diff-files", _) => ("diff", words),
        ("submodule", _) if words.is_empty() => (name, words),
        ("worktree" | "sparse-checkout", "list")
        | ("submodule", "status")
        | ("notes", "list" | "show") => (name, &words[1..]),
        ("stash" | "worktree" | "submodule" | "sparse-checkout", _) => ("", words),
        _ => (name, words),
    };
    let Some(program) =
        TABLES.iter().find(|program| program.name.strip_prefix("git ") == Some(table))
    else {
        if matches!(name, "clone" | "fetch" | "pull" | "push" | "ls-remote" | "submodule") {
            call.concern(ConcernKind::Network, word.span, "uses the network");
        }
        return call.concern(
            ConcernKind::RunsCode,
            word.span,
            "is not a git command that is known to be read-only, and may run hooks",
        );
    };
    let scan = scan(call, program, words);
    // The others may pass their operands on without the `--`.
    if !matches!(name, "log" | "show" | "diff" | "grep" | "status" | "ls-files" | "check-ignore")
        && !call.command.has(ConcernKind::Unproven)
    {
        scan.operands
            .iter()
            .filter(|operand| operand.may_be_flag())
            .for_each(|operand| call.unproven(operand.span, COULD_BE_FLAG));
    }
    for format in scan.values(&["format", "pretty", "sort", "group"]) {
        let verifies = |text: &str| {
            text.contains("signature")
                || text
                    .split('%')
                    .skip(1)
                    .any(|code| code.trim_start_matches(['+', '-', ' ']).starts_with('G'))
        };
        if format.literal().is_none_or(verifies) {
            call.unproven(format.span, "may check signatures, which runs another program");
        }
    }
    if !operands_only_read(name, action, &scan) {
        call.concern(
            ConcernKind::Writes,
            word.span,
            "changes the repository, or reaches a remote, when used this way",
        );
    }
    read_paths(call, name, &scan);
    if call.is_output_used {
        call.outcome.output = output(name, &scan);
    }
}

fn operands_only_read(name: &str, action: &str, scan: &Scan<'_>) -> bool {
    let operands = &*scan.operands;
    let is_single = matches!(operands, [only] if !only.many);
    match name {
        "branch" | "tag" => {
            operands.is_empty()
                || scan.has(&[
                    "l",
                    "list",
                    "contains",
                    "no-contains",
                    "merged",
                    "no-merged",
                    "points-at",
                ])
                || name == "tag" && scan.has(&["n"])
        }
        "config" => {
            let is_key = is_single && operands[0].literal().is_some_and(|key| key.contains('.'));
            let is_action = matches!(action, "get" | "list")
                && operands.iter().all(|operand| operand.literal().is_some());
            is_key
                || is_action
                || scan.has(&["get", "get-all", "get-regexp", "get-urlmatch", "l", "list"])
        }
        "remote" => operands.first().is_none_or(|action| {
            action.is("get-url") || action.is("show") && (operands.len() == 1 || scan.has(&["n"]))
        }),
        "reflog" => {
            action == "show"
                || operands.iter().all(|operand| {
                    operand
                        .literal()
                        .is_some_and(|text| !matches!(text, "expire" | "delete" | "drop" | "write"))
                })
        }
        "notes" => matches!(action, "list" | "show") || operands.is_empty(),
        "symbolic-ref" => is_single,
        "clean" => scan.has(&["n", "dry-run"]),
        "apply" => scan.has(&["check", "stat", "numstat", "summary"]),
        _ => true,
    }
}

fn output(name: &str, scan: &Scan<'_>) -> Option<Output> {
    let has_plain_operands = scan.operands.iter().all(|operand| is_plain_name(operand));
    let prints_hashes = scan.has(&["format", "pretty"])
        && scan.values(&["format", "pretty"]).count() == 1
        && scan.values(&["format", "pretty"]).all(|format| {
            matches!(format.literal(), Some("%h" | "%H" | "format:%h" | "format:%H"))
        });
    const CHOOSING: [&str; 14] = [
        "#",
        "n",
        "max-count",
        "max-parents",
        "all",
        "reverse",
        "no-merges",
        "first-parent",
        "since",
        "until",
        "author",
        "grep",
        "format",
        "pretty",
    ];
    // A branch's name has no blanks or wildcards, but can start with a dash.
    let names_branch = name == "branch" && scan.has_only(&["show-current"])
        || name == "rev-parse" && scan.has_only(&["abbrev-ref"]);
    if names_branch
        && !scan.flags.is_empty()
        && scan.operands.len() <= 1
        && scan.operands.iter().all(|operand| operand.is("HEAD"))
    {
        return Some(Output::lines_of(Value { wild: true, ..Value::token() }));
    }
    let is_token = match name {
        "merge-base" => !scan.is_unsure,
        // It echoes what it cannot resolve, and `^rev` or `rev^!` add more.
        "rev-parse" => has_plain_operands && scan.has_only(&["short", "verify", "q", "quiet"]),
        "rev-list" => scan.has_only(&CHOOSING[..12]),
        "log" => prints_hashes && scan.has_only(&CHOOSING),
        "ls-files"
            if scan.operands.iter().all(|operand| {
                operand
                    .literal()
                    .is_some_and(|path| !path.contains("..") && !path.starts_with([':', '/']))
            }) =>
        {
            let items = vec![Value { wild: true, ..Value::exact(".").tree() }];
            let is_names = scan.has_only(&[
                "z",
                "m",
                "o",
                "c",
                "modified",
                "others",
                "cached",
                "exclude-standard",
            ]);
            return is_names.then(|| Output { items, is_nul_separated: scan.has(&["z"]) });
        }
        _ => false,
    };
    is_token.then(|| Output::lines_of(Value::token()))
}
