use toolyard_core::ChildKind;

use crate::fixture::*;

#[tokio::test]
async fn only_so_many_commands_may_leave_something_running() {
    const LEAVE: &str = "sleep 600 & echo $!";
    let project = Project::new();
    let session = project.bash();
    let mut kept = Vec::new();
    for _ in 0..64 {
        kept.push(bash(&session, LEAVE).await.1);
    }
    assert_eq!(bash(&session, "echo nothing left").await, ok("nothing left"));

    let agent = session.child("helper", ChildKind::Plain).build().unwrap();
    let (_, text) = bash(&agent, LEAVE).await;
    let (id, note) = text.split_once('\n').unwrap();
    assert!(!is_running(id) && note.contains("64 earlier commands"), "{text}");
    assert!(kept.iter().all(|id| is_running(id)));

    // The advice works, even in the same line.
    let oldest = note.split("process group ").nth(1).unwrap().split(' ').next().unwrap();
    let (_, id) = bash(&session, &format!("kill -- -{oldest}; {LEAVE}")).await;
    assert!(is_running(&id) && !is_running(&kept[0]));
}
