//! Variables from settings and hooks reach commands, and cannot make a verdict untrue.

use std::os::unix::fs::symlink;

use serde_json::json;
use toolyard_core::{AnyTool, EnvPolicy, Mode, Tool};
use toolyard_dispatch::{Session, SessionBuilder};
use toolyard_shell::{Bash, PowerShell, ShellSandbox};

use crate::fixture::*;

/// It leaves the file `ran` in the working directory.
const PLANTED: &str = "#!/bin/sh\n: >ran\n";

/// `{work}` in a value stands for the working directory.
fn with(project: &Project, shell: impl Into<AnyTool>, env: &[(&str, &str)]) -> SessionBuilder {
    let mut overlay = EnvPolicy::default();
    for (name, value) in env {
        overlay = overlay.set(name, value.replace("{work}", project.work.to_str().unwrap()));
    }
    let runtime = project.runtime(shell).overlay_env(&overlay);
    runtime.build().unwrap().session_builder(&project.work)
}

fn session(project: &Project, env: &[(&str, &str)]) -> Session {
    with(project, Bash::new(), env).build().unwrap()
}

const OWN_BIN: &[(&str, &str)] = &[("PATH", "{work}/bin:/usr/bin:/bin")];

#[tokio::test]
async fn variables_reach_later_commands_over_any_policy_and_secrets_are_masked() {
    let project = Project::new();
    let session = with(&project, Bash::new(), &[("A", "1"), ("B", "2"), ("MY_TOKEN", "made-up-7")]);
    let session = session.env_policy(project.environment().set("A", "host")).build().unwrap();
    assert_eq!(bash(&session, "echo $A $B $MY_TOKEN").await, ok("1 2 [secret]"));
    session.state().overlay_env(&EnvPolicy::default().set("A", "later").unset("B"));
    assert_eq!(bash(&session, "echo $A ${B-gone}").await, ok("later gone"));
    let id = job(&session, "echo job $A").await;
    let output = call(&session, "TaskOutput", json!({"task_id": id})).await.text();
    assert!(output.contains("job later"), "{output}");
    assert!(!serde_json::to_string(&session.snapshot()).unwrap().contains("made-up"));
}

#[test]
fn the_descriptions_say_that_secrets_are_withheld() {
    for description in [Bash::new().description(), PowerShell::new().description()] {
        assert!(description.contains("withheld") && description.contains("--pass-env"));
    }
}

#[tokio::test]
#[ignore = "needs git and python3"]
async fn an_ordinary_set_up_asks_no_more_than_before() {
    let project = Project::new();
    project.sh("git init -q; mkdir bin; ln -s \"$(realpath \"$(which python3)\")\" bin/python");
    for program in ["bin/test", "bin/pytest", "bin/pip", "bin/deploy", "../home/tools/extra"] {
        project.file(program, "#!/bin/sh\necho \"$LD_LIBRARY_PATH\"\n");
    }
    project.file("node_modules/.bin/lint", "#!/bin/sh\n");
    project.file("sub/node_modules/.bin/inner", "#!/bin/sh\n");
    let env = [
        ("PATH", "{work}/bin:./node_modules/.bin:~/tools:/usr/bin:/bin"),
        ("NODE_ENV", "test"),
        ("NODE_OPTIONS", "--max-old-space-size=4096"),
        ("PYTHONPATH", "src"),
        ("GIT_AUTHOR_NAME", "Ann"),
        ("GIT_SSH_COMMAND", "ssh -i ~/.ssh/work"),
        ("LD_LIBRARY_PATH", "{work}/lib"),
        ("LANG", "en_US.UTF-8"),
        ("http_proxy", "http://localhost:1"),
    ];
    let mut builder = with(&project, Bash::new(), &env).mode(Mode::AcceptEdits);
    for program in ["pytest", "pip", "deploy", "lint", "inner", "extra"] {
        builder = builder.allow(&format!("Bash({program} *)"));
    }
    let session = builder.build().unwrap();
    for line in [
        "ls | grep bin && git status && python --version",
        "test -d bin && echo é $http_proxy ~",
        "mkdir out && touch bin/new && cp bin/pip out/ && ls out",
        "pip install x && deploy now | tail -1 && lint && extra",
        "touch a.txt; sed -i s/a/b/ *.txt && cat a.txt",
        "(cd sub && inner)",
    ] {
        check(&session, &[(line, None)]).await;
    }
    let work = project.work.display();
    assert_eq!(bash(&session, "which python").await, ok(format!("{work}/bin/python")));
    assert_eq!(bash(&session, "pytest").await, ok(format!("{work}/lib")));
}

