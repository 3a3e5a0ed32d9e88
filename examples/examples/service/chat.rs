//! One conversation for each user. Between requests it is all on disk, so a restart loses nothing.
//!
//! ```text
//! users/NAME/work/          all that the user's tools can reach
//! users/NAME/state/         long results and checkpoints
//! users/NAME/chat.jsonl     the history and the session's snapshot
//! users/NAME/waiting.json   the suspended turn, if there is one
//! ```
//!
//! The last two can grant permissions, which is why they are outside `work`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::fs;
use tokio::task::spawn_blocking;
use toolyard::agent::{Agent, End, Transcript};
use toolyard::disk::update_private;
use toolyard::prelude::*;
use toolyard::tools::fs::{Edit, Read, Write};
use toolyard::tools::shell::Bash;

use crate::demo::{self, TrackerLogin};

/// A name that is safe as one component of a path, also where file names ignore case.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct User(String);

impl TryFrom<String> for User {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        if plain && (1..=64).contains(&name.len()) {
            return Ok(Self(name));
        }
        Err(format!("the user name {name:?} must be 1 to 64 of a-z, 0-9 and -"))
    }
}

pub(crate) enum Input {
    Message(String),
    Decision { id: String, allow: bool },
}

pub(crate) enum Refusal {
    Busy,
    NoSuchApproval,
    Broken(BoxError),
}

impl<E: Into<BoxError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    /// Names this approval. A call's id would not do, because a model may use one again, and a late
    /// "yes" must not approve a newer call.
    id: String,
    suspension: Suspension,
}

pub(crate) struct Chats {
    runtime: Runtime,
    users: PathBuf,
}

impl Chats {
    pub(crate) fn new(data: &Path) -> Result<Self, BoxError> {
        let runtime = Runtime::builder()
            .tools([Read::new().into(), Edit::new().into(), Write::new().into()])
            // A session lasts for one request, and a background job would end with it.
            .tool(Bash::new().background_jobs(false))
            .tool(demo::file_ticket())
            // By default a command gets every variable that does not look like a secret.
            .env_policy(EnvPolicy::only(["PATH", "LANG"]))
            .model(demo::model())
            .build()?;
        Ok(Self { runtime, users: data.canonicalize()?.join("users") })
    }

    pub(crate) async fn handle(
        &self,
        user: &User,
        login: TrackerLogin,
        input: Input,
    ) -> Result<Value, Refusal> {
        let folder = self.users.join(&user.0);
        fs::create_dir_all(folder.join("work")).await?;
        // The transcript's lock keeps a user to one request at a time, also across processes.
        let transcript = match Transcript::open(folder.join("chat.jsonl")).await {
            Ok(transcript) => transcript,
            Err(error) if error.kind() == ErrorKind::ResourceBusy => return Err(Refusal::Busy),
            Err(error) => return Err(error.into()),
        };
        let reply = self.converse(&folder, &transcript, login, input).await;
        transcript.close().await?;
        reply
    }

    async fn converse(
        &self,
        folder: &Path,
        transcript: &Transcript,
        login: TrackerLogin,
        input: Input,
    ) -> Result<Value, Refusal> {
        let file = folder.join("waiting.json");
        let waiting: Option<Waiting> = match fs::read(&file).await {
            Ok(bytes) => Some(serde_json::from_slice(&bytes)?),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error.into()),
        };
        let mut agent = self.agent(folder, transcript, &login)?;
        let run = match (input, waiting) {
            (Input::Message(text), None) => agent.run(text),
            // Ask again, since the client may have lost the question.
            (Input::Message(_), Some(waiting)) => return Ok(question(&waiting)),
            (Input::Decision { id, allow }, Some(waiting)) if id == waiting.id => {
                // Removed first: a crash may then lose the call, but can never repeat it.
                fs::remove_file(&file).await?;
                let answer = if allow { Answer::allow() } else { Answer::deny("") };
                let mut answers = Vec::new();
                for request in waiting.suspension.requests() {
                    answers.push((request.call_id.clone(), answer.clone()));
                }
                agent.resume(waiting.suspension, answers)
            }
            (Input::Decision { .. }, _) => return Err(Refusal::NoSuchApproval),
        };
        let report = run.value(login).await;
        let saved = transcript.save(&agent).await;
        agent.session().shutdown().await;
        saved?;

        let End::Suspended(suspension) = report.end else {
            return Ok(json!({"text": report.text, "end": report.end.to_string()}));
        };
        let id = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string();
        let waiting = Waiting { id, suspension };
        // `update_private` replaces the file atomically, so that a crash cannot leave half of it.
        let bytes = serde_json::to_vec(&waiting)?;
        spawn_blocking(move || update_private(file, |_| Ok::<_, BoxError>(bytes.clone())))
            .await??;
        Ok(question(&waiting))
    }

    fn agent(
        &self,
        folder: &Path,
        transcript: &Transcript,
        login: &TrackerLogin,
    ) -> Result<Agent, BoxError> {
        let work = folder.join("work");
        let deadline = Instant::now() + Duration::from_secs(300);
        let mut session = self
            .runtime
            .session_builder(&work)
            // No approval can lift this limit. A command runs in a sandbox, or else is denied.
            .confine_to([&work])
            .state_dir(folder.join("state"))
            .defer_approvals()
            // A turn's values are never stored, but a tool's error might quote one.
            .secret(&login.0)
            .budget(Budget::new().with_calls(50).with_deadline(deadline));
        if let Some(snapshot) = transcript.snapshot() {
            session = session.restore(snapshot);
        }
        Ok(transcript.attach(Agent::new(session.build()?)?))
    }
}

fn question(waiting: &Waiting) -> Value {
    json!({"approval": waiting.id, "requests": waiting.suspension.requests().collect::<Vec<_>>()})
}
