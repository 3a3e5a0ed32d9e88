//! Listing and cancelling schedules.

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::lock;
use toolyard_core::{
    Access, Context, NamedAccess, Prepared, Reply, Tool, ToolError, ToolHints, async_trait,
};

use super::store::{self, Schedule, Timers};
use super::{Cron, DURABLE};
use crate::clip_and_mark;

/// A schedule in one line. Blocks on the file system.
pub(super) fn describe(cron: &Cron, schedule: &Schedule) -> String {
    let next = cron.local_time(schedule.next);
    let when = match schedule.until {
        _ if !schedule.repeats_at(schedule.next) => format!("once, at {next}"),
        Some(end) => format!("next at {next}, repeating until {}", cron.local_time(end)),
        None => format!("next at {next}, repeating until it is cancelled"),
    };
    format!(
        "{} (`{}`), {when}: {:?}",
        schedule.id,
        schedule.cron,
        clip_and_mark(&schedule.prompt, 200)
    )
}

/// Lists an agent's schedules, and for the main agent the durable ones too.
#[derive(Debug, Clone)]
pub struct CronList(Cron);

impl CronList {
    /// The tool.
    pub fn new(cron: Cron) -> Self {
        Self(cron)
    }
}

/// The arguments of [`CronList`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CronListInput {}

#[async_trait]
impl Tool for CronList {
    type Input = CronListInput;
    type Output = Vec<Schedule>;

    fn name(&self) -> &str {
        "CronList"
    }

    fn description(&self) -> String {
        include_str!("list.md").trim_end().to_owned()
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().only_reads().closed_world()
    }

    fn is_concurrency_safe(&self, _: &CronListInput) -> bool {
        true
    }

    async fn prepare(&self, _: &CronListInput, _: &Context) -> Result<Prepared, ToolError> {
        Ok(Prepared::harmless())
    }

    async fn call(&self, _: CronListInput, cx: Context) -> Result<Reply<Vec<Schedule>>, ToolError> {
        self.0.start(cx.session()).await;
        let cron = self.0.clone();
        cx.blocking(move |cx| {
            let mut all = lock(&cx.extension::<Timers>().schedules).clone();
            let mut lines = vec![format!("It is {}.", cron.local_time(cron.now().as_second()))];
            match cron.file_of(cx.session()).map(store::read).transpose() {
                Ok(durable) => all.extend(durable.into_iter().flatten()),
                Err(error) => lines.push(error.to_string()),
            }
            all.sort_by_key(|schedule| schedule.next);
            lines.extend(all.iter().map(|schedule| describe(&cron, schedule)));
            lines.extend(all.is_empty().then(|| "Nothing is scheduled.".to_owned()));
            Ok(Reply::new(all).with_text(lines.join("\n")))
        })
        .await
    }
}

/// Cancels a schedule. A durable one needs approval or the rule `CronDelete(durable)`.
#[derive(Debug, Clone)]
pub struct CronDelete(Cron);

impl CronDelete {
    /// The tool.
    pub fn new(cron: Cron) -> Self {
        Self(cron)
    }
}

/// The arguments of [`CronDelete`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CronDeleteInput {
    /// The schedule's id.
    #[schemars(length(max = 100))]
    id: String,
}

#[async_trait]
impl Tool for CronDelete {
    type Input = CronDeleteInput;
    type Output = String;

    fn name(&self) -> &str {
        "CronDelete"
    }

    fn hints(&self) -> ToolHints {
        ToolHints::new().idempotent().closed_world()
    }

    fn description(&self) -> String {
        include_str!("delete.md").trim_end().to_owned()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn prepare(&self, input: &CronDeleteInput, _: &Context) -> Result<Prepared, ToolError> {
        let access = Access::Named(NamedAccess::new(self.name(), DURABLE));
        Ok(Prepared::new(input.id.starts_with(DURABLE).then_some(access)))
    }

    async fn call(
        &self,
        CronDeleteInput { id }: CronDeleteInput,
        cx: Context,
    ) -> Result<Reply<String>, ToolError> {
        let cron = self.0.clone();
        let cancel = move |cx: &Context| {
            let remove = |schedules: &mut Vec<Schedule>| {
                // The wait for the file's lock may have outlasted the call.
                cx.cancellation().check()?;
                let at =
                    schedules.iter().position(|schedule| schedule.id == id).ok_or_else(|| {
                        ToolError::invalid(format!(
                            "There is no schedule {id:?}. CronList shows them."
                        ))
                    })?;
                Ok(format!("Cancelled {}.", schedules.remove(at).id))
            };
            match cron.file_of(cx.session()).filter(|_| id.starts_with(DURABLE)) {
                Some(file) => store::change(file, remove),
                None => remove(&mut lock(&cx.extension::<Timers>().schedules)),
            }
        };
        let cancelled = cx.blocking(cancel).await;
        // Afterwards, so that an overdue schedule does not fire as it is cancelled.
        self.0.start(cx.session()).await;
        cancelled.map(Reply::new)
    }
}
