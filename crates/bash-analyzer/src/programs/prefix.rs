//! The start of a command that a rule could allow without allowing too much.

use super::Call;
use super::others::without_version;
use crate::value::Value;

/// Records a prefix, unless a wrapper stands in the way or an inner command has given one.
pub(super) fn suggest(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    if !call.may_unwrap || call.command.suggested_prefix.is_some() {
        return;
    }
    let is_typed_plainly = |arg: &&Value<'_>| {
        arg.is(arg.raw)
            && !arg.raw.is_empty()
            && arg.raw.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+".contains(c))
    };
    let mut words: Vec<&str> =
        args.iter().take(6).take_while(is_typed_plainly).map(|arg| arg.raw).collect();
    if let Some(count) = prefix_length(name, &words).filter(|count| *count <= words.len()) {
        words.truncate(count);
        call.command.suggested_prefix = Some(words.join(" "));
    }
}

fn prefix_length(name: &str, words: &[&str]) -> Option<usize> {
    let word =
        |index: usize| words.get(index).copied().filter(|word| !word.starts_with(['-', '+']));
    let is_subcommand = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.contains(['/', '.'])
    };
    let inner = |start: usize| {
        Some(start + prefix_length(word(start)?.rsplit('/').next()?, &words[start..])?)
    };
    let named_tool = |start: usize| {
        inner(start).or_else(|| {
            word(start)
                .filter(|tool| !runs_anything(tool) && super::handler(tool).is_none())
                .map(|_| start + 1)
        })
    };
    match (without_version(name), word(1)) {
        ("python", None) if words.get(1) == Some(&"-m") => named_tool(2),
        ("npx" | "bunx" | "uvx", _) => named_tool(1),
        ("uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "pipx" | "conda", Some("run"))
        | ("bundle" | "npm" | "pnpm" | "yarn" | "bun", Some("exec" | "dlx" | "x")) => named_tool(2),
        (
            "npm" | "pnpm" | "yarn" | "bun" | "deno" | "mise" | "go",
            Some("run" | "run-script" | "task" | "tool"),
        )
        | ("gh" | "aws", Some(_)) => word(2).map(|_| 3),
        (
            "git",
            Some("config" | "bisect" | "submodule" | "rebase" | "filter-branch" | "difftool"),
        ) => None,
        (_, Some("exec" | "eval" | "shell" | "x"))
        | ("docker" | "podman" | "kubectl" | "rustup" | "nix", Some("run")) => None,
        ("docker", Some("compose")) => {
            word(2).filter(|action| !matches!(*action, "run" | "exec")).map(|_| 3)
        }
        ("bun" | "deno", Some("test" | "install" | "fmt" | "lint" | "check" | "build")) => Some(2),
        (name, script) if runs_anything(name) => {
            script.filter(|script| script.contains('.') && !script.starts_with("/dev/")).map(|_| 2)
        }
        (
            "mkdir" | "touch" | "pytest" | "tsc" | "eslint" | "jest" | "vitest" | "mypy"
            | "pyright" | "prettier" | "black" | "flake8" | "rustfmt" | "shellcheck",
            _,
        ) => Some(1),
        ("git", subcommand) => subcommand.filter(is_subcommand).map(|_| 2),
        ("ssh" | "scp" | "curl" | "wget" | "rsync" | "kill" | "pkill" | "killall", _) => None,
        _ if super::handler(name).is_some() || super::reader(name).is_some() => None,
        (_, Some(subcommand))
            if is_subcommand(&subcommand)
                && !runs_anything(subcommand)
                && super::wrappers::handler(subcommand).is_none() =>
        {
            Some(2)
        }
        // A project's own script is narrow by itself.
        _ => words.first().filter(|path| path.contains('/') && !path.starts_with('/')).map(|_| 1),
    }
}

fn runs_anything(name: &str) -> bool {
    matches!(
        without_version(name),
        "python"
            | "pypy"
            | "ipython"
            | "node"
            | "nodejs"
            | "deno"
            | "bun"
            | "tsx"
            | "ts-node"
            | "ruby"
            | "perl"
            | "php"
            | "lua"
            | "luajit"
            | "java"
            | "julia"
            | "R"
            | "Rscript"
            | "osascript"
            | "pwsh"
            | "powershell"
            | "tclsh"
            | "expect"
            | "bash"
            | "sh"
            | "dash"
            | "zsh"
            | "ksh"
            | "source"
            | "."
            | "npx"
            | "bunx"
            | "uvx"
            | "timeit"
            | "pdb"
            | "code"
            | "runpy"
    )
}
