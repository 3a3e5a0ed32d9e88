//! Warnings about commands that destroy what is hard to get back.

use super::Call;
use crate::Warning;
use crate::value::Value;

const DISCARDS_CHANGES: &str = "Discards uncommitted changes to files";

/// The known words of a command, read loosely: a warning needs no proof.
struct Words<'s, 'v>(&'s [Value<'v>]);

impl Words<'_, '_> {
    fn flags(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .take_while(|word| !word.is("--"))
            .map(Value::prefix)
            .filter(|word| word.starts_with('-'))
    }

    /// Whether one of the letters, or the long flag or a start of it, is given.
    fn has_flag(&self, letters: &[char], long: &str) -> bool {
        self.flags().any(|flag| match flag.strip_prefix("--") {
            Some(name) => {
                !name.is_empty() && long.starts_with(name.split('=').next().unwrap_or(name))
            }
            None => flag.contains(letters),
        })
    }

    fn operands(&self) -> impl Iterator<Item = &Value<'_>> {
        self.0.iter().filter(|word| !word.prefix().starts_with('-'))
    }

    fn has_word(&self, text: &str) -> bool {
        self.0.iter().any(|word| word.is(text))
    }
}

fn add(call: &mut Call<'_>, message: Option<&'static str>) {
    let span = call.command.span;
    call.report.warnings.extend(message.map(|message| Warning { span, message }));
}

pub(super) fn warn(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let words = Words(&args[1..]);
    let message = match name {
        "rm" => match (words.has_flag(&['r', 'R'], "recursive"), words.has_flag(&['f'], "force")) {
            (true, true) => Some("Removes files recursively and by force"),
            (true, false) => Some("Removes files recursively"),
            (false, true) => Some("Removes files by force"),
            (false, false) => None,
        },
        "kubectl" | "oc" => {
            let is_dry_run =
                words.flags().any(|flag| flag.starts_with("--dry-run") && flag != "--dry-run=none");
            let verb = words.operands().find(|word| {
                matches!(
                    word.literal(),
                    Some(
                        "delete"
                            | "get"
                            | "describe"
                            | "logs"
                            | "exec"
                            | "auth"
                            | "help"
                            | "config"
                    )
                )
            });
            (verb.is_some_and(|verb| verb.is("delete")) && !is_dry_run)
                .then_some("Deletes Kubernetes resources")
        }
        "terraform" | "tofu" | "terragrunt" => {
            let destroys =
                words.has_word("destroy") || words.has_word("apply") && words.has_word("-destroy");
            destroys.then_some("Destroys the infrastructure that Terraform manages")
        }
        "dd" => words
            .0
            .iter()
            .any(|word| word.may_start_with("of=") && !word.is("of=/dev/null"))
            .then_some("Overwrites a file or device with raw data"),
        "mkfs" | "mke2fs" | "mkswap" | "wipefs" => Some("Formats a device, erasing what it holds"),
        _ if name.starts_with("mkfs.") => Some("Formats a device, erasing what it holds"),
        _ => None,
    };
    add(call, message);
    let is_client = |name: &str| {
        matches!(
            name,
            "psql"
                | "mysql"
                | "mariadb"
                | "sqlite3"
                | "sqlite"
                | "duckdb"
                | "sqlcmd"
                | "sqlplus"
                | "clickhouse-client"
                | "cockroach"
                | "cqlsh"
                | "snowsql"
                | "bq"
        )
    };
    let is_remote = matches!(name, "docker" | "podman" | "docker-compose" | "kubectl" | "ssh");
    if is_client(name)
        || is_remote
            && words.0.iter().any(|word| word.text.split(' ').next().is_some_and(is_client))
    {
        call.reads_sql = true;
        for word in words.0 {
            let text = word.literal().unwrap_or(word.raw);
            // The statement may be attached to its flag, as in `-cDROP…`.
            warn_about_sql(
                call,
                text.strip_prefix("-c").or_else(|| text.strip_prefix("-e")).unwrap_or(text),
            );
        }
    }
}

/// `args` follow git's subcommand.
pub(super) fn warn_about_git(call: &mut Call<'_>, subcommand: &str, args: &[Value<'_>]) {
    let words = Words(args);
    let is_forced = || words.has_flag(&['f'], "force");
    let is_dry_run = || words.has_flag(&['n'], "dry-run");
    let has_refspec = |start| words.operands().any(|word| word.prefix().starts_with(start));
    let message = match subcommand {
        "reset" if words.has_flag(&[], "hard") => {
            "Discards uncommitted changes with git reset --hard"
        }
        "push" | "clean" if is_dry_run() => return,
        "push"
            if words.has_flag(&['f'], "force-with-lease")
                || words.has_word("--mirror")
                || has_refspec('+') =>
        {
            "Force-pushes, which can overwrite the remote's history"
        }
        "push" if words.has_flag(&['d'], "delete") || has_refspec(':') => {
            "Deletes a branch or tag on the remote"
        }
        "clean" if is_forced() => "Deletes untracked files for good",
        "checkout"
            if is_forced()
                || words.has_word(".")
                || args.iter().rev().skip(1).any(|word| word.is("--")) =>
        {
            DISCARDS_CHANGES
        }
        "switch" if words.has_flag(&['f'], "discard-changes") || words.has_word("--force") => {
            DISCARDS_CHANGES
        }
        "restore" if words.has_flag(&['W'], "worktree") || !words.has_flag(&['S'], "staged") => {
            DISCARDS_CHANGES
        }
        "stash" if args.first().is_some_and(|action| action.is("drop") || action.is("clear")) => {
            "Drops stashed changes for good"
        }
        "branch"
            if words.has_flag(&['D'], "") || words.has_flag(&['d'], "delete") && is_forced() =>
        {
            "Deletes a branch even if it is not merged"
        }
        "worktree" if words.has_word("remove") && is_forced() => DISCARDS_CHANGES,
        _ => return,
    };
    add(call, Some(message));
}

pub(crate) fn warn_about_sql(call: &mut Call<'_>, sql: &str) {
    let uncommented: Vec<_> =
        sql.lines().map(|line| line.split("-- ").next().unwrap_or(line)).collect();
    let text = uncommented.join(" ").to_ascii_lowercase();
    // A quote that opens before the first keyword is the shell's, not SQL's.
    let is_quoted_whole = !text.split('\'').next().is_some_and(|start| {
        ["select", "insert", "update", "delete", "create", "drop", "truncate"]
            .iter()
            .any(|word| start.contains(word))
    });
    let code: Vec<_> = text.split('\'').step_by(if is_quoted_whole { 1 } else { 2 }).collect();
    for statement in code.join(" ").split(';') {
        let words: Vec<_> = statement
            .split(|c: char| !c.is_ascii_alphanumeric() && !"_(".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let has_where = words.iter().any(|word| word.split('(').next() == Some("where"));
        for pair in words.windows(2) {
            let message = match (pair[0], pair[1]) {
                (
                    "drop",
                    "table" | "database" | "schema" | "view" | "index" | "column" | "keyspace"
                    | "materialized" | "owned" | "user" | "role",
                ) => "Drops a database object with SQL DROP",
                ("truncate", name) if !name.starts_with('(') => "Empties a table with SQL TRUNCATE",
                ("delete", "from") if !has_where => {
                    "Deletes every row with SQL DELETE and no WHERE"
                }
                _ => continue,
            };
            add(call, Some(message));
        }
    }
}
