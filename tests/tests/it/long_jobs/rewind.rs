//! Going back.

use std::time::Duration;

use toolyard::agent::Rewind;
use toolyard::tools::planning::Todos;
use toolyard::{Role, Verdict};
use toolyard_core::ChildKind;

use super::*;

fn todos(agent: &Agent) -> Vec<String> {
    let todos = agent.session().state().extensions.get_or_default::<Todos>().list();
    todos.into_iter().map(|todo| todo.content).collect()
}

fn bash(command: &str) -> ScriptedReply {
    calls("Bash", json!({"command": command}))
}

/// Two runs, of which the second changes everything that a rewind takes back. Returns the history
/// between them.
async fn two_runs(place: &Place, agent: &mut Agent) -> Vec<Arc<Message>> {
    place.write("one/a.txt", "old");
    place.write("two/b.txt", "b");
    place.work(agent, "First.", [read("one/a.txt"), todo("1"), bash("cd one")]).await;
    let between = agent.history().to_vec();
    let changes = [
        write("one/a.txt", "new"),
        write("made.txt", "x"),
        read("two/b.txt"),
        todo("2"),
        bash("cd ../two"),
    ];
    place.work(agent, "Second.", changes).await;
    between
}

#[tokio::test]
async fn everything_goes_back_past_a_compaction_and_restarts() {
    let place = Place::new(Server::new());
    let (mut agent, transcript) = place.reopen(|session| session).await;
    let between = two_runs(&place, &mut agent).await;
    place.work(&mut agent, "Third.", talking(20)).await;
    assert!(place.server.last_sent().contains("GIST-"));
    transcript.close().await.unwrap();
    let error = agent.rewind(1, Rewind::Everything).await.unwrap_err().to_string();
    assert!(error.contains("has been closed") && place.read("one/a.txt") == "new", "{error}");

    let (mut agent, transcript) = place.reopen(|session| session).await;
    let rewound = agent.rewind(1, Rewind::Everything).await.unwrap();
    assert_eq!((rewound.message.text().as_str(), rewound.restored.len()), ("Second.", 2));
    assert_eq!(rewound.not_restored, [""; 0]);
    transcript.close().await.unwrap();

    let (mut agent, _transcript) = place.reopen(|session| session).await;
    assert_eq!((agent.history(), agent.user_messages().len()), (&between[..], 1));
    assert!(place.read("one/a.txt") == "old" && !place.path("made.txt").exists());
    assert_eq!(todos(&agent), ["1"]);
    place
        .work(
            &mut agent,
            "Other.",
            [bash("pwd"), write("one/a.txt", "other"), write("two/b.txt", "unread")],
        )
        .await;
    assert!(results(agent.history())[3].trim().ends_with("/one"));
    assert_eq!([place.read("one/a.txt"), place.read("two/b.txt")], ["other", "b"]);
}

#[tokio::test]
async fn files_go_back_over_more_changes_and_states_than_stay_in_memory() {
    let place = Place::new(Server::new());
    let (mut agent, transcript) = place.reopen(|session| session).await;
    for round in 0..8 {
        let writes = (0..30).map(|number| write(&format!("{round}/{number}.txt"), "x"));
        let replies = writes.chain([todo(&round.to_string())]);
        place.work(&mut agent, &format!("Round {round}."), replies).await;
    }
    assert!(place.server.last_sent().contains("GIST-"));
    let rewound = agent.rewind(6, Rewind::Files).await.unwrap();
    assert_eq!((rewound.restored.len(), rewound.not_restored), (60, vec![]));
    transcript.close().await.unwrap();

    let (mut agent, _transcript) = place.reopen(|session| session).await;
    let rewound = agent.rewind(1, Rewind::Everything).await.unwrap();
    assert_eq!((rewound.restored.len(), rewound.not_restored), (150, vec![]));
    assert!(place.path("0/29.txt").exists() && !place.path("1").exists());
    assert_eq!(todos(&agent), ["0"]);
}

#[tokio::test]
async fn the_run_after_a_kill_is_told_which_files_of_a_patch_were_changed() {
    let place = Place::new(Server::new());
    let new = toolyard_disk::Fingerprint::of(b"new");
    let adding = |name| json!({"path": place.path(name), "before": null, "after": new});
    let record = json!({"version": 1, "call_id": "1", "plan": [adding("done"), adding("missing")]});
    place.write("../state/unfinished/record.txt", &format!("{record}\n"));
    place.write("done", "new");
    let open_call = Block::ToolUse(ToolCall::new("1", "ApplyPatch", json!({})));
    let history = [Message::user("Add both."), Message::new(Role::Assistant, vec![open_call])];

    let mut agent = place.agent().with_history(history);
    place.work(&mut agent, "Go on.", []).await;
    let sent = place.server.last_sent();
    let (changed, unchanged) = sent.split_once("Not changed:").unwrap();
    assert!(changed.contains("work/done") && unchanged.contains("work/missing"), "{sent}");
}

