//! The program around the agent, which takes random steps and checks the outcome of each.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use tempfile::TempDir;
use toolyard::agent::{Agent, AgentEvent, Compaction, ContextError, End, Rewind, Run, Transcript};
use toolyard::support::lock;
use toolyard::{Answer, Block, Cancellation, Message, ModelRequest, Role, Suspension};

use super::history::{self, results};
use super::ledger::{Lane, Trail};
use super::model::RandomModel;
use super::reopen::Save;
use super::tools::{RUNTIME, create_files, read_files};
use super::user::{Controls, User};

const STEPS: usize = 12;

/// What a note in the history shows to have happened.
const SIGNS: [(&str, &str); 5] = [
    ("[Cleared to make room.", "old results are cleared"),
    ("The earlier turns were replaced", "a summary enters the history"),
    ("[The middle is left out", "an oversized text is cut"),
    ("[An image or a document is left out", "an image gives way"),
    ("This call was interrupted", "open calls are closed"),
];

pub(super) struct Host {
    pub(super) setup: Setup,
    pub(super) random: Rng,
    pub(super) agent: Agent,
    pub(super) transcript: Transcript,
    pub(super) path: PathBuf,
    /// Since the last crash, oldest first.
    pub(super) saves: Vec<Save>,
    pub(super) suspension: Option<Suspension>,
}

/// What outlives a restart.
pub(super) struct Setup {
    pub(super) user: User,
    model: Arc<RandomModel>,
    compaction: Compaction,
    pub(super) folder: TempDir,
}

impl Setup {
    pub(super) fn agent(&self, transcript: &Transcript, random: Rng) -> Agent {
        let mut session = RUNTIME
            .session_builder(self.folder.path().join("project"))
            .state_dir(self.folder.path().join("state"))
            .model(self.model.clone())
            .extension(self.user.clone())
            .defer_approvals();
        if let Some(snapshot) = transcript.snapshot() {
            session = session.restore(snapshot);
        }
        let agent = Agent::new(session.build().unwrap()).unwrap();
        let user = self.user.clone();
        let random = Mutex::new(random);
        let agent = agent.context_strategy(self.compaction).max_turns(10);
        transcript.attach(agent.observe(move |event| observe(event, &user, &mut lock(&random))))
    }
}

fn observe(event: AgentEvent<'_>, user: &User, random: &mut Rng) {
    match event {
        AgentEvent::Message(message) => {
            user.ledger().add_message(message);
            let history = user.ledger().now.history.clone();
            history::check_latest_reads(&history, user);
            note_signs(&history[history.len() - 1..], user);
            let is_an_answer = message.role == Role::Assistant && message.calls().count() == 0;
            if is_an_answer && random.u32(..5) == 0 {
                user.act(random, "at the last moment");
            }
        }
        AgentEvent::Rewritten { history, .. } => {
            user.ledger().rewrite(history);
            note_signs(history, user);
        }
        _ => {}
    }
}

fn note_signs(messages: &[Arc<Message>], user: &User) {
    let mut text = String::new();
    for message in messages {
        text += &message.text();
        text.extend(results(message).map(|result| Block::join_text(&result.content)));
    }
    for (sign, case) in SIGNS {
        if text.contains(sign) {
            user.note(case);
        }
    }
}

impl Host {
    pub(super) async fn start(seed: u64, user: User) -> Self {
        let mut random = Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        create_files(&folder.path().join("project"));
        user.ledger().folder = folder.path().to_owned();
        user.ledger().rewrite(&[]);
        let path = folder.path().join("job.jsonl");
        let model = Arc::new(RandomModel::new(random.fork(), user.clone()));
        let compaction = Compaction::at_percent(random.choice([50, 80, 100]).unwrap());
        let setup = Setup { user, model, compaction, folder };
        let transcript = Transcript::open(&path).await.unwrap();
        let agent = setup.agent(&transcript, random.fork());
        Self {
            setup,
            random,
            agent,
            transcript,
            path,
            saves: vec![Save::default()],
            suspension: None,
        }
    }

