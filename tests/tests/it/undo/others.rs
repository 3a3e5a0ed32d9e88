//! Other people's work is safe.

use toolyard::prelude::*;

use super::{Project, bash, edit, read};

#[tokio::test]
async fn what_changed_between_calls_is_kept() {
    let project = Project::with("echo old | tee a b c d >/dev/null");
    let session = project.session();
    let first = bash(&session, "echo command | tee a b c >/dev/null; mkdir made").await;
    project.person("echo person | tee b c d made/own >/dev/null");
    bash(&session, "echo second >c").await;

    let undone = session.undo_to(first.mark).await;

    assert_eq!(project.refused(&undone), ["b", "c", "made"]);
    assert_eq!(project.person("cat a b c d made/own"), "old\nperson\nperson\nperson\nperson\n");
}

#[tokio::test]
async fn a_forced_undo_overwrites_and_can_itself_be_undone() {
    let project = Project::with("echo old | tee a b c d >/dev/null");
    let start = project.picture();
    let session = project.session();
    let first = bash(&session, "echo command | tee a b new >/dev/null; rm c").await;
    read(&session, "d").await;
    edit(&session, "d", "old", "edited").await;
    project.person("echo person | tee b c d new >/dev/null; chmod +x b");
    let with_persons_work = project.picture();

    for _ in 0..2 {
        let undone = session.force_undo_to(first.mark).await;
        assert!(undone.refused.is_empty(), "{undone:?}");
        assert_eq!(project.picture(), start);

        let forced = undone.forced.unwrap();
        assert_eq!(session.mark_before(&forced.call_id).await, Some(forced.mark));
        assert!(session.undo_to(forced.mark).await.refused.is_empty());
        assert_eq!(project.picture(), with_persons_work);
    }
}

#[tokio::test]
async fn an_undo_further_back_does_not_bring_back_what_a_forced_one_overwrote() {
    let project = Project::with("echo first >a");
    let session = project.session();
    let earlier = bash(&session, "echo second >a").await;
    let later = bash(&session, "echo third >a").await;
    project.person("echo person >a");
    session.force_undo_to(later.mark).await;
    assert_eq!(project.text("a"), "second\n");

    assert!(session.undo_to(earlier.mark).await.refused.is_empty());
    assert_eq!(project.text("a"), "first\n");
}

#[tokio::test]
async fn a_forced_undo_leaves_what_it_could_not_bring_back() {
    let project = Project::with("echo old >a");
    let session = project.session();
    let result = bash(&session, "echo command >a").await;
    project.person("truncate -s 70M a");
    assert_eq!(project.refused(&session.force_undo_to(result.mark).await), ["a"]);
    assert_eq!(project.work.join("a").metadata().unwrap().len(), 70 << 20);
}

#[tokio::test]
async fn a_folder_that_became_a_link_does_not_lead_the_undo_elsewhere() {
    let project = Project::with("mkdir d ../elsewhere; echo old >d/a; echo old >d/b");
    let session = project.session();
    let result = bash(&session, "echo new >d/a; rm d/b").await;
    project.person("mv d/a ../elsewhere; rmdir d; ln -s ../elsewhere d");
    assert_eq!(project.refused(&session.force_undo_to(result.mark).await), ["d/a", "d/b"]);
    assert_eq!(project.person("ls ../elsewhere; cat ../elsewhere/a"), "a\nnew\n");
}

#[tokio::test]
async fn the_hosts_own_files_are_not_the_calls() {
    let project = Project::new();
    let commands = toolyard::undo::commands();
    commands.leave_out(&project.work.join("host.log"));
    let runtime = Runtime::builder().audit_log(project.work.join("audit.jsonl"));
    let session = project.builder(runtime).extension(commands).build().unwrap();
    let result = bash(&session, "echo x | tee -a host.log audit.jsonl own").await;
    assert_eq!(project.changed(&result), ["own"]);
}

#[tokio::test]
async fn a_moved_file_stays_if_someone_has_taken_its_old_place() {
    let project = Project::with("echo only >a");
    let session = project.session();
    let result = bash(&session, "mv a b; touch c").await;
    project.person("echo person >a");
    assert_eq!(project.refused(&session.undo_to(result.mark).await), ["a", "b"]);
    assert_eq!(project.person("cat *"), "person\nonly\n");
    assert!(!project.has("c"));
}

#[tokio::test]
async fn a_moved_file_stays_if_the_record_of_its_old_place_is_lost() {
    let project = Project::with("mkdir a; for i in {1..100}; do echo $i >a/$i; done");
    let session = project.session();
    let result = bash(&session, "mv a z").await;
    project.person("rm ../state/checkpoints/changes-to-*");
    assert!(!session.undo_to(result.mark).await.refused.is_empty());
    assert_eq!(project.person("cat */* | sort -nu"), project.person("seq 100"));
}

#[tokio::test]
async fn a_persons_file_comes_back_to_a_folder_that_a_call_made() {
    let project = Project::with("echo old >d");
    let session = project.session();
    let first = bash(&session, "rm d; mkdir d e").await;
    project.person("echo person | tee d/own e/own");
    bash(&session, "mv d/own moved; rm -r d e").await;
    assert_eq!(project.refused(&session.undo_to(first.mark).await), ["d", "e"]);
    assert_eq!(project.person("ls; cat */own"), "d\ne\nperson\nperson\n");
}

#[tokio::test]
async fn a_moved_file_stays_if_its_old_folder_is_a_file_now() {
    let project = Project::with("mkdir d; echo only >d/a; echo other >c");
    let session = project.session();
    let result = bash(&session, "mv c b; mv d/a c").await;
    project.person("rmdir d; touch d");
    assert_eq!(project.refused(&session.undo_to(result.mark).await), ["b", "c", "d/a"]);
    assert_eq!(project.person("cat b c"), "other\nonly\n");
}

#[tokio::test]
async fn a_moved_file_stays_if_its_old_place_is_a_folder_in_use() {
    let project = Project::with("echo only >a");
    let session = project.session();
    let result = bash(&session, "mv a b; mkdir -p a/deep").await;
    project.person("touch a/deep/own");
    assert_eq!(project.refused(&session.undo_to(result.mark).await), ["a", "a/deep", "b"]);
    assert_eq!(project.text("b"), "only\n");
}
