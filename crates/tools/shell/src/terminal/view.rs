//! A terminal as a result shows it.

use regex::Regex;
use serde::Serialize;
use toolyard_core::Context;
use toolyard_core::support::{last_chars, lock};

use super::live::Live;
use crate::run::text::MAX_CHARS;

/// The data of a Terminal or TerminalCapture call. As JSON: `name`, `screen`, `rows`, `cols`,
/// `cursor` (row and column, from 1), `sandboxed`, and `ended`, which says how or is null.
#[derive(Debug, Serialize)]
pub struct TerminalOutput {
    name: String,
    /// The screen, after the scrollback that was asked for.
    screen: String,
    /// The spaces between the end of `screen` and the cursor.
    #[serde(skip)]
    gap: String,
    rows: u16,
    cols: u16,
    cursor: (u16, u16),
    /// How the program ended, if it has.
    pub(super) ended: Option<String>,
    sandboxed: bool,
    /// What the sandbox has refused since the last look.
    #[serde(skip)]
    advice: Option<String>,
    /// Says that the session has moved since the terminal was started.
    #[serde(skip)]
    elsewhere: Option<String>,
}

impl TerminalOutput {
    pub(super) fn of(name: &str, live: &Live, scrollback: usize, cx: &Context) -> Self {
        // First, so that the screen of a terminal that has ended is its last.
        let ended = live.job.end().map(|end| end.summary);
        let mut device = lock(&live.device.screen);
        let mut screen = device.text(scrollback);
        let size = device.size();
        let line = device.before_cursor();
        let (prompt, gap) = line.split_at(line.trim_end().len());
        let gap = if screen.ends_with(prompt) { gap.into() } else { String::new() };
        // Before it is cut or searched, or part of a secret would show.
        cx.session().secrets.mask(&mut screen);
        let latest = last_chars(&screen, MAX_CHARS);
        if latest.len() < screen.len() {
            screen = format!("[Earlier text is left out.]\n{latest}");
        }
        let sandboxed = live.site.enclosure.is_some();
        Self {
            name: name.into(),
            screen,
            gap,
            rows: size.rows.get(),
            cols: size.cols.get(),
            cursor: device.cursor(),
            ended,
            sandboxed,
            advice: None,
            elsewhere: cx.session().jobs.elsewhere(&live.job),
        }
    }

    pub(super) async fn with_advice(mut self, live: &Live) -> Self {
        if let Some(witness) = live.device.witness.clone() {
            self.advice = witness.news().await;
        }
        self
    }

    /// A prompt matches with or without the space that it ends in.
    pub(super) fn matches(&self, pattern: &Regex) -> bool {
        pattern.is_match(&self.screen) || pattern.is_match(&format!("{}{}", self.screen, self.gap))
    }

    pub(super) fn text(&self) -> String {
        let Self { name, screen, rows, cols, cursor: (row, column), .. } = self;
        let state = self.ended.clone().unwrap_or_else(|| {
            format!("running; {rows} rows, {cols} columns; cursor at row {row}, column {column}")
        });
        let mut text = format!("{screen}\n[Terminal {name}: {state}]");
        for note in [&self.elsewhere, &self.advice].into_iter().flatten() {
            text += &format!("\n{note}");
        }
        text.trim_start_matches('\n').to_owned()
    }
}