#[tokio::test]
async fn what_a_turn_did_long_before_a_kill_is_taken_back_or_reported() {
    let place = Place::new(Server::new());
    let (mut agent, transcript) = place.reopen(|session| session).await;
    let slow = json!({"command": "touch b && sleep 60"});
    place.server.play([write("made.txt", "x").call("Bash", slow)]);
    let is_saved = async {
        while !place.read("../talk.jsonl").contains("toolyard.lasting_calls") {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        report = agent.run("Go.").into_future() => panic!("{}", report.end),
        saved = tokio::time::timeout(Duration::from_secs(30), is_saved) => saved.unwrap(),
    }
    // It is not saved again, as after a kill.
    transcript.close().await.unwrap();
    agent.session().shutdown().await;

    let (mut agent, _transcript) = place.reopen(|session| session).await;
    let rewound = agent.rewind(0, Rewind::Everything).await.unwrap();
    assert_eq!(rewound.restored, [place.path("made.txt")]);
    assert!(rewound.not_restored[0].contains("1 call of Bash"), "{rewound:?}");
}

#[tokio::test]
async fn a_sub_agent_with_a_transcript_never_undoes_its_parents_earlier_changes() {
    let place = Place::new(Server::new());
    let mut parent = place.agent();
    place.work(&mut parent, "First.", [write("parents.txt", "x")]).await;
    let session = parent.session().child("helper", ChildKind::Plain).build().unwrap();
    let transcript = Transcript::open(place.path("../child.jsonl")).await.unwrap();
    let mut child = transcript.attach(Agent::new(session).unwrap());

    place.work(&mut child, "Second.", [write("childs.txt", "x")]).await;
    let rewound = child.rewind(0, Rewind::Everything).await.unwrap();
    assert_eq!(rewound.restored, [place.path("childs.txt")]);

    place.work(&mut child, "Third.", talking(20)).await;
    assert!(place.server.last_sent().contains("GIST-"));
    let rewound = child.rewind(0, Rewind::Everything).await.unwrap();
    assert!(place.path("parents.txt").exists() && child.history().is_empty());
    assert!(rewound.not_restored[0].contains("Rewind its parent"), "{rewound:?}");
}

#[tokio::test]
async fn only_the_conversation_goes_back() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    let between = two_runs(&place, &mut agent).await;
    assert!(agent.rewind(1, Rewind::Conversation).await.unwrap().restored.is_empty());
    assert_eq!((agent.history(), todos(&agent)), (&between[..], vec!["1".to_owned()]));

    place.work(&mut agent, "Other.", [write("one/a.txt", "blind")]).await;
    assert_eq!(place.read("one/a.txt"), "new");
    assert!(place.server.last_sent().contains("keep their changes"));
}

#[tokio::test]
async fn only_the_files_go_back() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    two_runs(&place, &mut agent).await;
    place.work(&mut agent, "Third.", []).await;
    let whole = agent.history().to_vec();
    assert_eq!(agent.rewind(1, Rewind::Files).await.unwrap().restored.len(), 2);
    assert_eq!((agent.history(), place.read("one/a.txt").as_str()), (&whole[..], "old"));
    place.work(&mut agent, "Fourth.", []).await;
    assert!(place.server.last_sent().contains("taken back the changes"));

    let later = agent.rewind(2, Rewind::Everything).await.unwrap();
    assert!(later.not_restored[0].contains("had been undone already"), "{later:?}");
}

#[tokio::test]
async fn what_cannot_be_restored_is_left_alone_and_reported() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    let job = calls("Bash", json!({"command": "sleep 60", "run_in_background": true}));
    place.work(&mut agent, "Go.", [write("a", "ours"), bash("ls"), bash("touch b"), job]).await;
    place.write("a", "theirs");
    assert!(
        agent.rewind(1, Rewind::Everything).await.unwrap_err().to_string().contains("count from 0")
    );

    let report = agent.rewind(0, Rewind::Everything).await.unwrap().not_restored.join("\n");
    for part in
        ["someone else has changed it", "of Bash may have changed", "(sleep 60) is still running"]
    {
        assert!(report.contains(part), "{report}");
    }
    assert!(place.read("a") == "theirs" && agent.history().is_empty());
    agent.session().shutdown().await;
}

