//! The import table, and how much each layer makes its users compile.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

const FLOORS: [&[&str]; 7] = [
    &["core", "bash-analyzer", "process", "net", "media", "journal"],
    &["sandbox", "disk", "permissions", "hooks", "registry", "providers"],
    &["dispatch", "fs", "search", "shell", "web", "lsp", "planning", "triggers", "undo"],
    &["agent", "mcp", "remote", "rig", "test"],
    &["subagents"],
    &["toolyard"],
    &["cli", "worker"],
];

fn cargo(arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' ')).arg("--offline").current_dir(env!("CARGO_MANIFEST_DIR"));
    // A build that unifies features over the workspace would hide what one crate needs alone.
    let output = command.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Everything that is compiled for a package, itself included.
fn compiled_for(selection: &str) -> BTreeSet<String> {
    let tree = cargo(&format!("tree -e normal,build --prefix none -p {selection}"));
    tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect()
}

fn floor(package: &str) -> usize {
    let name = package.strip_prefix("toolyard-").unwrap_or(package);
    let found = FLOORS.iter().position(|floor| floor.contains(&name));
    found.unwrap_or_else(|| panic!("give {package} a floor, here and in docs/architecture.md"))
}

#[test]
fn crates_import_only_from_lower_floors_and_only_the_facade_imports_a_family() {
    let metadata: Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let (mut imports, mut wrong) = (0, Vec::new());
    for package in
        metadata["packages"].as_array().unwrap().iter().filter(|p| p["publish"].is_null())
    {
        let name = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let (Some(path), false) = (dependency["path"].as_str(), dependency["kind"] == "dev")
            else {
                continue;
            };
            let imported = dependency["name"].as_str().unwrap();
            let is_family = std::path::Path::new(path).parent().unwrap().ends_with("tools");
            imports += 1;
            if floor(imported) >= floor(name)
                || (is_family && name != "toolyard")
                || (name, imported) == ("toolyard-sandbox", "toolyard-core")
                || imported == "toolyard-rig"
            {
                wrong.push(format!("{name} imports {imported}"));
            }
        }
    }
    assert!(imports > 0 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_lowest_layers_stay_light() {
    for (package, most) in [("toolyard-core", 35), ("toolyard-bash-analyzer", 5)] {
        let compiled = compiled_for(package);
        assert!((1..=most).contains(&compiled.len()), "{package}: {compiled:?}");
    }
}

#[test]
fn heavy_crates_come_only_with_a_feature_that_needs_them() {
    let heavy = |selection: &str| {
        let compiled = compiled_for(selection);
        ["reqwest", "image", "lopdf", "gix"]
            .into_iter()
            .filter(|name| compiled.contains(*name))
            .collect::<Vec<_>>()
    };
    let facade = |features| heavy(&format!("toolyard --no-default-features --features {features}"));
    assert_eq!(facade("fs,search,shell,mcp,mcp-server"), [""; 0]);
    assert_eq!(facade("fs,image"), ["image"]);
    assert_eq!(facade("fs,pdf"), ["lopdf"]);
    assert_eq!(facade("fs,undo"), ["gix"]);
    assert_eq!(facade("hooks-http"), ["reqwest"]);
    assert_eq!(facade("web"), ["reqwest"]);
    for package in ["toolyard-agent", "toolyard-dispatch", "toolyard-test"] {
        assert_eq!(heavy(package), [""; 0], "{package}");
    }
}

#[test]
fn the_small_worker_has_no_http_client() {
    let compiled = compiled_for("toolyard-worker");
    assert!(compiled.contains("toolyard-shell"), "{compiled:?}");
    for client in ["reqwest", "h2", "rustls", "curl", "ureq", "toolyard-providers"] {
        assert!(!compiled.contains(client), "{client}");
    }
    // The sandbox's proxy reads `HTTPS_PROXY` with hyper-util. Without a version of HTTP among its
    // features, hyper cannot make a request.
    let tree = cargo("tree -e normal --prefix none -f {p}:{f} -p toolyard-worker");
    for line in tree.lines().filter(|line| line.starts_with("hyper")) {
        assert!(!line.contains("http1") && !line.contains("http2"), "{line}");
    }
}
