//! Records a small real library, changes it, and runs the checker on what rustdoc and cargo say.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const SOURCE: &str = "
pub fn start() {}
pub trait Tool: Send {
    type Input;
    const LIMIT: u8 = 1;
    fn call(&self);
    fn title(&self) {}
    // more of Tool
}
pub trait Closed: sealed::Sealed {
    // more of Closed
}
mod sealed {
    pub trait Sealed {}
}
// more items
";

const MANIFEST: &str = r#"
[package]
name = "toolyard-sample"
version = "0.1.0"
edition = "2024"

[dependencies]
toolyard-part = { path = "part" }

[features]
default = ["browser", "fs"]
browser = ["web"]
fs = []
pdf = ["toolyard-part/pdf"]
spare = []
web = []

[workspace]
"#;

const PART_MANIFEST: &str = r#"
[package]
name = "toolyard-part"
edition = "2024"
publish = false

[features]
pdf = []
"#;

struct Library {
    folder: PathBuf,
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

fn succeed(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", errors(&output));
    output.stdout
}

impl Library {
    /// The sample, recorded, in a folder named after the test.
    fn recorded() -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("api").join(test);
        let _ = fs::remove_dir_all(&folder);
        for inner in ["api", "src", "part/src"] {
            fs::create_dir_all(folder.join(inner)).unwrap();
        }
        fs::write(folder.join("Cargo.toml"), MANIFEST).unwrap();
        fs::write(folder.join("src/lib.rs"), SOURCE).unwrap();
        fs::write(folder.join("part/Cargo.toml"), PART_MANIFEST).unwrap();
        fs::write(folder.join("part/src/lib.rs"), "").unwrap();
        let library = Self { folder };
        library.describe();
        succeed(library.checker().arg("--record"));
        library
    }

    fn describe(&self) {
        let mut rustdoc = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/rustdoc"));
        rustdoc.args(["src/lib.rs", "--crate-name=toolyard_sample", "--edition=2024"]);
        rustdoc.args(["-Zunstable-options", "--output-format=json"]);
        succeed(rustdoc.current_dir(&self.folder));

        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
        let metadata = succeed(cargo.current_dir(&self.folder));
        fs::write(self.folder.join("metadata.json"), metadata).unwrap();
    }

    fn checker(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_api-snapshot"));
        command.args(["metadata.json", "doc", "api"]).current_dir(&self.folder);
        command
    }

    fn record(&self) -> String {
        fs::read_to_string(self.folder.join("api/toolyard_sample.txt")).unwrap()
    }

    fn change(self, file: &str, old: &str, new: &str) -> Self {
        let path = self.folder.join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.contains(old), "{file} has no {old}");
        fs::write(path, text.replace(old, new)).unwrap();
        self.describe();
        self
    }

    /// The check fails with this fault, and `--record` neither passes nor writes.
    fn assert_breaks(&self, fault: &str) {
        let before = self.record();
        for flags in [&[][..], &["--record"]] {
            let output = self.checker().args(flags).output().unwrap();
            assert!(!output.status.success(), "it passed with {flags:?}");
            assert!(errors(&output).contains(fault), "{}", errors(&output));
        }
        assert_eq!(self.record(), before);
    }

    /// The check fails until the change is recorded, and then passes.
    fn assert_needs_recording(&self) {
        let output = self.checker().output().unwrap();
        assert!(!output.status.success());
        assert!(errors(&output).contains("run .ci/api/check --record"), "{}", errors(&output));
        succeed(self.checker().arg("--record"));
        succeed(&mut self.checker());
    }
}

fn with_source(old: &str, new: &str) -> Library {
    Library::recorded().change("src/lib.rs", old, new)
}

fn with_manifest(old: &str, new: &str) -> Library {
    Library::recorded().change("Cargo.toml", old, new)
}

#[test]
fn an_unchanged_library_passes() {
    let library = Library::recorded();
    assert!(library.record().contains("pub fn toolyard_sample::start()"));
    succeed(&mut library.checker());
}

#[test]
fn a_removed_item_breaks() {
    with_source("pub fn start() {}", "").assert_breaks("users: pub fn toolyard_sample::start()");
}

#[test]
fn a_library_that_is_no_longer_published_breaks() {
    with_manifest("[package]", "[package]\npublish = false").assert_breaks("no longer published");
}

#[test]
fn a_new_required_method_breaks() {
    with_source("// more of Tool", "fn stop(&self);")
        .assert_breaks("implementors: required toolyard_sample::Tool::stop");
}

#[test]
fn a_new_required_type_breaks() {
    with_source("// more of Tool", "type Output: Send;")
        .assert_breaks("implementors: required toolyard_sample::Tool::Output");
}

#[test]
fn a_method_that_loses_its_default_breaks() {
    with_source("fn title(&self) {}", "fn title(&self);")
        .assert_breaks("implementors: required toolyard_sample::Tool::title");
}

#[test]
fn a_constant_that_loses_its_default_breaks() {
    with_source("u8 = 1;", "u8;")
        .assert_breaks("implementors: required toolyard_sample::Tool::LIMIT");
}

#[test]
fn a_public_supertrait_does_not_seal() {
    let library = with_source("// more items", "pub trait Child: Tool { /* more */ }");
    library.assert_needs_recording();
    library
        .change("src/lib.rs", "/* more */", "fn stop(&self);")
        .assert_breaks("implementors: required toolyard_sample::Child::stop");
}

#[test]
fn a_method_may_gain_a_default_and_must_then_keep_it() {
    let library = with_source("fn call(&self);", "fn call(&self) {}");
    library.assert_needs_recording();
    library
        .change("src/lib.rs", "fn call(&self) {}", "fn call(&self);")
        .assert_breaks("implementors: required toolyard_sample::Tool::call");
}

#[test]
fn a_new_method_with_a_default_is_an_addition() {
    with_source("// more of Tool", "fn stop(&self) {}").assert_needs_recording();
}

#[test]
fn a_sealed_trait_may_require_more() {
    with_source("// more of Closed", "fn stop(&self);").assert_needs_recording();
}

#[test]
fn a_new_trait_may_require_anything() {
    with_source("// more items", "pub trait Toolbox { fn open(&self); }").assert_needs_recording();
}

#[test]
fn a_removed_feature_breaks() {
    with_manifest("spare = []", "").assert_breaks("users: feature spare");
}

#[test]
fn a_feature_dropped_from_default_breaks() {
    with_manifest(r#", "fs"]"#, "]").assert_breaks("users: feature default turns on fs");
}

#[test]
fn a_feature_that_turns_on_less_breaks() {
    let library = with_manifest(r#"["web"]"#, "[]");
    library.assert_breaks("users: feature browser turns on web");
    library.assert_breaks("users: feature default turns on web");
}

#[test]
fn a_feature_that_turns_on_less_in_another_member_breaks() {
    with_manifest(r#"["toolyard-part/pdf"]"#, "[]")
        .assert_breaks("users: feature pdf turns on toolyard-part/pdf");
}

#[test]
fn a_feature_may_be_turned_on_through_a_new_one() {
    with_manifest(r#", "fs"]"#, ", \"files\"]\nfiles = [\"fs\"]").assert_needs_recording();
}
