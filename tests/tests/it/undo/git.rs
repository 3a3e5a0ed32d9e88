//! Files that are borrowed from git.

use serde_json::json;
use toolyard::disk::ErrorKind;
use toolyard::prelude::*;

use super::{COMMIT_LARGE, GIT_SETTINGS, Project, bash, call, picture};

/// It copies nothing, so whatever comes back was borrowed.
fn borrowing_only(project: &Project) -> Session {
    project
        .builder(Runtime::builder())
        .extension(toolyard::undo::commands_within(0))
        .build()
        .unwrap()
}

#[tokio::test]
#[ignore = "needs git"]
async fn clean_files_come_from_git_and_its_folder_is_untouched() {
    for packing in ["true", "git gc -q", "git update-index --index-version 4 --split-index"] {
        let project =
            Project::with(&format!("mkdir src; seq 9 >src/a; seq 5 >b; {COMMIT_LARGE}; {packing}"));
        let times = "find .git -printf '%p %T@ %C@\n' | sort";
        let before = project.person(times);
        project.check_undo_of(&borrowing_only(&project), "rm -r src; echo x >>b").await;
        assert_eq!(project.person(times), before);
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repository_above_or_below_the_working_directory_lends_too() {
    let project =
        Project::with(&format!("seq 9 >a; mv a a.txt; truncate -s 9M more; cd ..; {COMMIT_LARGE}"));
    project.check_undo_of(&borrowing_only(&project), "rm a.txt").await;
    let project = Project::with(&format!("mkdir inner; cd inner; seq 9 >a; {COMMIT_LARGE}"));
    project.check_undo_of(&borrowing_only(&project), "rm inner/a").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_exact_bytes_come_back_whatever_git_converts_and_its_programs_do_not_run() {
    let project = Project::with(&format!(
        r#"git init -q
        git config core.autocrlf true; git config core.safecrlf false
        git config core.attributesFile "$PWD/.git/more"; echo '*.more filter=rot' >.git/more
        git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'
        mkdir deep; echo '*.rot filter=rot' >deep/.gitattributes
        printf '*.id ident\n*.16 text working-tree-encoding=UTF-16LE\n' >.gitattributes
        printf 'a\r\nb\r\n' >crlf; printf 'a\r\nb\n' >mixed; printf 'a\nb\n' >lf
        echo secret >deep/a.rot; echo secret >a.more; echo '$Id: 123 $' >a.id; printf 'a\0\n\0' >a.16
        {COMMIT_LARGE}
        git config core.autocrlf false
        for key in core.fsmonitor filter.rot.clean filter.rot.smudge diff.external core.sshCommand; do
            git config $key 'touch ../ran'
        done"#
    ));
    project.check_undo_of(&project.session(), "rm -r crlf mixed lf deep a.*").await;
    assert!(!project.outside.join("ran").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_change_that_keeps_size_and_time_is_not_taken_for_the_blob() {
    let project = Project::with(&format!(
        "echo one >a; touch -d 2020-01-01 a; {COMMIT_LARGE}; echo two >a; touch -d 2020-01-01 a"
    ));
    project.check_undo_of(&project.session(), "rm a").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_file_whose_blob_has_gone_is_refused_and_one_that_was_kept_is_not() {
    let project = Project::with(&format!("echo one >a; echo two >b; {COMMIT_LARGE}"));
    let session = borrowing_only(&project);
    let first = bash(&session, "rm a").await;
    project.person("rm -rf .git/objects/??");
    bash(&session, "echo other >b").await;

    let undone = session.undo_to(first.mark).await;

    assert_eq!(project.refused(&undone), ["b"]);
    assert_eq!(undone.refused[0].kind(), ErrorKind::NotKept);
    assert_eq!([project.text("a"), project.text("b")], ["one\n", "other\n"]);
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_small_project_comes_back_even_if_its_repository_was_removed_too() {
    let project =
        Project::with("echo one >a; sleep 0.03; git init -q; git add -A; git commit -qm first");
    let session = project.session();
    let undone = session.undo_to(bash(&session, "rm -rf .git a").await.mark).await;
    assert_eq!(
        (project.refused(&undone), project.text("a")),
        (vec![".git".into()], "one\n".into())
    );
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_move_of_head_is_told_with_the_old_commit_and_not_taken_back() {
    let project = Project::with("echo one >a; git init -q; git add -A; git commit -qm first");
    let old = project.person("git rev-parse HEAD");
    let session = project.session();
    let result =
        bash(&session, &format!("{GIT_SETTINGS}; echo two >a; git commit -qam second")).await;
    assert!(result.text().contains(&format!("moved from {}", old.trim())), "{}", result.text());
    assert_eq!(project.changed(&result), ["a"]);
    let git = picture(&project.work.join(".git"));

    let undone = session.undo_to(result.mark).await;

    assert!(undone.refused.is_empty() && undone.remarks[0].contains(old.trim()), "{undone:?}");
    assert_eq!((project.text("a"), picture(&project.work.join(".git"))), ("one\n".into(), git));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repository_that_is_moved_still_lends() {
    let project = Project::with(&format!("mkdir old; cd old; seq 9 >a; {COMMIT_LARGE}"));
    project.check_undo_of(&borrowing_only(&project), "mv old new; echo x >new/a").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_files_of_a_large_clone_outlive_its_repository() {
    let project = Project::with(&format!(
        "echo packed >a; {COMMIT_LARGE}; git gc -q
        echo recent >b; sleep 0.05; git add b; git commit -qm second"
    ));
    let session = project.session();
    let undone = session.undo_to(bash(&session, "rm -rf .git a b").await.mark).await;
    assert_eq!(project.refused(&undone), [".git"]);
    assert_eq!(project.person("cat a b"), "packed\nrecent\n");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_filter_whose_attribute_has_gone_does_not_change_what_comes_back() {
    let project = Project::with(&format!(
        "git init -q; git config filter.rot.clean 'tr a-z n-za-m'
        echo 'a filter=rot' >.gitattributes; echo secret >a; {COMMIT_LARGE}; rm .gitattributes"
    ));
    project.check_undo_of(&project.session(), "rm a").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_move_of_head_is_not_passed_over_in_a_reftable() {
    let project = Project::with("echo one >a; git init -q; git add -A; git commit -qm first");
    // Git before 2.45 has no reftables, so its list of them is written by hand.
    project.person("mkdir .git/reftable; echo one.ref >.git/reftable/tables.list");
    let session = project.session();
    let result = bash(&session, "sh -c 'echo two.ref >>.git/reftable/tables.list'").await;
    assert!(result.text().contains("git reflog"), "{}", result.text());
    assert!(!bash(&session, "touch b").await.text().contains("git reflog"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_removed_branch_or_stash_is_told_with_its_commit() {
    let project = Project::with(
        "echo one >a; git init -q; git add -A; git commit -qm first; git branch side
        echo two >a; git stash -q; git pack-refs --all",
    );
    let session = project.session();
    for (name, command) in [("side", "git branch -qD side"), ("stash", "git stash drop -q")] {
        let old = project.person(&format!("git rev-parse {name}"));
        let remarks = session.undo_to(bash(&session, command).await.mark).await.remarks;
        assert!(remarks[0].contains(&format!("{name} was {}", old.trim())), "{remarks:?}");
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn an_undo_does_not_bring_back_part_of_a_removed_worktree() {
    let project =
        Project::with("echo one | tee a b; git init -q; git add -A; git commit -qm first");
    let session = project.session();
    let first = bash(&session, "rm b").await;
    call(&session, "EnterWorktree", json!({"name": "side"})).await;
    let inside = bash(&session, "rm a; echo two >b").await;
    assert_eq!(
        project.changed(&inside),
        [".toolyard/worktrees/side/a", ".toolyard/worktrees/side/b"]
    );
    call(&session, "ExitWorktree", json!({"action": "remove", "discard_changes": true})).await;

    let undone = session.undo_to(first.mark).await;

    assert!(undone.refused.is_empty() && undone.remarks.len() == 1, "{undone:?}");
    assert!(project.has("b") && !project.has(".toolyard/worktrees/side"));
}
