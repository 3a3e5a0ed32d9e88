//! Everything that is printed.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anstyle::{AnsiColor, Style};
use toolyard::agent::AgentEvent;
use toolyard::{CallResult, Event, EventKind, Events, Message};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const MAX_PROGRESS_LINES: usize = 20;
const MAX_RESULT_LINES: usize = 30;

#[derive(Clone)]
pub(crate) struct Screen(Arc<Mutex<State>>);

struct State {
    events: Events,
    colour: bool,
    mid_line: bool,
    /// The id of the call whose heading was printed last.
    current_call: String,
    /// How many lines of output have come since that heading.
    progress_lines: usize,
}

impl Screen {
    pub(crate) fn new(events: Events) -> Self {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let state = State {
            events,
            colour,
            mid_line: false,
            current_call: String::new(),
            progress_lines: 0,
        };
        let screen = Self(Arc::new(Mutex::new(state)));
        tokio::spawn(screen.clone().follow_tools());
        screen
    }

    async fn follow_tools(self) {
        loop {
            tokio::time::sleep(std::time::Duration::from_millis(30)).await;
            self.lock().print_tool_events();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Locks the screen and prints the tools' waiting events, so that everything appears in order.
    fn caught_up(&self) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        state.print_tool_events();
        state
    }

    pub(crate) fn line(&self, style: Style, text: &str) {
        self.caught_up().line(style, text);
    }

    pub(crate) fn diff(&self, text: &str) {
        let mut state = self.caught_up();
        for line in text.lines() {
            state.diff_line(line);
        }
    }

    pub(crate) fn question(&self, text: &str) {
        let mut state = self.caught_up();
        state.end_line();
        state.write(BOLD, text);
    }

    /// A terminal echoes the person's Enter, which ends the line.
    pub(crate) fn entered(&self) {
        if std::io::stdin().is_terminal() {
            self.lock().mid_line = false;
        }
    }

    pub(crate) fn agent_event(&self, event: AgentEvent<'_>) {
        let mut state = self.caught_up();
        match event {
            AgentEvent::Text { text, .. } => state.write(PLAIN, text),
            AgentEvent::Thinking { text, .. } => state.write(DIM, text),
            AgentEvent::Retrying { error, wait, .. } => {
                state.line(YELLOW, &format!("{error}; trying again in {:.0} s", wait.as_secs_f64()))
            }
            AgentEvent::Warning { message, .. } => state.line(YELLOW, message),
            AgentEvent::Summarising { .. } => state.line(DIM, "Summarising the earlier turns…"),
            AgentEvent::Compacted { tokens_before, tokens, .. } => {
                state.line(DIM, &format!("Made room: from {tokens_before} tokens to {tokens}."));
            }
            AgentEvent::Message(message) => {
                state.end_line();
                state.notices(message);
            }
            _ => state.end_line(),
        }
    }
}

impl State {
    fn print_tool_events(&mut self) {
        while let Some(event) = self.events.try_recv() {
            self.tool_event(&event);
        }
    }

    /// Prints the start of each notice in a message.
    fn notices(&mut self, message: &Message) {
        for block in &message.content {
            // Line 0 is the tag that marks the text as a notice.
            if block.is_notice()
                && let Some(text) = block.as_text()
                && let Some(heading) = text.lines().nth(1)
            {
                self.line(YELLOW, &format!("! {heading}"));
            }
        }
    }

    fn tool_event(&mut self, event: &Event) {
        let agent = event.agent.as_ref().map(|name| format!("[{name}] ")).unwrap_or_default();
        match &event.kind {
            EventKind::Started { rendered, .. } => {
                let heading = rendered.lines().next().unwrap_or_default();
                let more = if rendered.trim_end().contains('\n') { " …" } else { "" };
                self.line(BOLD, &format!("* {agent}{heading}{more}"));
                self.current_call.clone_from(&event.call_id);
                self.progress_lines = 0;
            }
            EventKind::Progress(progress) => {
                for line in progress.text.lines() {
                    self.progress_lines += 1;
                    if self.progress_lines <= MAX_PROGRESS_LINES {
                        self.line(DIM, &format!("  {agent}| {line}"));
                    }
                }
            }
            EventKind::Warning { message, .. } => self.line(YELLOW, message),
            EventKind::Finished(result) => self.result(&agent, result),
            _ => {}
        }
    }

    fn result(&mut self, agent: &str, result: &CallResult) {
        let text = result.rendered.clone().unwrap_or_else(|| result.text());
        let mut lines: Vec<_> = text.lines().collect();
        let was_streamed = self.current_call == result.call_id && self.progress_lines > 0;
        if was_streamed {
            // The output is on the screen already, so show only how the call ended.
            lines.retain(|line| line.starts_with("Exit code") || line.starts_with("This call"));
        }
        let style = if result.is_error() { RED } else { DIM };
        let mark = if result.is_error() { "failed" } else { "done" };
        let first = lines.first().map(|line| format!(": {line}")).unwrap_or_default();
        self.line(style, &format!("  {agent}{} {mark}{first}", result.tool));
        if result.rendered.is_some() {
            for line in lines.iter().skip(1).take(MAX_RESULT_LINES) {
                self.diff_line(line);
            }
        }
    }

    fn diff_line(&mut self, line: &str) {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => PLAIN,
        };
        self.line(style, &format!("  {line}"));
    }

    fn line(&mut self, style: Style, text: &str) {
        self.end_line();
        self.write(style, text);
        self.end_line();
    }

    fn end_line(&mut self) {
        if self.mid_line {
            self.write(PLAIN, "\n");
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        // Text from a model or a file must not move the cursor or reorder what a prompt shows.
        let is_unsafe = |c: char| {
            (c.is_control() && c != '\n' && c != '\t')
                || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        let text = text.replace(is_unsafe, "\u{fffd}");
        let style = if self.colour { style } else { PLAIN };
        let mut out = std::io::stdout();
        // A closed pipe must not stop the work half way.
        let _ = write!(out, "{style}{text}{style:#}");
        let _ = out.flush();
        if !text.is_empty() {
            self.mid_line = !text.ends_with('\n');
        }
    }
}
