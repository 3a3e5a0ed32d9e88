use toolyard_core::Mode;
use toolyard_shell::Bash;

use crate::fixture::*;

#[tokio::test]
async fn reading_inside_needs_no_rule_and_all_else_asks() {
    let project = Project::new();
    project.file("a.txt", "alpha\n");
    project.file(project.outside.join("far.txt"), "far\n");
    project.sh("mkdir links; ln -s ../../outside/far.txt links/far.txt");
    let session = project.session(Bash::new()).build().unwrap();
    let cases = [
        ("ls && grep -n alp a.txt 2>&1 | head -1", None),
        ("wc -l *.txt", None),
        ("cat ../outside/far.txt", ASKS),
        ("cat links/*.txt", ASKS),
        ("cat */../../outside/far.txt", ASKS),
        ("cat ~/x", ASKS),
        ("cat \"$(cat a.txt)\"", ASKS),
        ("cat a.txt > out", ASKS),
        ("sort -o out a.txt", ASKS),
    ];
    check(&session, &cases).await;
}

#[tokio::test]
async fn a_path_that_cd_reads_differently_asks() {
    let project = Project::new();
    project.file(project.outside.join("far.txt"), "far\n");
    project.sh("mkdir -p a/b/c; ln -s a/b/c link");
    let session = project.session(Bash::new()).build().unwrap();
    let cases = [("cd link/../.. && cat outside/far.txt", ASKS), ("cd a/b/../.. && ls", None)];
    check(&session, &cases).await;
}

#[tokio::test]
async fn a_glob_is_free_only_while_it_cannot_become_a_flag() {
    let project = Project::new();
    project.file("a.txt", "alpha\n");
    let session = project.session(Bash::new()).mode(Mode::AcceptEdits).build().unwrap();
    check(&session, &[("sort *.txt", None), ("touch ./-ob.txt; sort *.txt", ASKS)]).await;
    project.file("-ob.txt", "");
    check(&session, &[("sort *.txt", ASKS), ("sort ./*.txt", None)]).await;
}

#[tokio::test]
async fn every_part_needs_a_rule_and_a_rule_covers_only_operands_inside() {
    let project = Project::new();
    let session = project.session(Bash::new()).allow("Bash(touch *)").build().unwrap();
    let cases = [
        ("touch a | wc -l && timeout 5 touch b", None),
        ("touch c && mkdir d", ASKS),
        ("touch $(mkdir d)", ASKS),
        ("touch ../outside/c", ASKS),
        ("touch c > d", ASKS),
    ];
    check(&session, &cases).await;
    assert_eq!(bash(&session, "ls").await, ok("a\nb"));
}

#[tokio::test]
async fn deny_rules_and_safety_checks_hold_in_bypass_mode() {
    let project = Project::new();
    project.file("key.pem", "hidden");
    let session = project.session(Bash::new()).mode(Mode::BypassPermissions);
    let session = session.deny("Bash(mkdir *)").deny("Bash(echo * | cat)").deny("Read(*.pem)");
    let cases = [
        ("for x in a; do echo \"$(MODE=1 env timeout 5 mkdir $x)\"; done", DENIED),
        ("bash -c 'mkdir a'", DENIED),
        ("true && echo a 2>&1|cat", DENIED),
        ("echo a; true | cat", None),
        ("cat k*", DENIED),
        ("cat < key.pem", DENIED),
        ("\"$(echo mkdir)\" a", ASKS),
        ("echo x >> .envrc", ASKS),
        ("rm -rf ~/*", ASKS),
        ("rm -rf .", ASKS),
        ("echo 'mkdir a'", None),
    ];
    check(&session.build().unwrap(), &cases).await;
}

#[tokio::test]
async fn removing_some_files_of_the_project_is_not_removing_the_project() {
    let project = Project::new();
    project.sh("touch a.o b.tmp keep");
    let session = project.bash();
    check(&session, &[("rm *.o", None), ("find . -name '*.tmp' -delete", None)]).await;
    check(
        &session,
        &["find . -delete", "find . -type f | xargs rm", "rm -rf *"].map(|all| (all, ASKS)),
    )
    .await;
    assert_eq!(bash(&session, "ls").await, ok("keep"));
}

#[tokio::test]
async fn a_name_with_a_number_in_it_is_not_its_folder_unless_it_could_be() {
    let project = Project::new();
    project.file("keep", "");
    project.file("v-7/key.pem", "");
    let session = project.session(Bash::new()).mode(Mode::BypassPermissions);
    let session = session.build().unwrap();
    // The folder above holds the working directory and the home folder.
    let above = project.work.parent().unwrap().display();
    let harmless = [
        "out-$$",
        "$$",
        "$$.log",
        "$RANDOM",
        "$BASHPID",
        "out-$!",
        "\"out-$!\"",
        "a$$/b$RANDOM",
        "$((1 + $$))",
        "work$$",
        "out-$(date +%s)",
        "out-\"$x\"",
        "out-$EPOCHSECONDS",
    ];
    for name in harmless {
        check(&session, &[(&format!("rm -rf {above}/{name}"), None)]).await;
    }
    let grave = ["$!", "\"$!\"", "work$!", "\"$(wc -l <none)\"", "$EPOCHSECONDS"];
    for name in grave {
        check(&session, &[(&format!("rm -rf {above}/{name}"), ASKS)]).await;
    }
    let cases = [
        (&*format!("t={above}/out-$$; rm -rf \"$t\" $t"), None),
        (&format!("t=$!; rm -rf \"{above}/$t\""), ASKS),
        (&format!("sh -c 'rm -rf {above}/$RANDOM'"), ASKS),
        ("jobs -x rm -rf ~", ASKS),
    ];
    check(&session, &cases).await;
    let guarded = project.session(Bash::new()).mode(Mode::BypassPermissions).deny("Edit(v-7/**)");
    let cases = [("rm -rf v-$$", DENIED), ("rm -f v-$$/key.pem", DENIED), ("rm -f w-$$", None)];
    check(&guarded.build().unwrap(), &cases).await;
    assert_eq!(project.read("keep").as_deref(), Some(""));
}

#[tokio::test]
async fn plan_mode_lets_only_reading_through() {
    let project = Project::new();
    let session = project.session(Bash::new()).mode(Mode::Plan).allow("Bash").build().unwrap();
    check(&session, &[("ls", None), ("touch a", DENIED), ("ls > a", DENIED)]).await;
}

#[tokio::test]
async fn a_prompt_has_the_description_and_the_warnings() {
    let project = Project::new();
    let approver = Approver::new(|| ());
    let session = project.session(Bash::new()).prompter(approver.clone()).build().unwrap();
    call(&session, "Bash", serde_json::json!({"command": "rm -fr old", "description": "Tidy"}))
        .await;
    let request = approver.last();
    assert_eq!(
        (
            &*request.rendered,
            request.description.as_deref(),
            request.destructive,
            request.warnings.len()
        ),
        ("Bash(rm -fr old)", Some("Tidy"), true, 1)
    );
}