#[tokio::test]
async fn no_looser_rule_or_mode_comes_back() {
    use Mode::{BypassPermissions, Default, DontAsk, Plan};
    for (then, now, after) in [
        (BypassPermissions, Default, Default),
        (Default, Plan, Plan),
        (Plan, Default, Plan),
        (Plan, DontAsk, DontAsk),
    ] {
        let place = Place::new(Server::new());
        let (mut agent, transcript) = place.reopen(|session| session).await;
        let session = agent.session().clone();
        session.set_mode(then).unwrap();
        session.add_rule(Verdict::Allow, "WebFetch").unwrap();
        place.work(&mut agent, "Go.", []).await;
        session.set_mode(now).unwrap();
        session.remove_rule(Verdict::Allow, "WebFetch");
        session.add_rule(Verdict::Deny, "Read(a)").unwrap();
        let rewound = agent.rewind(0, Rewind::Everything).await.unwrap();
        assert_eq!(rewound.not_restored.is_empty(), then == after);
        transcript.close().await.unwrap();

        let session = place.reopen(|session| session).await.0.session().clone();
        assert_eq!(session.mode(), after);
        assert!(
            !session.remove_rule(Verdict::Allow, "WebFetch")
                && session.remove_rule(Verdict::Deny, "Read(a)")
        );
    }
}

#[tokio::test]
async fn after_with_history_a_lost_file_is_shown_and_abandoned_messages_stay_away() {
    let place = Place::new(Server::new());
    place.write("a", "CONTENT");
    let (mut agent, transcript) = place.reopen(|session| session).await;
    place.work(&mut agent, "Kept.", []).await;
    let kept = agent.history().to_vec();
    place.work(&mut agent, "Abandoned.", [read("a")]).await;

    let mut agent = agent.with_history(kept.clone());
    place.work(&mut agent, "New.", [read("a")]).await;
    assert!(last_result(&agent).contains("CONTENT"));
    // It is not saved, as after a crash.
    transcript.close().await.unwrap();
    assert_eq!(place.reopen(|session| session).await.0.history(), agent.history());

    let mut second = Agent::new(agent.session().clone()).unwrap().with_history(kept);
    place.work(&mut second, "Again.", [read("a")]).await;
    assert!(last_result(&second).contains("CONTENT"));
    let unknown = second.rewind(0, Rewind::Everything).await.unwrap();
    assert!(second.history().is_empty() && unknown.not_restored[0].contains("not known"));
}

#[tokio::test]
async fn earlier_news_is_given_again_and_an_earlier_rewinds_is_not() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    agent.session().state().inbox.push("A-JOB-ENDED");
    place.work(&mut agent, "First.", [write("a", "a")]).await;
    place.work(&mut agent, "Second.", [write("b", "b"), bash("touch c")]).await;
    let _ = agent.rewind(1, Rewind::Conversation).await.unwrap();
    let _ = agent.rewind(0, Rewind::Everything).await.unwrap();
    place.work(&mut agent, "Other.", []).await;
    let sent = place.server.last_sent();
    assert!(sent.contains("A-JOB-ENDED") && !sent.contains("keep their changes"), "{sent}");
    assert_eq!(sent.matches("1 call of Bash").count(), 1);
}

#[tokio::test]
async fn what_the_host_has_removed_does_not_come_back() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    two_runs(&place, &mut agent).await;
    let reply = Message::new(toolyard::Role::Assistant, vec![Block::text("Redacted.")]);
    let mut agent = agent.with_history([Message::user("First."), reply, Message::user("Second.")]);
    assert_eq!(agent.rewind(1, Rewind::Everything).await.unwrap().restored.len(), 2);
    assert_eq!((agent.history().len(), agent.history()[1].text().as_str()), (2, "Redacted."));
}

#[tokio::test]
async fn a_file_that_the_host_has_shown_in_its_own_way_can_be_replaced() {
    let place = Place::new(Server::new());
    place.write("a", "old");
    let agent = place.agent();
    let shown =
        agent.session().turn([ToolCall::new("own", "Read", json!({"file_path": "a"}))]).await;
    let mut agent = agent.with_history([Message::user(shown.results()[0].text())]);
    place.work(&mut agent, "Replace it.", [write("a", "new")]).await;
    assert_eq!(place.read("a"), "new");
}

#[tokio::test]
async fn without_a_transcript_it_goes_back_past_a_compaction_too() {
    let place = Place::new(Server::new());
    let mut agent = place.agent();
    let between = two_runs(&place, &mut agent).await;
    place.work(&mut agent, "Third.", talking(20)).await;
    assert!(place.server.last_sent().contains("GIST-"));
    assert_eq!(agent.rewind(1, Rewind::Everything).await.unwrap().restored.len(), 2);
    assert_eq!(agent.history(), between);
}