    /// Does the whole job, and returns the requests that it made.
    pub(super) async fn work(mut self) -> Vec<ModelRequest> {
        let user = self.setup.user.clone();
        for _ in 0..STEPS {
            match self.random.u32(..20) {
                0..12 if self.suspension.is_some() => self.resume().await,
                0..7 => self.prompt().await,
                7..9 => drop(self.run(Agent::wake).await),
                9..12 => user.write(&self.agent.steering(), &mut self.random, "while idle"),
                12..14 => self.compact().await,
                14..17 => self.rewind().await,
                17 => self.reopen().await,
                _ => self.crash().await,
            }
            self.check();
        }
        self.answer_the_rest().await;
        self.reopen().await;
        self.check();
        self.transcript.close().await.unwrap();
        std::mem::take(&mut lock(&self.setup.model.state).requests)
    }

    fn check(&self) {
        let user = &self.setup.user;
        history::check(self.agent.history(), user);
        let ledger = user.ledger();
        assert_eq!(self.agent.history(), ledger.now.history, "the history has changed unseen");
        assert_eq!(self.agent.user_messages(), ledger.entered());
        assert_eq!(self.agent.steering().has_waiting(), !ledger.waiting.is_empty());
    }

    fn hand_over_controls(&self) -> Controls {
        let steering = self.agent.steering();
        let controls =
            Controls { steering, cancel: Cancellation::new(), drop: Cancellation::new() };
        if !lock(&self.setup.model.state).is_calm {
            self.setup.user.hold(Some(controls.clone()));
        }
        controls
    }

    /// Returns `None` if the user had the run dropped.
    async fn run(&mut self, start: impl FnOnce(&mut Agent) -> Run<'_>) -> Option<End> {
        // An old suspension must be refused, but the agent can tell one only by its ids.
        if self.setup.model.reuses_ids {
            self.suspension = None;
        }
        let controls = self.hand_over_controls();
        let end = tokio::select! {
            biased;
            () = controls.drop.cancelled() => None,
            report = start(&mut self.agent).cancellation(controls.cancel) => Some(report.end),
        };
        self.setup.user.hold(None);
        wait_for_the_disk().await;
        let ending = format!("{end:?}");
        let name = ending.trim_start_matches("Some(").split(['(', ')', ' ']).next().unwrap();
        self.setup.user.note(format!("a run ends: {}", name.replace("None", "dropped")));
        if let Some(End::Suspended(suspension)) = &end {
            self.suspension = Some(suspension.clone());
        }
        if self.random.bool() {
            self.save().await;
        }
        end
    }

    async fn prompt(&mut self) {
        let message = self.setup.user.compose(&mut self.random, Lane::Prompt);
        self.run(|agent| agent.send(message)).await;
    }

    async fn resume(&mut self) {
        self.setup.user.note("a suspension is answered");
        let suspension = self.suspension.take().unwrap();
        let answer = if self.random.bool() { Answer::allow() } else { Answer::deny("No.") };
        let answers: Vec<_> =
            suspension.requests().map(|it| (it.call_id.clone(), answer.clone())).collect();
        self.run(|agent| agent.resume(suspension, answers)).await;
    }

    async fn compact(&mut self) {
        let before = self.agent.history().to_vec();
        let controls = self.hand_over_controls();
        let outcome = tokio::select! {
            biased;
            () = controls.drop.cancelled() => None,
            outcome = self.agent.compact() => Some(outcome),
        };
        self.setup.user.hold(None);
        let case = match outcome {
            Some(Ok(fitted)) if fitted.is_changed => {
                return self.setup.user.note("compact() makes room");
            }
            Some(Ok(_)) => "compact() has nothing to do",
            Some(Err(ContextError::CallsWaiting)) => "compact() finds calls waiting",
            Some(Err(ContextError::Model(_) | ContextError::Full)) => "compact() fails",
            Some(Err(ContextError::Cancelled)) => "compact() is interrupted",
            Some(Err(error)) => panic!("{error}"),
            None => "compact() is dropped",
        };
        self.setup.user.note(case);
        assert_eq!(self.agent.history(), before, "{case}, and yet the history has changed");
    }

