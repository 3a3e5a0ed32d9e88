//! Asks for a host that the sandbox's lists do not settle, while the command's connection waits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Cancellation, Context, FailureKind, HostAccess, Mode, PersonsQuestion, Prepared,
    Verdict,
};
use toolyard_sandbox::{AskForHost, HostRefusal};

use super::Inner;

/// A command that wants more hosts than this is not going to be helped by prompts.
const MOST_PROMPTS: usize = 20;

type Decision = Result<(), (HostRefusal, String)>;

/// The prompts of one command. Dropping it withdraws one that is still open.
#[derive(Debug)]
pub(super) struct HostPrompts(Arc<Asking>);

#[derive(Debug)]
struct Asking {
    configured: Arc<Inner>,
    cx: Context,
    runtime: Handle,
    ended: Cancellation,
    clock: PromptClock,
    /// Locked during a prompt, so that a program's other connections to the host wait for the same answer.
    answers: Mutex<HashMap<String, Decision>>,
}

impl HostPrompts {
    pub(super) fn new(configured: &Arc<Inner>, cx: &Context) -> Self {
        Self(Arc::new(Asking {
            configured: Arc::clone(configured),
            cx: cx.clone(),
            runtime: Handle::current(),
            ended: Cancellation::new(),
            clock: PromptClock::default(),
            answers: Mutex::default(),
        }))
    }

    pub(super) fn asker(&self) -> Arc<AskForHost> {
        let asking = Arc::clone(&self.0);
        Arc::new(move |host, port| asking.decide(host, port))
    }

    pub(super) fn clock(&self) -> PromptClock {
        self.0.clock.clone()
    }
}

impl Drop for HostPrompts {
    fn drop(&mut self) {
        self.0.ended.cancel();
    }
}

impl Asking {
    /// Runs on one of the proxy's threads, and blocks.
    fn decide(&self, host: &str, port: u16) -> Decision {
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let access = Access::Host(HostAccess::new(&host, port, "/"));
        let policy = self.cx.policy();
        let verdict = policy.check_vouched(&access);
        if verdict == Verdict::Deny {
            return Err((HostRefusal::Other, "a deny rule forbids it".into()));
        }
        let rule_would_help =
            verdict == Verdict::Allow && self.configured.sources.host_rules.can_open(&host);
        // A rule with a wildcard was written for reading pages, and should not open the whole network to commands.
        if rule_would_help && policy.allow_rule_names_host(&host) {
            return Ok(());
        }
        let network = &self.configured.settings.network;
        if network.allow_managed_domains_only {
            let why = "only the domains in the administrator's managed settings are allowed";
            return Err((HostRefusal::Other, why.into()));
        }
        if network.strict_allowlist {
            return not_allowed();
        }
        let mut answers = lock(&self.answers);
        if let Some(answer) = answers.get(&host) {
            return answer.clone();
        }
        if answers.len() >= MOST_PROMPTS {
            return not_allowed();
        }
        let answer = self.ask(&host, port, access, rule_would_help);
        answers.insert(host, answer.clone());
        answer
    }

    fn ask(&self, host: &str, port: u16, access: Access, rule_would_help: bool) -> Decision {
        let mut more = Prepared::new([access]);
        more.read_only = true;
        more.question = Some(PersonsQuestion {
            reason: format!(
                "The command wants to connect to {host} (port {port}), which the sandbox does not allow."
            ),
            rules: rule_would_help
                .then(|| format!("WebFetch(domain:{host})"))
                .into_iter()
                .collect(),
        });
        let (tell, told) = mpsc::channel();
        let cx = self.cx.clone();
        let ended = self.ended.clone();
        self.clock.stop();
        self.runtime.spawn(async move { tell.send(ended.run(cx.ask_permission(more)).await) });
        let outcome = told.recv().ok().flatten();
        self.clock.go_on();
        match outcome {
            Some(Ok(_)) => Ok(()),
            Some(Err(error))
                if error.kind() == FailureKind::Denied
                    && self.cx.policy().mode() != Mode::DontAsk =>
            {
                Err((HostRefusal::Other, error.message().to_owned()))
            }
            _ => not_allowed(),
        }
    }
}

fn not_allowed() -> Decision {
    Err((HostRefusal::NotAllowed, "it is not an allowed domain".into()))
}

/// A command's clock, which stands still while a person is being asked. Clones share it.
#[derive(Debug, Clone, Default)]
pub(crate) struct PromptClock(Arc<Mutex<Stops>>);

#[derive(Debug, Default)]
struct Stops {
    finished: Duration,
    current_since: Option<Instant>,
}

impl PromptClock {
    /// Waits until it has run for `limit`.
    pub(crate) async fn elapse(self, limit: Duration) {
        const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
        let start = Instant::now();
        let stopped_before = self.stopped();
        loop {
            let run = start.elapsed().saturating_sub(self.stopped().saturating_sub(stopped_before));
            if run >= limit {
                return;
            }
            tokio::time::sleep((limit - run).max(SHORTEST_SLEEP)).await;
        }
    }

    fn stopped(&self) -> Duration {
        let stops = lock(&self.0);
        stops.finished + stops.current_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn stop(&self) {
        lock(&self.0).current_since = Some(Instant::now());
    }

    fn go_on(&self) {
        let mut stops = lock(&self.0);
        if let Some(since) = stops.current_since.take() {
            stops.finished += since.elapsed();
        }
    }
}
