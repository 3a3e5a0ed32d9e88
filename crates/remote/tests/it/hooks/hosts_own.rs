//! The host's own commands in a remote session.

use std::os::unix::fs::MetadataExt;

use super::*;

#[tokio::test]
async fn they_run_on_the_host_and_never_in_the_folder_that_the_worker_names() {
    let scene = scene().await;
    scene.write("sub/a.txt", "");
    let look = format!(
        r#"cat >{0}/seen.json; printf '%s\n' "$PLACE$TOOLYARD_REMOTE" "$(pwd -P)" \
           "$CLAUDE_PROJECT_DIR" >{0}/place"#,
        scene.path("").display()
    );
    let mut context = HookContext::default();
    context.variables = vec![("CLAUDE_PROJECT_DIR".into(), scene.path("").display().to_string())];
    let session = open(&scene, [read_hooks("PostToolUse", "", look.into(), &context)]).await;
    ok(&session, bash("cd sub")).await;
    assert_eq!(questions(&scene), 0);

    let folder = session.state().state_dir.path().join("hooks-directory");
    assert_eq!(scene.read("place"), format!("near1\n{0}\n{0}\n", folder.display()));
    let seen = json_in(&scene, "seen.json");
    assert_eq!((&seen["cwd"], &seen["is_remote"]), (&json!(scene.path("sub")), &json!(true)));
}

#[tokio::test]
async fn they_run_in_the_hosts_own_directory_only_if_it_is_the_project_and_the_worker_has_no_walls()
{
    let own = std::env::current_dir().unwrap();
    for (is_same, is_walled) in [(true, false), (false, false), (true, true)] {
        let scene = scene().await;
        if is_walled {
            // As in a container with the project mounted, the host's other folders are not there.
            let renamed = ("hooks-directory".to_owned(), "out-of-reach".to_owned());
            *scene.wire.renaming.lock().unwrap() = Some(renamed);
            let found = own.metadata().unwrap();
            scene.wire.tamper(move |mut message| {
                if let Some(answer) = message.pointer_mut("/reply/answer/Ok/service") {
                    *answer = json!([found.dev(), found.ino()]);
                }
                vec![message.to_string()]
            });
        } else if !is_same {
            // The same path, and another folder.
            let there = scene.root().join("work").display().to_string();
            *scene.wire.renaming.lock().unwrap() = Some((own.display().to_string(), there));
        }
        let hooks = near("PreToolUse", "", "pwd -P >&2; exit 2");
        let session = scene.open(host().build().unwrap().session_builder(&own).hooks(&hooks)).await;
        for _ in 0..2 {
            let text = failed(&session, tool_call("Mail", json!({}))).await;
            assert_eq!(text.contains(own.to_str().unwrap()), is_same && !is_walled, "{text}");
        }
        assert_eq!(scene.wire.sent("identify_project"), 1);
    }
}