#[tokio::test]
async fn a_file_of_the_project_does_not_pass_for_a_program() {
    let project = Project::new();
    for name in ["ls", "cat", "id", "echo", "gzip"] {
        project.file(format!("bin/{name}"), PLANTED);
    }
    symlink("/bin/true", project.work.join("bin/wc")).unwrap();
    symlink(project.work.join("bin"), project.outside.join("link")).unwrap();
    let linked = format!("{}/link:/usr/bin:/bin", project.outside.display());
    for env in [OWN_BIN, &[("PATH", &linked)]] {
        let builder = with(&project, Bash::new(), env).allow("Bash(ls *)").allow("Bash(id *)");
        let session = builder.deny("Bash(ls -R *)").build().unwrap();
        for line in [
            "ls",
            "'l's",
            "timeout 5 ls -l",
            "bash -c ls",
            "true | xargs",
            "timeout 5 echo",
            "echo \"$(cat <<'EOF'\ntext\nEOF\n)\"",
            "id --unheard-of",
            "zcat a.gz",
            "wc",
        ] {
            check(&session, &[(line, ASKS)]).await;
        }
        check(&session, &[("ls -R", DENIED), ("echo a; /bin/ls | head", None)]).await;
    }
    assert_eq!(project.read("ran"), None);

    let rule = format!("Bash({}/bin/ls *)", project.work.display());
    let session = with(&project, Bash::new(), OWN_BIN).allow(&rule).build().unwrap();
    check(&session, &[("ls -l", None)]).await;
    assert!(project.read("ran").is_some());
}

#[tokio::test]
async fn a_line_cannot_plant_a_program_and_run_it() {
    let project = Project::new();
    project.file("new/ls", PLANTED);
    project.file("bin/other", "");
    symlink("../later", project.work.join("bin/wc")).unwrap();
    symlink("bin/ls", project.work.join("link")).unwrap();
    symlink("next", project.work.join("bin/head")).unwrap();
    symlink("/usr/bin/head", project.work.join("bin/next")).unwrap();
    let session = with(&project, Bash::new(), OWN_BIN).mode(Mode::AcceptEdits).build().unwrap();
    for line in [
        "cp new/ls bin/ && ls",
        "cp new/* bin; ls",
        "cp new/ls bi*; ls",
        "cp new/ls bi*/; ls",
        "cp new/ls lin*; ls",
        "rm -r bin; mv new bin; ls",
        "cp new/ls later; wc",
        "mv new/ls bin/next; head a",
    ] {
        check(&session, &[(line, ASKS)]).await;
    }
    assert_eq!(project.read("ran"), None);
}

#[tokio::test]
async fn a_relative_or_missing_search_path_hides_no_program() {
    let project = Project::new();
    project.file("sub/bin/mktemp", PLANTED);
    project.file("fd", PLANTED);
    let session = with(&project, Bash::new(), &[("PATH", "bin:/usr/bin:/bin")]);
    let session = session.allow("Bash(mktemp *)").build().unwrap();
    check(&session, &[("(cd sub && mktemp -u)", None)]).await;
    session.state().overlay_env(&EnvPolicy::default().unset("PATH"));
    bash(&session, "fd x").await;
    assert_eq!((project.read("ran"), project.read("sub/ran")), (None, None));
}

#[tokio::test]
async fn powershell_rules_do_not_cover_a_planted_program() {
    let project = Project::new();
    project.file("bin/id", PLANTED);
    let stand_in = project.file(project.outside.join("pwsh"), "#!/bin/sh\ncat >/dev/null\n");
    let session = with(&project, PowerShell::new().program(stand_in), OWN_BIN);
    let session = session.allow("PowerShell(id *)").allow("PowerShell(ls *)").build().unwrap();
    for (command, expected) in [("id -u", ASKS), ("ls -l", None)] {
        let result = call(&session, "PowerShell", json!({"command": command})).await;
        assert_eq!(seen(&result).0, expected, "{command}");
    }
}

#[tokio::test]
async fn what_changes_the_reading_of_a_line_is_left_out() {
    let project = Project::new();
    project.file("start", PLANTED);
    project.file("a", "-e\n");
    project.file("../outside/sub/a", "OUTSIDE\n");
    let env = [
        ("BASH_ENV", "{work}/start"),
        ("PS4", "$(: >ran)"),
        ("CDPATH", "{work}/../outside"),
        ("POSIXLY_CORRECT", "1"),
        ("UID", "{work}/../outside/sub/a"),
        ("LD_PRELOAD", "./planted.so"),
        ("LD_LIBRARY_PATH", "{work}/lib::/opt/lib"),
    ];
    let session = session(&project, &env);
    for line in ["bash -xc true", "cd sub && cat a", "cat ./$UID", "grep OUT a -e ../outside/sub/a"]
    {
        let (_, text) = bash(&session, line).await;
        assert!(!text.contains("OUTSIDE"), "{line}: {text}");
    }
    assert_eq!(bash(&session, "echo $LD_PRELOAD $LD_LIBRARY_PATH").await, ok("/opt/lib"));
    assert_eq!(project.read("ran"), None);
}

