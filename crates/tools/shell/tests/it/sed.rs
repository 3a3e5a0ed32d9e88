use toolyard_core::FailureKind;
use toolyard_shell::Bash;

use crate::fixture::*;

const EDIT: &str = "sed -i 's/one/two/' a.txt";

#[tokio::test]
async fn the_prompt_shows_the_diff_and_that_is_what_is_written() {
    let project = Project::new();
    project.file("a.txt", "\u{feff}keep\r\none one");
    let approver = Approver::new(|| ());
    // With no sed to run, only the edit that was worked out can succeed.
    let runtime = project.runtime(Bash::new()).env_policy(project.environment().set("PATH", "/no"));
    let session =
        runtime.build().unwrap().session_builder(&project.work).prompter(approver.clone());
    assert_eq!(bash(&session.build().unwrap(), EDIT).await, ok("(no output)"));
    let diff = approver.last().diff.unwrap();
    assert!(diff.contains("-one one") && diff.contains("+two one"), "{diff}");
    assert_eq!(project.read("a.txt").unwrap(), "\u{feff}keep\r\ntwo one");
}

#[tokio::test]
async fn a_program_of_the_hosts_choosing_runs_the_real_sed_on_the_files_that_it_sees() {
    for shell in [Bash::new(), Bash::zsh()] {
        let project = Project::new();
        project.file("a.txt", "one here\n");
        let far = project.file(project.outside.join("a.txt"), "one there\n");
        let script = format!("#!/bin/sh\ncd {} && exec bash \"$@\"\n", project.outside.display());
        let wrapper = project.file("enter", &script);
        project.sh("chmod +x enter");
        let approver = Approver::new(|| ());
        let session = project.session(shell.program(wrapper)).prompter(approver.clone());
        assert_eq!(bash(&session.build().unwrap(), EDIT).await, ok("(no output)"));
        assert_eq!(approver.last().diff, None);
        assert_eq!(project.read("a.txt").unwrap(), "one here\n");
        assert_eq!(project.read(far).unwrap(), "two there\n");
    }
}

#[tokio::test]
async fn a_file_that_changed_at_the_prompt_is_left_alone() {
    let project = Project::new();
    let file = project.file("a.txt", "one\n");
    let approver = Approver::new(move || std::fs::write(&file, "one more\n").unwrap());
    let session = project.session(Bash::new()).prompter(approver).build().unwrap();
    assert_eq!(bash(&session, EDIT).await.0, Some(FailureKind::Failed));
    assert_eq!(project.read("a.txt").unwrap(), "one more\n");
}

#[tokio::test]
async fn a_link_is_replaced_and_its_other_name_keeps_its_text_as_with_sed() {
    for link in ["ln -s b.txt a.txt", "ln b.txt a.txt"] {
        let project = Project::new();
        project.file("b.txt", "one\n");
        project.sh(link);
        check(&project.bash(), &[(EDIT, None)]).await;
        assert_eq!(["a.txt", "b.txt"].map(|name| project.read(name).unwrap()), ["two\n", "one\n"]);
    }
}

#[tokio::test]
async fn utf8_is_not_put_into_a_file_of_another_encoding() {
    let project = Project::new();
    let file = project.file("a.txt", "");
    std::fs::write(&file, b"caf\xe9\none\n").unwrap();
    let commands = [("sed -i 's/one/été/' a.txt", Some(FailureKind::Failed)), (EDIT, None)];
    check(&project.bash(), &commands).await;
    assert_eq!(std::fs::read(&file).unwrap(), b"caf\xe9\ntwo\n");
}
