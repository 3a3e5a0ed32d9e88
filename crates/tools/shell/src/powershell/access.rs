//! What can be said about a PowerShell line without parsing it.

use toolyard_bash_analyzer::{Command, analyze};
use toolyard_core::RunAccess;

use super::commands;
use crate::words::is_listed;

/// Their arguments are code or other commands, so a prefix says nothing about what runs.
const RUNNERS: &str = "cmd icm iex ii invoke-command invoke-expression invoke-item nal new-alias \
    powershell pwsh sajb sal set-alias saps start start-job start-process wsl";
/// The same, but the code is in a script block, whose commands can be listed.
const BLOCK_RUNNERS: &str = "% ? foreach foreach-object where where-object";
/// The same, but Bash's analyzer sees what they run.
const WRAPPERS: &str = ". bash env sh sudo xargs zsh";

/// Cmdlets that deny rules name, and the built-in aliases that reach them.
const ALIASES: &[(&str, &str)] = &[
    ("Add-Content", "ac"),
    ("Clear-Content", "clc"),
    ("Copy-Item", "copy cp cpi"),
    ("Get-ChildItem", "dir gci ls"),
    ("Get-Content", "cat gc type"),
    ("Invoke-RestMethod", "irm"),
    ("Invoke-WebRequest", "curl iwr wget"),
    ("Move-Item", "mi move mv"),
    ("New-Item", "ni"),
    ("Remove-Item", "del erase rd ri rm rmdir"),
    ("Rename-Item", "ren rni"),
    ("Set-Content", "sc"),
    ("Stop-Process", "kill spps"),
];

/// The programs that do a cmdlet's work elsewhere, and that `Bash(…)` rules name.
const PROGRAMS: &[(&str, &str)] = &[
    ("Copy-Item", "cp"),
    ("Get-ChildItem", "ls"),
    ("Get-Content", "cat"),
    ("Invoke-RestMethod", "curl wget"),
    ("Invoke-WebRequest", "curl wget"),
    ("Move-Item", "mv"),
    ("Remove-Item", "rm"),
    ("Stop-Process", "kill"),
];

/// The whole line as one command. Unless it is a single plain one, no wildcard allows it.
pub(super) fn run_access(line: &str) -> RunAccess {
    let line = line.trim();
    let mut run = RunAccess::new("PowerShell", line);
    let mut forms = Vec::new();
    if let Some(commands) = commands::list(line) {
        run.shows_its_programs = true;
        for words in &commands {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            run.shows_its_programs &= add_forms(&words, &mut forms);
        }
    }
    // Any piece may then be code, even one inside quotes.
    if !run.shows_its_programs {
        for part in line.split([';', '|', '&', '\n', '\r', '(', ')', '{', '}']) {
            add_forms(&part.split_whitespace().collect::<Vec<_>>(), &mut forms);
        }
    }
    forms.retain(|form| form != line);
    forms.sort();
    forms.dedup();
    run.hidden_forms = forms;
    let statements = literal_statements(line);
    run.opaque = statements.is_none();
    run.exact_rule_only = statements != Some(1);
    run
}

/// The first word of each statement, which may name a program.
pub(super) fn programs(line: &str) -> Vec<&str> {
    line.split([';', '|', '\n']).filter_map(|part| part.split_whitespace().next()).collect()
}

/// How many statements there are, if each is a named command with literal arguments.
fn literal_statements(line: &str) -> Option<usize> {
    let is_word_part = |c: char| c.is_ascii_alphanumeric() || "-_./\\:=,+*?~".contains(c);
    // PowerShell takes typographic quotes for quotes too, and expands `$` inside double ones.
    let is_quotable =
        |c: char| !c.is_control() && !matches!(c, '$' | '`' | '\u{2018}'..='\u{201e}');
    let mut open_quote = None;
    let mut starts = vec![0];
    for (at, c) in line.char_indices() {
        match (open_quote, c) {
            (None, '\'' | '"') => open_quote = Some(c),
            (None, ';' | '|' | '\n') => starts.push(at + 1),
            (None, _) if c == ' ' || is_word_part(c) => {}
            (Some(quote), _) if c == quote => open_quote = None,
            (Some(_), _) if is_quotable(c) => {}
            _ => return None,
        }
    }
    let is_named = |&start: &usize| {
        let statement = line[start..].trim_start();
        let name = statement.split([' ', ';', '|', '\n']).next().unwrap_or_default();
        let runs_code = |list: &&str| is_listed(list, &bare_name(name));
        name.chars().all(is_word_part) && ![RUNNERS, BLOCK_RUNNERS, WRAPPERS].iter().any(runs_code)
    };
    (open_quote.is_none() && starts.iter().all(is_named)).then_some(starts.len())
}

