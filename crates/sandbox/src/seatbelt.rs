//! The macOS back end: a profile for `sandbox-exec`, in which a later rule beats an earlier one.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use crate::layout::{Layout, Level};
use crate::plan::Plan;
use crate::{Error, Guard};

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub(crate) fn detect() -> Result<(), String> {
    match (cfg!(target_os = "macos"), Path::new(PROGRAM).is_file()) {
        (false, _) => Err("it needs macOS".to_owned()),
        (true, false) => Err(format!("{PROGRAM} is missing")),
        (true, true) => Ok(()),
    }
}

pub(crate) fn command(mut plan: Plan, guard: &mut Guard) -> Result<Command, Error> {
    let proxy_port = plan.start_proxy(guard)?;
    let (profile, paths) = profile(&plan.layout, proxy_port, plan.unix_sockets);
    let (mut command, withheld) = plan.invocation.wrapper(Path::new(PROGRAM));
    command.arg("-p").arg(profile);
    for (index, path) in paths.into_iter().enumerate() {
        let mut definition = OsString::from(format!("-DP{index}="));
        definition.push(path);
        command.arg(definition);
    }
    command.arg("--");
    if !withheld.is_empty() {
        let assignments = withheld
            .into_iter()
            .map(|(name, value)| [name.clone(), value.clone()].join("=".as_ref()));
        command.arg("/usr/bin/env").args(assignments);
    }
    command.arg(&plan.invocation.program).args(&plan.invocation.args);
    Ok(command)
}

/// The profile, and the paths that it refers to as `P0`, `P1` and so on. As parameters, they need no quoting.
fn profile(layout: &Layout, proxy_port: Option<u16>, unix_sockets: bool) -> (String, Vec<&Path>) {
    let mut text = include_str!("seatbelt.sb").to_owned();
    let mut paths = Vec::new();
    let regions = layout.regions.iter().map(|region| (region.path.as_path(), region.level));
    for (path, level) in [(Path::new("/"), layout.base)].into_iter().chain(regions) {
        let filter = format!("(subpath (param \"P{}\"))", paths.len());
        paths.push(path);
        text += &match level {
            Level::Hidden => {
                format!("(deny file-read-data file-read-xattr file-write* {filter})\n")
            }
            Level::Read => format!(
                "(allow file-read-data file-read-xattr {filter})\n(deny file-write* {filter})\n"
            ),
            Level::Write => {
                format!("(allow file-read-data file-read-xattr file-write* {filter})\n")
            }
        };
    }
    for anchor in layout.anchors() {
        text += &format!("(deny file-write-unlink (literal (param \"P{}\")))\n", paths.len());
        paths.push(anchor);
    }
    text += "(allow file-read-data (literal \"/\"))\n";
    text += "(allow file-read-data file-write-data file-ioctl (regex #\"^/dev/(null|zero|u?random|tty|fd/[0-9]+)$\"))\n";
    if let Some(port) = proxy_port {
        text += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
    }
    if unix_sockets {
        text += "(allow network-bind network-inbound (local unix-socket))\n";
        text += "(allow network-outbound (remote unix-socket))\n";
    }
    (text, paths)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::Policy;

    #[test]
    fn rules_run_from_outer_to_inner_and_paths_stay_out_of_the_text() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("a\") (allow default");
        std::fs::create_dir_all(root.join(".git")).unwrap();
        std::fs::write(root.join("key"), "").unwrap();
        let policy = Policy::new()
            .hidden(root.join("key"))
            .read_only(root.join(".git/hooks"))
            .writable(&root);
        let layout = Layout::new(&policy).unwrap();

        let (text, paths) = profile(&layout, Some(4000), false);

        assert_eq!(
            paths,
            [
                Path::new("/"),
                &root,
                &root.join(".git/hooks"),
                &root.join("key"),
                &root.join(".git")
            ]
        );
        assert_eq!(
            text.strip_prefix(include_str!("seatbelt.sb")).unwrap(),
            r#"(allow file-read-data file-read-xattr (subpath (param "P0")))
(deny file-write* (subpath (param "P0")))
(allow file-read-data file-read-xattr file-write* (subpath (param "P1")))
(allow file-read-data file-read-xattr (subpath (param "P2")))
(deny file-write* (subpath (param "P2")))
(deny file-read-data file-read-xattr file-write* (subpath (param "P3")))
(deny file-write-unlink (literal (param "P4")))
(allow file-read-data (literal "/"))
(allow file-read-data file-write-data file-ioctl (regex #"^/dev/(null|zero|u?random|tty|fd/[0-9]+)$"))
(allow network-outbound (remote tcp "localhost:4000"))
"#
        );
    }

    #[test]
    fn the_network_is_closed_unless_the_policy_opens_it() {
        let layout = Layout::new(&Policy::new()).unwrap();
        let (closed, _) = profile(&layout, None, false);
        assert!(
            closed.starts_with("(version 1)\n(deny default)\n") && !closed.contains("network"),
            "{closed}"
        );
        assert!(
            profile(&layout, None, true)
                .0
                .ends_with("(allow network-outbound (remote unix-socket))\n")
        );
    }
}
