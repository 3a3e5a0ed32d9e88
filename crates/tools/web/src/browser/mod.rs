mod devtools;
mod events;
mod formulas;
mod gate;
mod input;
mod launch;
mod page;
mod snapshot;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

pub use input::BrowserInput;
use toolyard_core::support::lock;
use toolyard_core::{
    Block, Context, Extension, Opinion, Prepared, Reply, ResultLimit, SessionState, Tool,
    ToolError, async_trait,
};

use self::input::Step;
use self::page::Page;
use crate::target::Target;
use crate::window::Window;
use crate::{Domains, Network};

const PROGRAMS: [&str; 4] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const MAX_CHARS: usize = 30_000;

/// Drives a headless Chromium. Each conversation gets its own on first use, with a fresh profile, and it ends with the
/// conversation. It is in a pool only on Unix, and only if there is a browser to run.
#[derive(Clone, Debug)]
#[must_use]
pub struct WebBrowser {
    program: Option<PathBuf>,
    domains: Domains,
    network: Network,
    deadline: Duration,
}

impl Default for WebBrowser {
    fn default() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let program = PROGRAMS.iter().find_map(|name| toolyard_process::find_program(name, &path));
        Self {
            program,
            domains: Domains::new(),
            network: Network::new(),
            deadline: Duration::from_secs(60),
        }
    }
}

impl WebBrowser {
    /// The tool, with the Chromium or Chrome that is on `PATH` now.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs this browser instead.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Sets the pre-approved hosts and the checkers.
    pub fn domains(mut self, domains: Domains) -> Self {
        self.domains = domains;
        self
    }

    /// Sets the resolver and the proxy. The browser has its own certificates.
    pub fn network(mut self, network: Network) -> Self {
        self.network = network;
        self
    }

    /// Sets the time for one action. The default is 60 s. An action that runs out of it ends the browser.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }
}

/// A conversation's browser between calls. A call takes it out, so one that is abandoned ends a browser that may hang.
#[derive(Default)]
struct Parked(Mutex<Option<Page>>);

#[async_trait]
impl Extension for Parked {
    async fn shutdown(&self) {
        let page = lock(&self.0).take();
        if let Some(page) = page {
            page.close().await;
        }
    }
}

#[async_trait]
impl Tool for WebBrowser {
    type Input = BrowserInput;
    type Output = String;

    fn name(&self) -> &str {
        "WebBrowser"
    }

    fn description(&self) -> String {
        include_str!("description.md").trim_end().to_owned()
    }

    fn is_enabled(&self, _: &SessionState) -> bool {
        cfg!(unix) && self.program.is_some()
    }

    fn result_limit(&self) -> ResultLimit {
        ResultLimit::SelfBounded
    }

    fn timeout(&self, _: &BrowserInput) -> Option<Duration> {
        Some(self.deadline)
    }

    fn is_read_only(&self, input: &BrowserInput) -> bool {
        !matches!(input.step(), Ok(Step::Click { .. } | Step::Type { .. }))
    }

    async fn prepare(&self, input: &BrowserInput, cx: &Context) -> Result<Prepared, ToolError> {
        let target = match input.step()? {
            Step::Navigate(target) => target,
            Step::Click { .. } | Step::Type { .. } => lock(&cx.extension::<Parked>().0)
                .as_ref()
                .and_then(Page::location)
                .ok_or_else(nothing_open)?,
            _ => return Ok(Prepared::harmless()),
        };
        Ok(Prepared::new([target.access()]).with_payload(target))
    }

    /// Pre-approval is for reading, so it covers no click and no typing.
    async fn check_permissions(&self, input: &BrowserInput, cx: &Context) -> Opinion {
        match input.step() {
            Ok(Step::Navigate(target)) => {
                target.explain_opinion(self.domains.opinion(&target, &*cx.policy()), cx)
            }
            _ => Opinion::none(),
        }
    }

    async fn call(&self, input: BrowserInput, cx: Context) -> Result<Reply<String>, ToolError> {
        let step = input.step()?;
        let parked = cx.extension::<Parked>();
        match &step {
            Step::Navigate(target) => self.domains.check(target.host()).await?,
            Step::Close => {
                parked.shutdown().await;
                return Ok("The browser is closed.".to_owned().into());
            }
            _ => {}
        }
        let running = lock(&parked.0).take().filter(Page::is_alive);
        let mut page = match (running, &step) {
            (Some(page), _) => page,
            (None, Step::Navigate(_)) => Page::open(self, &cx).await?,
            (None, _) => return Err(nothing_open()),
        };
        page.begin(cx.policy(), input.accepts_dialogs());
        let is_navigation = matches!(step, Step::Navigate(_));
        let mut reply = perform(&mut page, step, &cx).await;
        if is_navigation && let Ok(target) = cx.payload::<Target>() {
            reply = target.explain_result(reply, &cx);
        }
        *lock(&parked.0) = Some(page).filter(Page::is_alive);
        reply
    }

    fn render_call(&self, input: &BrowserInput) -> Option<String> {
        Some(match input.step().ok()? {
            Step::Navigate(target) => format!("Open {} in the browser", target.url()),
            Step::Click { element } => format!("Click {element} in the browser"),
            Step::Type { element, text, submit } => {
                format!(
                    "Type {text:?} into {element} in the browser{}",
                    if submit { ", and submit" } else { "" }
                )
            }
            _ => return None,
        })
    }
}

async fn perform(
    page: &mut Page,
    step: Step<'_>,
    cx: &Context,
) -> Result<Reply<String>, ToolError> {
    let mut offset = 0;
    match step {
        Step::Navigate(target) => page.navigate(&target).await?,
        Step::Click { element } => page.click(element, cx.payload::<Target>()?).await?,
        Step::Type { element, text, submit } => {
            page.fill(element, text, submit, cx.payload::<Target>()?).await?
        }
        Step::Snapshot { from } => offset = from,
        Step::Console | Step::Close => return Ok(page.take_console().into()),
        Step::Screenshot => {
            let png = page.screenshot().await?;
            let (text, image) = cx.blocking(move |cx| crate::fetch::media::image(&png, cx)).await?;
            return Ok(Reply::new(text.to_string())
                .with_blocks([Block::text(&*text)].into_iter().chain(image).collect()));
        }
    }
    let outline = page.snapshot().await?;
    let window = Window::new(&outline, offset, MAX_CHARS)?;
    let mut parts = page.take_notes();
    parts.push(window.text.to_owned());
    parts.extend(
        window.note().map(|note| format!("{note} (The offset is for the snapshot action.)")),
    );
    Ok(parts.join("\n").into())
}

fn nothing_open() -> ToolError {
    ToolError::invalid(
        "No page is open. The browser ends when an action is cancelled or times out. Use navigate.",
    )
}
