//! What a release has stored must always open. Never edit a sample; add one for a new version.

use toolyard::agent::Rewind;
use toolyard::tools::planning::Todos;

use super::*;

/// It has a summary, changes to extensions, a waiting message, a plan, a skill and a command.
const TRANSCRIPT: &str = include_str!("../../stored/long-job-v1.jsonl");

#[tokio::test]
async fn a_long_jobs_transcript_opens_and_can_be_rewound() {
    let place = Place::new(Server::new());
    place.write("../.claude/skills/paint/SKILL.md", "Changed since.");
    place.write("../talk.jsonl", TRANSCRIPT);
    let with_prompter = |session: SessionBuilder| session.defer_approvals();
    let (mut agent, _transcript) = place.reopen(with_prompter).await;
    assert!(agent.history()[2].text().contains("GIST-1"));
    assert_eq!(agent.steering().take_waiting(), [Message::user("Later.")]);

    let rewound = agent.rewind(1, Rewind::Everything).await.unwrap();
    assert_eq!(rewound.not_restored, ["What 1 call of Bash may have changed was not taken back."]);
    let todos = agent.session().state().extensions.get_or_default::<Todos>().list();
    assert_eq!((agent.history().len(), todos[0].content.as_str()), (10, "1"));

    place.work(&mut agent, "More.", talking(2)).await;
    agent.compact().await.unwrap();
    let summary = agent.history()[2].text();
    assert!(summary.contains("THE-PLAN") && summary.contains("SKILL-TEXT"), "{summary}");
}
