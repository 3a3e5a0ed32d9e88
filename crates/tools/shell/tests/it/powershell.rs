use serde_json::json;
use toolyard_dispatch::Session;
use toolyard_shell::{PowerShell, SandboxSettings, ShellSandbox};

use crate::fixture::*;

async fn pwsh(session: &Session, command: &str) -> Seen {
    seen(&call(session, "PowerShell", json!({ "command": command })).await)
}

#[tokio::test]
#[ignore = "needs pwsh"]
async fn text_codes_and_the_directory_come_through() {
    let project = Project::new();
    project.file("sub dir/a", "");
    let session = project.bypass(PowerShell::new());
    for (command, expected) in [
        ("\"日本 `\"$(1 + 1)`\"\"; 'it''s \\' # end", ok("日本 \"2\"\nit's \\")),
        ("sh -c 'echo out; echo err >&2; exit 7'", failed("out\nerr\nExit code 7")),
        ("throw 'broken'", failed("broken\nExit code 1")),
        ("Set-Location 'sub dir'; exit 3", failed("Exit code 3")),
        ("Get-ChildItem | Select-Object Name", ok("\nName\n----\na")),
    ] {
        assert_eq!(pwsh(&session, command).await, expected, "{command}");
    }
    for (command, cause) in [("Get-Item nosuch", "nosuch"), ("'ran'; if (", "if")] {
        let (failure, text) = pwsh(&session, command).await;
        assert!(failure.is_some() && text.contains(cause) && !text.contains('\u{1b}'), "{text}");
    }
}

#[tokio::test]
#[ignore = "needs pwsh"]
async fn it_shares_jobs() {
    let project = Project::new();
    let session = project.bypass(PowerShell::new());
    let input = json!({"command": "$PID; Start-Sleep 600", "run_in_background": true});
    let started = call(&session, "PowerShell", input).await.data;
    let output = || project.read(started["output_file"].as_str().unwrap()).unwrap();
    assert!(eventually(|| output().ends_with('\n')).await);
    call(&session, "TaskStop", json!({"task_id": started["job_id"]})).await;
    assert!(!is_running(&output()));
}

#[tokio::test]
#[ignore = "needs pwsh"]
async fn only_a_single_plain_command_is_matched_by_prefix() {
    let project = Project::new();
    let session = project.session(PowerShell::new()).allow("PowerShell(Write-Output *)");
    let session =
        session.allow("PowerShell(Get-Date | Out-Null)").deny("PowerShell(Remove-Item *)");
    let session = session.build().unwrap();
    for (command, expected) in [
        ("Write-Output 'a; b'", None),
        ("Get-Date | Out-Null", None),
        ("Get-Location", ASKS),
        ("Write-Output a; New-Item b", ASKS),
        ("Write-Output \"$(New-Item b)\"", ASKS),
        ("Write-Output a > b", ASKS),
        ("Write-Output (del b)", DENIED),
    ] {
        assert_eq!(pwsh(&session, command).await.0, expected, "{command}");
    }
}

#[tokio::test]
#[ignore = "needs pwsh and bubblewrap"]
async fn it_runs_in_the_sandbox() {
    let project = Project::new();
    let sandbox = ShellSandbox::new(SandboxSettings::enabled()).unwrap();
    let session = project.bypass(PowerShell::new().sandbox(sandbox));
    let (_, text) = pwsh(&session, "Set-Content a x; Set-Content ../outside/a x").await;
    assert_eq!(
        (project.read("a"), project.read("../outside/a")),
        (Some("x\n".into()), None),
        "{text}"
    );
}

#[tokio::test]
async fn bash_rules_restrict_the_same_program_here() {
    let project = Project::new();
    let stand_in = project.file(project.outside.join("pwsh"), "#!/bin/sh\ncat >/dev/null\n");
    let session = project.session(PowerShell::new().program(stand_in)).allow("PowerShell");
    let session = session.deny("Bash(git push *)").deny("Bash(rm *)").ask("Bash(deploy *)");
    let session = session.build().unwrap();
    for (command, expected) in [
        ("git status", None),
        ("git push", DENIED),
        ("echo a; GIT.exe 'push' origin", DENIED),
        (r"git -C 'a;b\' push", DENIED),
        ("timeout 5 nohup /usr/bin/git push", DENIED),
        ("bash -c 'git push'", DENIED),
        ("& 'rm' a", DENIED),
        ("Remove-Item a", DENIED),
        ("deploy now", ASKS),
        ("& $program push", ASKS),
    ] {
        assert_eq!(pwsh(&session, command).await.0, expected, "{command}");
    }
}
