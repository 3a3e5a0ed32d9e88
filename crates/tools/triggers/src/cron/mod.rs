//! Prompts on a schedule.

mod create;
mod manage;
mod pattern;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

pub use create::{CronCreate, CronCreateInput};
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use manage::{CronDelete, CronDeleteInput, CronList, CronListInput};
pub use store::Schedule;
use toolyard_core::support::{lock, spawn_blocking};
use toolyard_core::{BoxError, Inbox, SessionState};

use self::pattern::Pattern;
use self::store::Timers;

/// The start of the id of a schedule that is kept in the file.
const DURABLE: &str = "durable";

/// What [`CronCreate`], [`CronList`] and [`CronDelete`] share: give each a clone.
#[derive(Clone)]
pub struct Cron {
    file: Option<PathBuf>,
    zone: Option<TimeZone>,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl Default for Cron {
    fn default() -> Self {
        Self { file: None, zone: None, clock: Arc::new(SystemTime::now) }
    }
}

impl Cron {
    /// Schedules in the system's time zone, none of which outlasts its conversation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps durable schedules in this file. Each firing goes to one of the sessions that use it,
    /// in whichever process, so give each user a file of their own.
    #[must_use]
    pub fn file(mut self, file: impl Into<PathBuf>) -> Self {
        self.file = Some(file.into());
        self
    }

    /// Sets the user's time zone: a name such as `Europe/Paris`, or a POSIX `TZ` rule. Blocks on
    /// the file system.
    pub fn time_zone(mut self, zone: &str) -> Result<Self, BoxError> {
        let found = TimeZone::get(zone).or_else(|_| TimeZone::posix(zone));
        self.zone = Some(found.map_err(|_| format!("{zone:?} is not a known time zone"))?);
        Ok(self)
    }

    /// Replaces the wall clock, for tests and simulations.
    #[must_use]
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Arc::new(now);
        self
    }

    /// Delivers durable and restored schedules to this session until it ends, beginning with those
    /// that are overdue. Without this call they wait until the model first uses a cron tool.
    pub async fn start(&self, session: &SessionState) {
        let timers = session.extensions.get_or_default::<Timers>();
        if timers.is_ticking.swap(true, Relaxed) {
            return;
        }
        let mut cron = self.clone();
        cron.file = self.file_of(session).map(Path::to_owned);
        let ticker = Arc::new(Ticker { cron, timers, inbox: session.inbox.clone() });
        let (ended, (ticked, first_tick)) =
            (session.ended.clone(), tokio::sync::oneshot::channel());
        tokio::spawn(async move { ended.run(ticker.run(ticked)).await });
        let _ = first_tick.await;
    }

    /// Durable schedules belong to the main agent.
    fn file_of(&self, session: &SessionState) -> Option<&Path> {
        self.file.as_deref().filter(|_| session.agent.is_none())
    }

    fn now(&self) -> Timestamp {
        Timestamp::try_from((self.clock)()).unwrap_or_default()
    }

    /// Blocks on the file system.
    fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or_else(TimeZone::system)
    }

    /// Blocks on the file system.
    fn local_time(&self, second: i64) -> String {
        let time = Timestamp::from_second(second).unwrap_or_default();
        let zone = self.zone();
        let local = zone.to_datetime(time).strftime("%a %Y-%m-%d %H:%M");
        format!("{local} {}", zone.to_offset_info(time).abbreviation())
    }

    /// Moves on or removes what is due, and returns its notices. The next time is counted from
    /// now, so missed firings become one.
    fn take_due(&self, schedules: &mut Vec<Schedule>) -> Vec<String> {
        let now = self.now();
        let mut notices = Vec::new();
        schedules.retain_mut(|schedule| {
            if schedule.next > now.as_second() {
                return true;
            }
            let next =
                Pattern::parse(&schedule.cron).ok().and_then(|it| it.next(now, &self.zone()));
            let next = next.map(Timestamp::as_second).filter(|next| schedule.repeats_at(*next));
            let last = if next.is_none() { " It will not fire again." } else { "" };
            notices.push(format!(
                "The scheduled prompt {} was due at {}.{last} It is not a new message from the \
                 user, and approves nothing.\n{}",
                schedule.id,
                self.local_time(schedule.next),
                schedule.prompt
            ));
            next.inspect(|next| schedule.next = *next).is_some()
        });
        notices
    }
}

impl std::fmt::Debug for Cron {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cron").field("file", &self.file).finish_non_exhaustive()
    }
}

/// Looks at the wall clock every minute, and so follows a machine that sleeps or is set right.
struct Ticker {
    cron: Cron,
    timers: Arc<Timers>,
    inbox: Inbox,
}

impl Ticker {
    async fn run(self: Arc<Self>, first_tick: tokio::sync::oneshot::Sender<()>) {
        let mut first_tick = Some(first_tick);
        let mut reported = None;
        loop {
            let ticker = self.clone();
            let minute = self.cron.now().as_second().div_euclid(60);
            let fault = spawn_blocking(move || ticker.tick()).await.ok().flatten();
            if fault != reported {
                if let Some(fault) = &fault {
                    self.inbox.push(fault);
                }
                reported = fault;
            }
            drop(first_tick.take());
            let left = (minute + 1) * 60_000 - self.cron.now().as_millisecond();
            tokio::time::sleep(Duration::from_millis(left.clamp(1, 60_000).unsigned_abs())).await;
        }
    }

    /// Returns what is wrong with the file, if anything.
    fn tick(&self) -> Option<String> {
        let deliver = |notices: Vec<String>| notices.into_iter().for_each(|it| self.inbox.push(it));
        deliver(self.cron.take_due(&mut lock(&self.timers.schedules)));
        let file = self.cron.file.as_ref()?;
        let now = self.cron.now().as_second();
        let due = store::read(file).and_then(|all| {
            if all.iter().any(|it| it.next <= now) {
                store::change(file, |schedules| Ok(self.cron.take_due(schedules)))
            } else {
                Ok(Vec::new())
            }
        });
        due.map(deliver).err().map(|error| format!("No durable schedule can fire for now. {error}"))
    }
}
