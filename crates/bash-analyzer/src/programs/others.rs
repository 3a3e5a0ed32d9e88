//! Programs without a table: version queries, and those known to use the network.

use super::Call;
use crate::ConcernKind;
use crate::value::Value;

/// The arguments with which a program only prints its version.
///
/// Launchers that a project's files can point at other code, or that may download a toolchain, are
/// left out: cargo, rustc, go, yarn, pnpm, mvn, gradle.
fn version_queries(name: &str) -> &'static [&'static str] {
    match name {
        "node" | "npm" | "bun" | "ruby" | "perl" | "php" | "make" => &["--version", "-v"],
        "python" | "pip" | "uv" | "deno" | "curl" | "wget" | "psql" | "tmux" => {
            &["--version", "-V"]
        }
        "java" | "javac" | "sqlite3" => &["--version", "-version"],
        "gcc" | "g++" | "cc" | "c++" | "clang" | "clang++" => {
            &["--version", "-dumpversion", "-dumpmachine"]
        }
        "ffmpeg" | "ffprobe" => &["-version"],
        "redis-server" | "redis-cli" | "ruff" | "ld" | "cmake" | "ninja" | "docker" | "protoc"
        | "rsync" | "gdb" | "pkg-config" | "shellcheck" | "pandoc" | "patch" | "less" => {
            &["--version"]
        }
        "openssl" => &["version"],
        "ssh" => &["-V"],
        _ => &[],
    }
}

/// `python3.12` is `python`.
pub(super) fn without_version(name: &str) -> &str {
    let base = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if matches!(base, "python" | "pip" | "pypy" | "ruby" | "perl" | "php" | "lua") {
        base
    } else {
        name
    }
}

pub(super) fn has_version_query(name: &str) -> bool {
    !version_queries(without_version(name)).is_empty()
}

pub(super) fn judge(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let name = without_version(name);
    let span = args[0].span;
    let first = args.get(1).and_then(Value::literal).unwrap_or_default();
    if args.len() == 2 && version_queries(name).contains(&first) {
        return;
    }
    let uses_network = match name {
        "curl" | "wget" | "ssh" | "scp" | "sftp" | "rsync" | "ftp" | "telnet" | "nc" | "ncat"
        | "socat" | "ping" | "dig" | "host" | "nslookup" | "traceroute" | "whois" | "gh"
        | "glab" | "aws" | "az" | "gcloud" | "kubectl" | "helm" | "terraform" | "npx" | "uvx"
        | "bunx" => true,
        "npm" | "pnpm" | "yarn" | "bun" | "pip" | "uv" | "cargo" | "go" | "gem" | "brew"
        | "apt" | "apt-get" | "dnf" | "apk" | "conda" | "docker" => {
            matches!(
                first,
                "install"
                    | "i"
                    | "ci"
                    | "add"
                    | "get"
                    | "fetch"
                    | "download"
                    | "update"
                    | "upgrade"
                    | "sync"
                    | "publish"
                    | "pull"
                    | "push"
                    | "search"
                    | "view"
            )
        }
        _ => false,
    };
    if uses_network {
        call.concern(ConcernKind::Network, span, "uses the network");
    }
    if matches!(
        name,
        "su" | "runuser"
            | "parallel"
            | "script"
            | "chroot"
            | "unshare"
            | "nsenter"
            | "fish"
            | "csh"
            | "tcsh"
            | "ash"
            | "at"
            | "batch"
    ) {
        call.concern(
            ConcernKind::Opaque,
            span,
            "runs other commands in a way that is not followed",
        );
    } else {
        call.concern(ConcernKind::RunsCode, span, "is not a program that is known to be read-only");
    }
}
