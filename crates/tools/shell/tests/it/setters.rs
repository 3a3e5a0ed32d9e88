//! What a host can set on the shell tools.

use serde_json::json;
use toolyard_bash_analyzer::{Operands, Program};
use toolyard_core::Tool;
use toolyard_shell::{Bash, PowerShell};

use crate::fixture::{ASKS, Project, call, check};

#[tokio::test]
async fn a_program_that_the_host_calls_read_only_needs_no_rule_within_its_table() {
    let project = Project::new();
    let bin = project.outside.join("bin");
    project.file(bin.join("forge"), "#!/bin/sh\n");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let session = |bash: Bash| {
        let runtime = project.runtime(bash).env_policy(project.environment().set("PATH", &path));
        runtime.build().unwrap().session(&project.work).unwrap()
    };
    check(&session(Bash::new()), &[("forge -a", ASKS)]).await;

    let forge = Program::new("forge", Operands::Files).short_flags("a");
    let informed = session(Bash::new().read_only_program(forge));
    check(&informed, &[("forge -a", None), ("forge -z", ASKS)]).await;
}

#[tokio::test]
async fn powershell_starts_the_program_that_the_host_names() {
    let project = Project::new();
    let program = project.file(project.outside.join("stand-in"), "#!/bin/sh\necho the stand-in\n");
    let session = project.bypass(PowerShell::new().program(program));
    let result = call(&session, "PowerShell", json!({"command": "Get-Date"})).await;
    assert_eq!(result.text().lines().next(), Some("the stand-in"));
}

#[test]
fn powershell_offers_background_jobs_only_if_the_host_does() {
    for offered in [true, false] {
        let schema = PowerShell::new().background_jobs(offered).input_schema();
        assert_eq!(schema["properties"].get("run_in_background").is_some(), offered);
    }
}