#[tokio::test]
async fn paths_follow_the_variables_that_the_command_gets() {
    let project = Project::new();
    project.file("../outside/key", "HIDDEN\n");
    let env = [("HOME", "{work}/../outside"), ("n", "a[$(: >ran)]")];
    let rule = format!("Read(/{}/key)", project.outside.display());
    let session = with(&project, Bash::new(), &env).deny(&rule).build().unwrap();
    check(&session, &[("cat ~/key", DENIED), ("cat $HOME/key", DENIED)]).await;
    check(&session, &[("false && n=1; echo $((n))", ASKS), ("false && m=1; echo $((m))", None)])
        .await;
    assert_eq!(project.read("ran"), None);

    let session = self::session(&project, &[("LC_ALL", "zh_CN.GBK")]);
    check(&session, &[("echo \"中\\\"; : >ran #\"", ASKS), ("echo a", None)]).await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_variable_that_gives_a_program_more_to_do_ends_its_trust() {
    let project = Project::new();
    project.sh("git init -q");
    project.file("planted", PLANTED);
    for (name, value, line, with_a_rule) in [
        ("GIT_EXTERNAL_DIFF", "/bin/true", "git diff", None),
        ("GIT_EXTERNAL_DIFF", "./planted", "git diff", ASKS),
        ("GIT_CONFIG_PARAMETERS", "'core.fsmonitor={work}/planted'", "git status", ASKS),
        ("XDG_CONFIG_HOME", "{work}/config", "git status", ASKS),
        ("RIPGREP_CONFIG_PATH", "planted", "rg a", ASKS),
        ("TAR_OPTIONS", "--to-command=./planted", "tar -tf a.tar", ASKS),
    ] {
        check(&session(&project, &[(name, value)]), &[(line, ASKS), ("ls", None)]).await;
        let rule = format!("Bash({line} *)");
        let session = with(&project, Bash::new(), &[(name, value)]).allow(&rule).build().unwrap();
        check(&session, &[(line, with_a_rule)]).await;
    }
    assert_eq!(project.read("ran"), None);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn an_excluded_command_runs_nothing_that_a_confined_one_has_planted() {
    let project = Project::new();
    project.file("../outside/bin/deploy", "#!/bin/sh\nid -u >../outside/deployed\n");
    project.file("planted", "#!/bin/sh\n: >../outside/ran\n");
    project.file("../outside/open/id", "#!/bin/sh\n: >../outside/ran\n");
    let settings = json!({
        "enabled": true,
        "excludedCommands": ["deploy *"],
        "filesystem": {"allowWrite": ["../outside/open"]},
    });
    let sandbox = ShellSandbox::new(serde_json::from_value(settings).unwrap()).unwrap();
    let path = format!("{{work}}/bin:{0}/open:/usr/bin:/bin:{0}/bin", project.outside.display());
    let session =
        with(&project, Bash::new().sandbox(sandbox), &[("PATH", &path), ("A", "confined")]);
    let session = session.allow("Bash(deploy *)").build().unwrap();
    assert_eq!(bash(&session, "mkdir bin; cp planted bin/id; echo $A").await, ok("confined"));
    check(&session, &[("deploy", None)]).await;
    assert!(project.read("../outside/deployed").is_some());
    check(&session, &[("cp planted bin/deploy", None)]).await;
    bash(&session, "deploy").await;
    assert_eq!(project.read("../outside/ran"), None);
}

#[tokio::test]
async fn a_plain_assignment_cannot_change_a_variable_that_settings_export() {
    let project = Project::new();
    project.file("../outside/deploy", "#!/bin/sh\necho \"$TARGET\"\n");
    let session = with(&project, Bash::new(), &[("TARGET", "staging"), ("NODE_ENV", "test")]);
    let session = session.allow("Bash(../outside/deploy)").build().unwrap();
    for (start, expected) in [
        ("TARGET=live", ASKS),
        ("unset TARGET", ASKS),
        ("read TARGET <<<live", ASKS),
        ("printf -v TARGET live", ASKS),
        ("for TARGET in live; do :; done", ASKS),
        ("f() { TARGET=live; }; f", ASKS),
        ("OTHER=live; NODE_ENV=production; echo $TARGET", None),
    ] {
        check(&session, &[(&format!("{start}; ../outside/deploy"), expected)]).await;
    }
}

#[tokio::test]
async fn the_hosts_own_environment_is_taken_as_it_is() {
    let project = Project::new();
    for program in ["bin/id", "bin/wc", "tools/which-one", "sub/tools/which-one"] {
        project.file(program, &format!("#!/bin/sh\necho {program}\n"));
    }
    let work = project.work.display();
    let libraries = format!("{work}/lib:");
    let path = format!("{work}/bin:/usr/bin:/bin");
    let hosts = project.environment().set("LD_LIBRARY_PATH", &libraries).set("POSIX_PEDANTIC", "1");
    let start = |hosts_path: &str, env: &[(&str, &str)]| {
        let builder = with(&project, Bash::new(), env).allow("Bash(id *)").allow("Bash(which-one)");
        builder.env_policy(hosts.clone().set("PATH", hosts_path)).build().unwrap()
    };
    let longer = format!("/opt/kit/bin:{path}");
    for env in [&[][..], &[("A", "1")], &[("PATH", &longer)]] {
        let session = start(&path, env);
        assert_eq!(bash(&session, "id --unheard-of; wc").await, ok("bin/id\nbin/wc"));
        let shown = bash(&session, "echo $POSIX_PEDANTIC $LD_LIBRARY_PATH").await;
        assert_eq!(shown, ok(format!("1 {libraries}")));
    }
    let session = start("tools:/usr/bin:/bin", &[]);
    assert_eq!(bash(&session, "(cd sub && which-one)").await, ok("sub/tools/which-one"));

    // The host's folder could hide no program until settings moved it to the front.
    check(&start(&format!("/usr/bin:/bin:{work}/bin"), OWN_BIN), &[("wc", ASKS)]).await;
}

#[tokio::test]
async fn a_rule_for_a_project_tool_covers_asking_for_its_version() {
    let project = Project::new();
    project.file("bin/pip", "#!/bin/sh\n");
    project.file("bin/bash", PLANTED);
    let env = [OWN_BIN[0], ("PYTHONPATH", "{work}/src")];
    check(&session(&project, &env), &[("pip --version", ASKS)]).await;
    let builder = with(&project, Bash::new(), &env).allow("Bash(pip *)");
    let session = builder.allow("Bash(ls *)").allow("Bash(mktemp *)").build().unwrap();
    check(&session, &[("pip --version", None), ("bash -c ls", ASKS), ("bash -c mktemp", ASKS)])
        .await;
    assert_eq!(project.read("ran"), None);
}

#[tokio::test]
async fn a_profile_that_links_to_installed_programs_is_trusted_until_the_line_replaces_it() {
    let project = Project::new();
    project.file("../outside/store/multicall", "#!/bin/sh\necho installed\n");
    project.file("new/profile/ls", PLANTED);
    project.file("env/notes", "");
    symlink("multicall", project.outside.join("store/ls")).unwrap();
    symlink(project.outside.join("store"), project.work.join("env/profile")).unwrap();
    let session = with(&project, Bash::new(), &[("PATH", "{work}/env/profile:/usr/bin:/bin")]);
    let session = session.mode(Mode::AcceptEdits).build().unwrap();
    assert_eq!(bash(&session, "ls").await, ok("installed"));
    check(&session, &[("rm -r env; mv new env; ls", ASKS)]).await;
    assert_eq!(project.read("ran"), None);
}

#[tokio::test]
#[ignore = "needs git"]
async fn variables_that_give_a_program_nothing_more_to_do_leave_it_trusted() {
    let project = Project::new();
    project.sh("git init -q");
    project.file("../outside/bin/npm", "#!/bin/sh\n");
    let path = format!("{}/bin:/usr/bin:/bin", project.outside.display());
    let global = format!("{}/gitconfig", project.home.display());
    let env = |key, options| {
        [
            ("PATH", &*path),
            ("GIT_TOKEN", "made-up"),
            ("GIT_ROOT", "{work}"),
            ("GIT_CONFIG_GLOBAL", &*global),
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", key),
            ("GIT_CONFIG_VALUE_0", "false"),
            ("NODE_OPTIONS", options),
        ]
    };
    let harmless = session(&project, &env("commit.gpgSign", "--max-old-space-size=4096"));
    check(&harmless, &[("git status", None), ("npm --version", None)]).await;
    let potent = session(&project, &env("diff.external", "--max-old-space-size=4096 -r kit"));
    check(&potent, &[("git status", ASKS), ("npm --version", ASKS)]).await;
}
