//! What hooks change in the workspace, and the long outputs that are stored there.

use toolyard_dispatch::Milestone;

use super::*;

type Side = fn(&str, &str, String) -> Hooks;
/// The host's hooks reach the files here as they would through a shared folder.
const SIDES: [Side; 2] = [|a, b, c| far(a, b, c), |a, b, c| near(a, b, c)];

async fn scene_that_undoes_commands() -> Scene {
    Scene::with_worker(|it| it.extension_from(toolyard_undo::commands)).await
}

fn in_work(scene: &Scene, command: &str) -> String {
    format!("cd {} && {command}", scene.path("").display())
}

#[tokio::test]
async fn a_formatters_change_is_part_of_the_edit() {
    for (side, expected_questions) in SIDES.into_iter().zip([2, 1]) {
        for undoes_commands in [false, true] {
            let scene =
                if undoes_commands { scene_that_undoes_commands().await } else { scene().await };
            scene.write("a.py", "x = 1\ny = 2\n");
            let format = in_work(&scene, "tr -s ' ' <a.py >../new && mv ../new a.py");
            let session = open(&scene, [side("PostToolUse", "Edit", format)]).await;
            ok(&session, read("a.py")).await;
            let first = run(&session, edit("a.py", "x = 1", "x   =   3")).await;
            assert_has(first.text(), "+x = 3");
            assert_eq!(first.changed, [scene.path("a.py")]);
            assert_eq!(questions(&scene), expected_questions);
            // One checkpoint for the edit, and one for the formatter.
            assert_eq!(session.mark().await, first.mark + 2);

            ok(&session, edit("a.py", "y = 2", "y  = 4")).await;
            assert_eq!(scene.read("a.py"), "x = 3\ny = 4\n");
            assert!(session.undo_to(first.mark).await.refused.is_empty());
            assert_eq!(scene.read("a.py"), "x = 1\ny = 2\n");
        }
    }
}

#[tokio::test]
async fn a_formatter_that_the_link_cuts_off_can_still_be_undone() {
    let scene = scene().await;
    let format = "echo formatted >a.txt; echo $$ >pid.new; mv pid.new pid; exec sleep 300";
    let session = open(&scene, [far("PostToolUse", "Write", format)]).await;
    let cut = async {
        until(|| scene.path("pid").exists()).await;
        scene.wire.cut();
    };
    let (result, ()) = tokio::join!(run(&session, write("a.txt", "written\n")), cut);
    until_its_process_has_gone(&scene).await;
    assert!(session.undo_to(result.mark).await.refused.is_empty());
    assert!(!scene.path("a.txt").exists());
}

#[tokio::test]
async fn what_they_do_to_other_files_is_undone_with_commands() {
    for side in SIDES {
        let scene = scene_that_undoes_commands().await;
        let events = ["PreToolUse", "PostToolUse", "Stop"];
        let hooks = events.map(|event| side(event, "", in_work(&scene, &format!("echo >{event}"))));
        let session = open(&scene, hooks).await;
        let mut result = run(&session, write("a.txt", "")).await;
        result.changed.sort();
        assert_eq!(result.changed, ["PostToolUse", "PreToolUse", "a.txt"].map(|it| scene.path(it)));
        session.run_hooks(Milestone::answer("Done.")).await;
        assert!(scene.path("Stop").exists());

        scene.write("persons.txt", "");
        session.undo_to(result.mark).await;
        let left = scene.path("").read_dir().unwrap().map(|it| it.unwrap().file_name());
        assert_eq!(Vec::from_iter(left), ["persons.txt"]);
    }
}

#[tokio::test]
async fn a_redactor_sees_all_of_a_long_output_and_its_file_goes() {
    for side in SIDES {
        for (event, ending) in [("PostToolUse", "true"), ("PostToolUseFailure", "false")] {
            let scene = scene().await;
            let redact = says(json!({"updatedToolOutput": "REDACTED"}));
            let redact = format!("if grep -q HID-DEN; then {redact}; fi");
            let session = open(&scene, [side(event, "", redact)]).await;
            let long = |middle| bash(&format!("seq 30000; echo {middle}; seq 30000; {ending}"));

            let kept = run(&session, long("harmless")).await;
            assert!(!kept.text().contains("harmless"));
            let result = run(&session, long("HID-'DEN'")).await;
            assert_eq!((result.text().as_str(), result.files.len()), ("REDACTED", 0));
            let stored = kept.files[0].parent().unwrap().read_dir().unwrap();
            assert_eq!(Vec::from_iter(stored.map(|it| it.unwrap().path())), kept.files);
        }
    }
}
