//! The `/tmp` that a conversation has to itself.

use std::path::Path;

use toolyard_core::Mode;

use super::*;

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn new_names_last_for_the_conversation_and_are_private() {
    let project = project();
    let path = format!("/tmp/{}", project.unique_name());
    let [session, stranger] = [(); 2].map(|()| {
        let session = project.session(bubblewrap(json!({}))).mode(Mode::BypassPermissions);
        session.state_dir(project.outside.join("state")).build().unwrap()
    });
    succeeds(&session, &format!("mkdir {path} && ./put {path}/a")).await;
    assert_eq!(succeeds(&session, &format!("cat {path}/a")).await, "changed");
    assert!(!Path::new(&path).exists());
    check(&stranger, &[(&format!("./show {path}/a"), FAILS)]).await;
    succeeds(&session, &format!("rm -r {path} && ./put {path}")).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_the_machine_has_there_is_seen_and_never_changed() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({})));
    succeeds(&session, "./put a").await;
    // It appears after the conversation's first command.
    let theirs = tempfile::tempdir_in("/tmp").unwrap();
    let file = project.file(theirs.path().join("a"), "theirs");
    let folder = theirs.path().display().to_string();
    project.file("name", &folder);

    // A folder that the command line names is mounted, and any other is a link.
    for place in ["$(./show name)", &folder] {
        assert_eq!(succeeds(&session, &format!("./show {place}/a")).await, "theirs");
        for file in ["a", "new"] {
            let named = format!("{folder}/{file}");
            fails_naming(&session, &format!("./put {place}/{file}"), &[&named, "allowWrite"]).await;
        }
    }
    project.file("wipe", "#!/bin/sh\nrm -rf \"$(cat name)/\"; true\n");
    bash(&session, "./wipe").await;
    assert_eq!(project.read(file).unwrap(), "theirs");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_hidden_path_there_stays_hidden_under_every_name() {
    let project = project();
    let theirs = tempfile::tempdir_in("/tmp").unwrap();
    let secret = project.file(theirs.path().join("secret"), "SECRET");
    let session = project.bypass(bubblewrap(json!({"filesystem": {"denyRead": [secret]}})));
    let name = theirs.path().file_name().unwrap().display();
    project.file("search", &format!("#!/bin/sh\ncat /tmp/{name}/secret /dev/*/{name}/secret\n"));
    let (failure, text) = bash(&session, "./search").await;
    assert!(failure == FAILS && !text.contains("SECRET"), "{text}");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_reader_finds_a_private_file_through_a_link() {
    let project = project();
    let session = project.bypass(bubblewrap(json!({})));
    project.sh(&format!("ln -s /tmp/{} link", project.unique_name()));
    check(&session, &[("cat link", FAILS), ("./put link", None)]).await;
    assert_eq!(succeeds(&session, "cat link").await, "changed");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_long_state_path_leaves_room_for_a_sockets_name() {
    let project = project();
    let session = project.session(bubblewrap(json!({}))).mode(Mode::BypassPermissions);
    let session = session.state_dir(project.outside.join("long".repeat(30))).build().unwrap();
    for command in ["echo $TMPDIR", "./put a; echo $TMPDIR"] {
        assert_eq!(succeeds(&session, command).await, "/tmp");
    }
}
