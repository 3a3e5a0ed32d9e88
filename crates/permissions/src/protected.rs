//! The paths that hold settings, or code that other programs run without being asked.

use std::path::{Path, PathBuf};

use crate::pattern::{Spelling, fold};

const GIT: &str = ".git";
/// Protected, but for their `worktrees` folder.
pub(crate) const AGENT_FOLDERS: &[&str] = &[".claude", ".toolyard"];
pub(crate) const WORKTREES: &str = "worktrees";
/// What is read from an agent's folder, and so must not appear in it.
const AGENT_ENTRIES: &[&str] =
    &["settings.json", "settings.local.json", "agents", "commands", "hooks", "skills"];
/// What in a git folder names programs to run, or says where to find those that do.
const GIT_ENTRIES: &[&str] = &["config", "hooks"];
const RARE_GIT_ENTRIES: &[&str] = &["config.worktree", "commondir"];

const GIT_CONFIG: &str = ".gitconfig";
const MCP_SERVERS: &str = ".mcp.json";
const SHELL_START_UP: &[&str] = &[
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".profile",
    ".zlogin",
    ".zlogout",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];
/// The files and folders of other programs.
const OTHERS: &[&str] = &[
    ".bazelrc",
    ".cargo",
    ".claude.json",
    ".devcontainer",
    ".envrc",
    GIT_CONFIG,
    ".gitmodules",
    ".husky",
    ".idea",
    ".lefthook.yaml",
    ".lefthook.yml",
    ".mvn",
    ".npmrc",
    ".pre-commit-config.yaml",
    ".ripgreprc",
    ".vscode",
    ".yarn",
    ".yarnrc",
    ".yarnrc.yml",
    "lefthook.yaml",
    "lefthook.yml",
];
/// Folders under `.config`.
const IN_CONFIG: &[&str] = &["fish", "git"];

/// Whether a path is protected, or lies in a protected folder, in any letter case.
pub(crate) fn is_protected(path: &Path) -> bool {
    let spelling = Spelling::of(path);
    let folded = fold(spelling.as_str());
    // Windows ignores dots and spaces at the end of a name.
    let mut names = folded.split('/').map(|name| name.trim_end_matches(['.', ' '])).peekable();
    while let Some(name) = names.next() {
        let next = names.peek().copied();
        let is_protected = match name {
            GIT | MCP_SERVERS => true,
            ".config" => next.is_some_and(|next| IN_CONFIG.contains(&next)),
            _ if AGENT_FOLDERS.contains(&name) => next != Some(WORKTREES),
            _ => SHELL_START_UP.contains(&name) || OTHERS.contains(&name),
        };
        if is_protected {
            return true;
        }
    }
    false
}

/// Lists what a sandbox must keep read-only at the top of a working directory.
///
/// A sandbox guards a missing path with a placeholder, and a folder called `.npmrc` breaks the
/// program that reads it. So other programs' files are listed only if they exist, but for those in
/// the home directory that every shell or git command reads.
pub(crate) fn list_in(folder: &Path, is_home: bool, paths: &mut Vec<PathBuf>) {
    let present = names_in(folder);
    let is_present = |name: &str| present.iter().any(|each| each == name);
    let start_up = SHELL_START_UP.iter().filter(|name| is_home || is_present(name));
    let others = OTHERS.iter().filter(|name| is_present(name) || is_home && **name == GIT_CONFIG);
    paths.extend(start_up.chain(others).chain([&MCP_SERVERS]).map(|name| folder.join(name)));
    if is_home || is_present(".config") {
        let config = IN_CONFIG.iter().map(|name| folder.join(".config").join(name));
        paths.extend(config.filter(|path| is_home || path.exists()));
    }
    for name in AGENT_FOLDERS {
        let agent = folder.join(name);
        if is_present(name) && agent.join(WORKTREES).is_dir() {
            let others = names_in(&agent).into_iter().filter(|name| name != WORKTREES);
            paths.extend(others.map(|name| agent.join(name)));
            paths.extend(AGENT_ENTRIES.iter().map(|name| agent.join(name)));
        } else {
            paths.push(agent);
        }
    }
    list_git(folder, paths);
}

/// Lists git's hooks and configuration, and leaves the rest so that `git commit` works.
pub(crate) fn list_git(checkout: &Path, paths: &mut Vec<PathBuf>) {
    let git = checkout.join(GIT);
    if git.is_file() {
        // A linked worktree's pointer to its repository.
        return paths.push(git);
    }
    paths.extend(GIT_ENTRIES.iter().map(|name| git.join(name)));
    list_nested_git(&git, 0, paths);
}

/// Submodules and linked worktrees keep folders of their own inside the repository's.
fn list_nested_git(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) {
    const MAX_DEPTH: usize = 8;
    let names = names_in(folder);
    let is_git_folder = depth == 0 || names.iter().any(|name| name == "HEAD");
    for name in names {
        let is_one_of = |list: &[&str]| list.iter().any(|each| name == *each);
        if is_git_folder && (is_one_of(GIT_ENTRIES) || is_one_of(RARE_GIT_ENTRIES)) {
            paths.push(folder.join(name));
        } else if depth < MAX_DEPTH && (!is_git_folder || is_one_of(&["modules", WORKTREES])) {
            list_nested_git(&folder.join(name), depth + 1, paths);
        }
    }
}

fn names_in(folder: &Path) -> Vec<std::ffi::OsString> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}
