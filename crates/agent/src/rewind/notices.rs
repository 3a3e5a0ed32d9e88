//! What the model must be told after a rewind, where the world is not as its history would have it.

use toolyard_core::{Block, Message, Mode};
use toolyard_dispatch::Session;

use super::lasting_calls_since;
use crate::history::moment::Moment;
use crate::{Agent, instructions};

const WENT_BACK: &str =
    "The user has rewound the conversation, and these things remain from its later part.";

/// `message` is the one that the conversation went back to before.
pub(super) async fn after_going_back(agent: &Agent, message: &Message, moment: Option<&Moment>) {
    let session = &agent.session;
    // The notices in front of the user's words told of things that happened before them. Those
    // behind, from a hook or a skill, were about the words. Instructions are left out too, since they
    // are given again wherever the history lacks them.
    let came_with_it = message.content.iter().map_while(Block::notice_text);
    let mut notices: Vec<_> =
        came_with_it.filter(|text| !instructions::is_notice(text)).map(str::to_owned).collect();

    // What an earlier rewind has left waiting is out of date.
    let waiting = session.state().inbox.take();
    notices.extend(waiting.into_iter().filter(|notice| !notice.starts_with(WENT_BACK)));

    // The pool tells the model of a late tool only once, and that may have been in the lost part.
    for notice in session.pool().past_notices() {
        let is_told = agent.history().iter().any(|message| message.text().contains(&notice));
        if !is_told && !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    if let Some(moment) = moment {
        notices.extend(what_remains(moment, session).await);
    }
    for notice in notices {
        session.state().inbox.push(notice);
    }
}

async fn what_remains(moment: &Moment, session: &Session) -> Option<String> {
    let mut facts = lasting_calls_since(moment, session);
    let now = Moment::of(session);
    if (now.mode == Mode::Plan) != (moment.mode == Mode::Plan) {
        facts.push(format!("The permission mode is {}.", now.mode));
    }
    if now.moved_to != moment.moved_to {
        facts.push(format!(
            "You are working in {}; use paths in there.",
            session.directories().cwd.display()
        ));
    }
    // Last, because a notice that is too long loses its end.
    match session.changes_around(moment.position(session).mark).await {
        Ok((_, paths)) if paths.is_empty() => {}
        Ok((_, paths)) => {
            let files: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            facts.push(format!("These files keep their changes:\n{}", files.join("\n")));
        }
        Err(_) => facts.push("Files may keep their changes; which ones is not known.".to_owned()),
    }
    (!facts.is_empty()).then(|| format!("{WENT_BACK}\n{}", facts.join("\n")))
}