    async fn rewind(&mut self) {
        let user = self.setup.user.clone();
        let messages = user.ledger().entered();
        if messages.is_empty() {
            return;
        }
        let index = self.random.usize(..messages.len());
        let kinds = [Rewind::Everything, Rewind::Conversation, Rewind::Files];
        let what = self.random.choice(kinds).unwrap();
        let then = user.ledger().now.entered[index].clone();
        let project = self.setup.folder.path().join("project");
        let files_before = read_files(&project);
        let history_before = self.agent.history().to_vec();
        user.note(format!("rewind {what:?}"));
        if what != Rewind::Files {
            user.ledger().now.entered.truncate(index);
            if !history_before.starts_with(&then.history) {
                user.note("a rewind goes past a compaction");
            }
        }
        if files_before != then.files {
            user.note(format!("rewind {what:?} over changed files"));
        }

        let rewound = self.agent.rewind(index, what).await.unwrap();
        assert_eq!(rewound.message, messages[index]);
        let expected = if what == Rewind::Files { &history_before } else { &then.history };
        assert_eq!(self.agent.history(), expected);
        let files = read_files(&project);
        if what == Rewind::Conversation {
            assert_eq!(files, files_before);
        } else {
            match then.trail {
                Trail::Whole => assert_eq!((files, rewound.not_restored), (then.files, vec![])),
                Trail::Overshot => assert!(files == then.files || !rewound.not_restored.is_empty()),
                Trail::Lost => {}
            }
            for later in user.ledger().now.entered.iter_mut().skip(index + 1) {
                if later.trail == Trail::Whole {
                    later.trail = Trail::Overshot;
                }
            }
        }
        self.save().await;
    }

    /// With no more failures or stops, every message that still waits must get its answer.
    async fn answer_the_rest(&mut self) {
        let model = self.setup.model.clone();
        lock(&model.state).is_calm = true;
        let last = Message::user("That is all.");
        self.setup.user.ledger().expect(last.clone(), Lane::Prompt);
        let mut end = self.run(|agent| agent.send(last)).await;
        // A run that answers in its last turn leaves the next message waiting.
        while matches!(end, Some(End::TurnLimit))
            || matches!(end, Some(End::Answered)) && self.agent.steering().has_waiting()
        {
            end = self.run(Agent::wake).await;
        }
        if matches!(end, Some(End::Answered)) {
            assert_eq!(self.setup.user.ledger().waiting, [0_usize; 0], "these were never answered");
            return self.setup.user.note("the job ends with every message answered");
        }
        assert!(matches!(end, Some(End::ContextFull)), "{end:?}");
        let request = lock(&model.state).requests.iter().rfind(|it| !it.tools.is_empty()).cloned();
        let mut lasting = request.map_or(0, |request| model.tokens_before_messages(&request));
        // Images may give way, but the user's words may not.
        for message in self.setup.user.ledger().entered() {
            let words = Block::text(message.text());
            if self.agent.history().iter().any(|kept| kept.content.contains(&words)) {
                lasting += model.tokens(&[words]);
            }
        }
        assert!(
            lasting > model.window / 3 * 2,
            "only {lasting} of {} tokens must last",
            model.window
        );
    }
}

/// A run that was dropped leaves a file tool to finish the write that it has begun.
pub(super) async fn wait_for_the_disk() {
    for _ in 0..3 {
        tokio::task::spawn_blocking(|| {}).await.unwrap();
    }
}
