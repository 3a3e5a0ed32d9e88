//! Narrow allow rules for a call that nothing covers.

use std::path::Path;

use toolyard_core::{Access, Extent, PathAccess, RunAccess};

use crate::layers::Review;
use crate::pattern::{HostPattern, Spelling, TextPattern, escape_path, escape_text, normal_host};
use crate::rules::kind;
use crate::scope::is_known;
use crate::{Permissions, Rule, Subject, ToolName};

/// Programs that run whatever they are given, so that `program *` would allow everything. Tools
/// should not offer such a prefix; this is for those that do.
const RUN_ANYTHING: &[&str] = &[
    "awk",
    "bash",
    "builtin",
    "bun",
    "bunx",
    "busybox",
    "cmd",
    "command",
    "dash",
    "deno",
    "doas",
    "env",
    "eval",
    "exec",
    "fish",
    "flock",
    "iex",
    "invoke-expression",
    "ionice",
    "java",
    "ksh",
    "lua",
    "nice",
    "node",
    "nohup",
    "npx",
    "osascript",
    "perl",
    "php",
    "powershell",
    "pwsh",
    "python",
    "ruby",
    "setsid",
    "sh",
    "source",
    "ssh",
    "stdbuf",
    "su",
    "sudo",
    "time",
    "timeout",
    "uvx",
    "watch",
    "xargs",
    "zsh",
];

pub(crate) fn rules_for(permissions: &Permissions, subject: &Subject<'_>) -> Vec<String> {
    if permissions.only_managed_allow_rules || !permissions.weigh(subject).is_for_want_of_a_rule() {
        return Vec::new();
    }
    let gaps = permissions.scopes().flat_map(|scope| Review { scope, subject }.gaps());
    let mut rules = Vec::new();
    for gap in gaps.filter(|gap| !gap.follows_its_command) {
        match rule_for(gap.access, subject.tool, permissions) {
            Some(rule) if rules.contains(&rule) => {}
            Some(rule) if rule.parse::<Rule>().is_ok() => rules.push(rule),
            _ => return Vec::new(),
        }
    }
    rules
}

fn rule_for(access: &Access, tool: &ToolName, permissions: &Permissions) -> Option<String> {
    let (name, specifier) = match access {
        Access::Read(path) => (kind::READ, path_specifier(path, permissions)?),
        Access::Write(path) | Access::Remove(path) => {
            (kind::EDIT, path_specifier(path, permissions)?)
        }
        Access::Run(run) => (run.shell.as_str(), command_specifier(run)?),
        Access::Host(host) => {
            HostPattern::parse(&host.host).ok().filter(HostPattern::is_exact)?;
            (kind::HOST, format!("domain:{}", normal_host(&host.host)))
        }
        Access::Named(named) => match named.name.trim().split_once(' ') {
            Some((name, _)) => (named.kind.as_str(), format!("{} *", escape_text(name))),
            None => (named.kind.as_str(), escape_text(named.name.trim())),
        },
        _ => return Some(tool.as_str().to_owned()),
    };
    Some(format!("{name}({specifier})"))
}

fn command_specifier(run: &RunAccess) -> Option<String> {
    if run.opaque {
        return None;
    }
    let prefix = run.suggested_prefix.as_deref().map(str::trim);
    let by_prefix = prefix
        .filter(|prefix| !run.exact_rule_only && !allows_anything(prefix))
        .map(|prefix| format!("{} *", escape_text(prefix)))
        .filter(|specifier| {
            TextPattern::readings(specifier, false).any(|pattern| {
                std::iter::once(&run.text)
                    .chain(&run.forms)
                    .any(|form| pattern.matches(form.trim()))
            })
        });
    Some(by_prefix.unwrap_or_else(|| escape_text(run.text.trim())))
}

/// Whether a prefix is just an interpreter or a wrapper, with or without options.
fn allows_anything(prefix: &str) -> bool {
    prefix.split_whitespace().filter(|word| !word.starts_with('-')).all(|word| {
        let program = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
        let program = program.trim_end_matches(".exe");
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        program.is_empty() || RUN_ANYTHING.contains(&program)
    })
}

fn path_specifier(path: &PathAccess, permissions: &Permissions) -> Option<String> {
    let real = Some(path.resolved()).filter(|_| is_known(path))?;
    let cwd = permissions.directories.cwd.as_path();
    let home = permissions.home.as_deref();
    // A rule for a folder covers all that is in it, which for these is far from narrow.
    if real.parent().is_none() || home.is_some_and(|home| home.starts_with(real)) {
        return None;
    }
    let beneath = |start, base: &Path| Some((start, real.strip_prefix(base).ok()?));
    let (start, rest) = beneath(".", cwd).or_else(|| beneath("~", home?)).unwrap_or(("/", real));
    let mut specifier = start.to_owned();
    for name in Spelling::of(rest).names() {
        specifier.extend(["/", name]);
    }
    Some(escape_path(&specifier) + if path.extent() == Extent::Tree { "/**" } else { "" })
}
