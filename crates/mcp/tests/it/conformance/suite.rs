//! Runs the suite's program, and judges what it has checked.

use std::fmt::Write;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

use super::left_out;

const VERSIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// One scenario in one version of the protocol.
pub(super) struct Run {
    /// `client` or `server`.
    side: &'static str,
    pub(super) scenario: String,
    /// `None` for a scenario that belongs to neither version, such as an extension's.
    pub(super) version: Option<&'static str>,
    /// The checks that the manual says fail.
    excused: Vec<String>,
}

/// The runs of the scenarios that `is_wanted` picks and the manual does not leave out.
pub(super) async fn runs(side: &'static str, is_wanted: impl Fn(&str) -> bool) -> Vec<Run> {
    let listed = listed(side).await;
    let left_out = left_out::under(&format!("Of the {side}"));
    for name in &left_out {
        let scenario = name.split_once(':').map_or(name.as_str(), |(scenario, _)| scenario);
        let is_listed = listed.iter().any(|(each, _)| each == scenario);
        assert!(is_listed, "the manual leaves out {name}, which the suite does not have");
    }

    let only = std::env::var("SCENARIO").unwrap_or_default();
    let mut runs = Vec::new();
    for (scenario, its_versions) in listed {
        if left_out.contains(&scenario) || !is_wanted(&scenario) || !scenario.contains(&only) {
            continue;
        }
        let prefix = format!("{scenario}:");
        let excused = left_out.iter().filter_map(|name| name.strip_prefix(&prefix));
        let excused: Vec<_> = excused.map(str::to_owned).collect();
        let versions = VERSIONS.into_iter().filter(|version| its_versions.contains(version));
        let mut versions: Vec<_> = versions.map(Some).collect();
        if versions.is_empty() {
            versions.push(None);
        }
        for version in versions {
            runs.push(Run { side, scenario: scenario.clone(), version, excused: excused.clone() });
        }
    }
    assert!(!runs.is_empty() || !only.is_empty(), "there is nothing to run");
    runs
}

/// Each scenario's name and versions, from lines such as `  - ping [2025-06-18,2025-11-25]`.
async fn listed(side: &str) -> Vec<(String, String)> {
    let mut list = Command::new("mcp-conformance");
    let output = list.args(["list", &format!("--{side}")]).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut scenarios = Vec::new();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        if let Some(entry) = line.strip_prefix("  - ") {
            let (name, versions) = entry.split_once(' ').unwrap();
            scenarios.push((name.to_owned(), versions.to_owned()));
        }
    }
    scenarios
}

impl Run {
    /// Runs the suite with these further arguments. Returns what is wrong, or an empty text.
    pub(super) async fn faults(&self, arguments: &[&str]) -> String {
        let folder = tempfile::tempdir().unwrap();
        let mut suite = Command::new("mcp-conformance");
        suite.args([self.side, "--scenario", &self.scenario, "--timeout", "120000"]);
        if let Some(version) = self.version {
            suite.args(["--spec-version", version]);
        }
        suite.args(["--output-dir", "."]).args(arguments).current_dir(&folder);
        let output = suite.stdin(Stdio::null()).kill_on_drop(true).output().await.unwrap();

        let mut faults = match saved_checks(folder.path()) {
            Some(checks) => judge(&checks, &self.excused),
            None => "  The suite saved no checks.\n".to_owned(),
        };
        if faults.is_empty() && self.excused.is_empty() && !output.status.success() {
            faults = format!("  The suite failed: {}\n", String::from_utf8_lossy(&output.stderr));
        }
        if faults.is_empty() {
            return faults;
        }
        format!("{} in {}:\n{faults}", self.scenario, self.version.unwrap_or("its own version"))
    }
}

/// The suite puts the file in a folder that is named after the scenario and the time.
fn saved_checks(path: &Path) -> Option<Vec<Value>> {
    if path.ends_with("checks.json") {
        return serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    }
    std::fs::read_dir(path).ok()?.find_map(|entry| saved_checks(&entry.unwrap().path()))
}

fn judge(checks: &[Value], excused: &[String]) -> String {
    let mut faults = String::new();
    let mut failed = Vec::new();
    let mut has_passed_one = false;
    for check in checks {
        let id = check["id"].as_str().unwrap();
        match check["status"].as_str().unwrap() {
            // The suite adds the check of the messages' shapes to every scenario.
            "SUCCESS" => has_passed_one |= !id.starts_with("wire-schema"),
            "INFO" | "SKIPPED" => {}
            _ if excused.iter().any(|each| each == id) => failed.push(id),
            status => {
                let (what, why) = (&check["description"], &check["errorMessage"]);
                writeln!(
                    faults,
                    "  {status} {id}: {what} {why} {:.600}",
                    check["details"].to_string()
                )
                .unwrap();
            }
        }
    }
    for id in excused.iter().filter(|id| !failed.contains(&id.as_str())) {
        writeln!(faults, "  {id} does not fail, so take it out of the manual.").unwrap();
    }
    if !has_passed_one {
        faults += "  No check has passed.\n";
    }
    faults
}

#[test]
fn a_scenario_passes_only_if_something_was_checked_and_nothing_else_failed() {
    let passes = |checks: &[(&str, &str)], excused: &[String]| {
        let check = |(id, status): &(&str, &str)| serde_json::json!({"id": id, "status": status});
        judge(&checks.iter().map(check).collect::<Vec<_>>(), excused).is_empty()
    };
    assert!(passes(&[("a", "SUCCESS"), ("b", "SKIPPED")], &[]));
    assert!(!passes(&[("wire-schema-valid", "SUCCESS"), ("b", "SKIPPED"), ("c", "INFO")], &[]));
    assert!(!passes(&[("a", "SUCCESS"), ("b", "WARNING")], &[]));
    assert!(passes(&[("a", "SUCCESS"), ("b", "FAILURE")], &["b".to_owned()]));
    assert!(!passes(&[("a", "SUCCESS"), ("b", "SUCCESS")], &["b".to_owned()]));
}