/// Adds what deny rules are to see of one command, and says whether that shows all that it runs.
fn add_forms(words: &[&str], forms: &mut Vec<String>) -> bool {
    let Some((typed, arguments)) = words.split_first() else { return true };
    let name = bare_name(typed);
    let mut is_clear = !is_listed(RUNNERS, &name);
    for spelling in spellings(typed, arguments) {
        // Wrappers such as `timeout` and git's global options work the same under any shell. To
        // PowerShell a backslash is part of a path, and escapes nothing.
        let analysis = analyze(&spelling.replace('\\', "/"));
        for command in analysis.commands() {
            forms.extend(command.allow_forms().chain(command.deny_forms()).map(String::from));
        }
        is_clear &= !analysis.commands().iter().any(Command::is_opaque);
        forms.push(spelling);
    }
    // Bash's analyzer cannot read these names: to it, `select` starts a loop and `?` is a pattern.
    is_clear || name == "select" || is_listed(BLOCK_RUNNERS, &name)
}

/// A command as rules are likely to spell it: names ignore case and have aliases.
fn spellings(typed: &str, arguments: &[&str]) -> Vec<String> {
    let bare = bare_name(typed);
    let aliased = ALIASES
        .iter()
        .find(|(cmdlet, aliases)| cmdlet.eq_ignore_ascii_case(&bare) || is_listed(aliases, &bare));
    let capitalised = bare.split('-').map(|part| {
        let (first, rest) = part.split_at(part.ceil_char_boundary(1));
        first.to_uppercase() + rest
    });
    let cmdlet = aliased
        .map_or_else(|| capitalised.collect::<Vec<_>>().join("-"), |(name, _)| (*name).to_owned());
    let mut names = vec![typed, &bare, &cmdlet];
    if let Some((_, programs)) = PROGRAMS.iter().find(|(name, _)| *name == cmdlet) {
        names.extend(programs.split(' '));
    }
    names.dedup();
    let spell = |name: &str, arguments: &[&str]| [&[name], arguments].concat().join(" ");
    let mut spellings: Vec<String> = names.iter().map(|name| spell(name, arguments)).collect();

    // A parameter's name may be cut short.
    let recurses = |word: &&str| word.len() > 1 && "-recurse".starts_with(&word.to_lowercase());
    if cmdlet == "Remove-Item" && arguments.iter().any(recurses) {
        let mut paths = arguments.to_vec();
        paths.retain(|word| !word.starts_with('-'));
        spellings.extend(["rm -r", "rm -rf"].map(|name| spell(name, &paths)));
    }
    spellings
}

/// A command's name in lower case, without its folder, module or `.exe`.
fn bare_name(word: &str) -> String {
    let name = word.trim_matches(['\'', '"']).rsplit(['/', '\\']).next().unwrap_or(word);
    name.to_lowercase().trim_end_matches(".exe").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_command_with_literal_arguments_is_plain() {
        for line in
            ["Get-Item a.txt", r"git add .\src", "git commit -m 'a; b | é'", r#"echo "a b""#]
        {
            assert!(!run_access(line).exact_rule_only, "{line}");
        }
        for line in [
            "a; b",
            "a | b",
            "a && b",
            "a\nb",
            "a (b)",
            "a $(b)",
            "a @(b)",
            "a {b}",
            "a > f",
            "a `\nb",
            "a \"$(b)\"",
            "a 'x",
            "a 'x\u{2019}; b; \u{2018}y'",
            "a --% %X%",
            "& a",
            ". ./a.ps1",
            "IEX 'b'",
            r"C:\Windows\cmd.exe /c b",
            "'a' b",
            "a\u{a0}b",
        ] {
            assert!(run_access(line).exact_rule_only, "{line}");
        }
    }

    #[test]
    fn deny_rules_see_each_statement_under_its_usual_name() {
        let forms = run_access("echo hi;  DEL  a.txt | stop-service x").hidden_forms;
        for expected in ["Remove-Item a.txt", "del a.txt", "Stop-Service x"] {
            assert!(forms.iter().any(|form| form == expected), "{expected} in {forms:?}");
        }
    }
}
