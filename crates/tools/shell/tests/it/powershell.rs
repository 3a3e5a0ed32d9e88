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
        (r"& 'C:\Program Files\Git\cmd\git.exe' push", DENIED),
        (".'git' push", DENIED),
        ("Remove-Item a", DENIED),
        ("git add . && git push 2>&1", DENIED),
        ("git `\n  push", DENIED),
        ("$out = git push", DENIED),
        ("[string]$out=git push", DENIED),
        ("$all = @{ a = 1; b = git push }", DENIED),
        ("foreach ($line in git push) { $line }", DENIED),
        ("if ($?) { echo a } git push", DENIED),
        ("function Send($a){return git push}", DENIED),
        ("echo \"it's $(git push)\"", DENIED),
        ("# it's time\ngit push # isn't it", DENIED),
        ("ls | % { rm $_ }", DENIED),
        ("deploy now", ASKS),
        ("& $program push", ASKS),
        (". (Get-Command git) push", ASKS),
        ("git $what", ASKS),
        ("git @arguments", ASKS),
        ("git ('pu' + 'sh')", ASKS),
        ("g`it push", ASKS),
        ("iex $text", ASKS),
        ("Start-Process git -ArgumentList push", ASKS),
        ("cmd /c git push", ASKS),
        ("Set-Alias g git; g push", ASKS),
        ("[Diagnostics.Process]::Start('git', 'push')", ASKS),
        ("echo @\"\n$($a)\n\"@", ASKS),
        (&"(".repeat(5000), ASKS),
    ] {
        assert_eq!(pwsh(&session, command).await.0, expected, "{command}");
    }
}

#[tokio::test]
async fn a_few_bash_rules_leave_ordinary_lines_alone() {
    let project = Project::new();
    let stand_in = project.file(project.outside.join("pwsh"), "#!/bin/sh\ncat >/dev/null\n");
    let mut session = project.session(PowerShell::new().program(stand_in)).allow("PowerShell");
    for rule in ["Bash(git push --force *)", "Bash(rm -rf *)", "Bash(curl *)", "Bash(sudo *)"] {
        session = session.deny(rule);
    }
    let session = session.ask("Bash(npm publish *)").build().unwrap();
    let mut stopped = Vec::new();
    for command in [
        "git status 2>&1 | Select-Object -First 5",
        "npm ci && npm test > $null",
        "git commit -m 'Drop it; curl is not needed (sudo neither)'",
        "git commit -m @'\nIt's done\n\ncurl is gone\n'@",
        "$env:CI = 'true'; dotnet test --filter \"Name=$name\"",
        "Get-ChildItem -Recurse *.cs | Where-Object { $_.Length -gt 1kb } | % { $_.FullName }",
        "ls | sort Length | select -First 3 @{n='Size';e={[math]::Round($_.Length / 1MB, 2)}}",
        "$files = @(git diff --name-only); Write-Host \"Changed: $($files.Count)`n\"",
        "if (-not (Test-Path $dir)) { New-Item -ItemType Directory $dir } else { cd $dir }",
        "foreach ($f in $files) { (Get-Content $f -Raw).Replace('a', 'b') | Set-Content $f }",
        "try { python .\\run.py ${env:TARGET} } catch { Write-Error $_; exit 1 }",
        r"& 'C:\Program Files\dotnet\dotnet.exe' build # as curl would",
        r". .\.venv\Scripts\Activate.ps1; pytest -q",
        "Remove-Item $file -Force; echo $LASTEXITCODE; cat $log -Tail 5",
    ] {
        if pwsh(&session, command).await.0.is_some() {
            stopped.push(command);
        }
    }
    assert_eq!(stopped, [""; 0]);
    assert_eq!(pwsh(&session, "Remove-Item build -Recurse -Force").await.0, DENIED);
}
