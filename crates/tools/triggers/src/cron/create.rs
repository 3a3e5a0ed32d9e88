use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_core::support::{lock, random_id};
use toolyard_core::{Access, Context, NamedAccess, Prepared, Reply, Tool, ToolError, async_trait};

use super::pattern::Pattern;
use super::store::{self, Schedule, Timers};
use super::{Cron, DURABLE};

const MAX_SCHEDULES: usize = 50;
/// Of a schedule that nobody had to approve.
const LIFETIME_SECONDS: i64 = 7 * 24 * 3600;

/// Schedules a prompt. A durable one speaks to later conversations, so it needs approval or the
/// rule `CronCreate(durable)`.
#[derive(Debug, Clone)]
pub struct CronCreate(Cron);

impl CronCreate {
    /// The tool.
    pub fn new(cron: Cron) -> Self {
        Self(cron)
    }
}

/// The arguments of [`CronCreate`].
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CronCreateInput {
    /// Minute, hour, day of month, month and day of week, in local time.
    #[schemars(length(max = 200))]
    cron: String,
    /// What you will be told when it is due.
    #[schemars(length(max = 4000))]
    prompt: String,
    /// False to fire only once. The default is true.
    recurring: Option<bool>,
    /// Keep it after this conversation ends.
    #[serde(default)]
    durable: bool,
}

fn bad_pattern(cause: impl std::fmt::Display) -> ToolError {
    ToolError::invalid(format!(
        "`cron` cannot be used: {cause}. Give minute, hour, day of month, month and day of week, \
         as in `30 9 * * 1-5`."
    ))
}

fn create(cron: &Cron, input: CronCreateInput, cx: &Context) -> Result<Reply<Schedule>, ToolError> {
    let pattern = Pattern::parse(&input.cron).map_err(bad_pattern)?;
    let now = cron.now();
    let next = pattern.next(now, &cron.zone()).ok_or_else(|| bad_pattern("no date matches it"))?;
    let kind = if input.durable { DURABLE } else { "cron" };
    let mut schedule = Schedule {
        id: format!("{kind}-{:.8}", random_id()),
        cron: input.cron.split_whitespace().collect::<Vec<_>>().join(" "),
        prompt: input.prompt,
        next: next.as_second(),
        recurring: input.recurring != Some(false),
        until: (!input.durable).then(|| now.as_second() + LIFETIME_SECONDS),
    };
    cx.session().secrets.mask(&mut schedule.prompt);
    let add = |schedules: &mut Vec<Schedule>| {
        // The wait for the file's lock may have outlasted the call.
        cx.cancellation().check()?;
        if schedules.len() >= MAX_SCHEDULES {
            return Err(ToolError::failed(format!(
                "There are {MAX_SCHEDULES} schedules, which is the limit. Cancel one with \
                 CronDelete."
            )));
        }
        schedules.push(schedule.clone());
        Ok(())
    };
    match cron.file_of(cx.session()).filter(|_| input.durable) {
        Some(file) => store::change(file, add)?,
        None => add(&mut lock(&cx.extension::<Timers>().schedules))?,
    }
    let text = format!("Scheduled {}", super::manage::describe(cron, &schedule));
    Ok(Reply::new(schedule).with_text(text))
}

#[async_trait]
impl Tool for CronCreate {
    type Input = CronCreateInput;
    type Output = Schedule;

    fn name(&self) -> &str {
        "CronCreate"
    }

    fn description(&self) -> String {
        include_str!("create.md").trim_end().to_owned()
    }

    fn stops_when_cancelled(&self) -> bool {
        true
    }

    async fn validate_input(&self, input: &CronCreateInput, cx: &Context) -> Result<(), ToolError> {
        Pattern::parse(&input.cron).map_err(bad_pattern)?;
        if input.prompt.trim().is_empty() {
            return Err(ToolError::invalid("`prompt` is empty. Say what to do when it is due."));
        }
        if input.durable && self.0.file_of(cx.session()).is_none() {
            return Err(ToolError::invalid(
                "A durable schedule needs the main agent, and a file that the user has set up for \
                 them. Leave `durable` out, and say that it ends with this conversation.",
            ));
        }
        Ok(())
    }

    async fn prepare(&self, input: &CronCreateInput, _: &Context) -> Result<Prepared, ToolError> {
        let access = Access::Named(NamedAccess::new(self.name(), DURABLE));
        Ok(Prepared::new(input.durable.then_some(access)))
    }

    async fn call(
        &self,
        input: CronCreateInput,
        cx: Context,
    ) -> Result<Reply<Schedule>, ToolError> {
        self.0.start(cx.session()).await;
        let cron = self.0.clone();
        cx.blocking(move |cx| create(&cron, input, cx)).await
    }

    fn render_call(&self, input: &CronCreateInput) -> Option<String> {
        let once = if input.recurring == Some(false) { ", once" } else { "" };
        let durable = if input.durable { ", durable" } else { "" };
        Some(format!("CronCreate({}{once}{durable}): {}", input.cron, input.prompt))
    }
}
