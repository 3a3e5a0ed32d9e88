//! Appends text as it comes, and rewrites an element's part of the output when the element ends.

use html5ever::LocalName;
use html5ever::tokenizer::Tag;
use url::Url;

use super::element::{self, Cell, Role, attribute};
use super::render::{self, Allowance};

/// Deeper elements keep their text but lose their formatting.
const MAX_DEPTH: usize = 128;

/// How text is treated. An element passes its mode on, and a later variant beats an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Prose,
    Code,
    Verbatim,
    Dropped,
}

struct Frame {
    name: LocalName,
    role: Role,
    mode: Mode,
    /// Where its content starts in the output.
    start: usize,
}

pub(super) struct Writer {
    base: Url,
    output: String,
    open: Vec<Frame>,
    allowance: Allowance,
    main: String,
    title: String,
    /// Where the page forwards its reader.
    refresh: Option<String>,
    /// Where the last formula ended in the output.
    formula_end: Option<usize>,
    /// The text of a raised or lowered part that has just been written with no brackets.
    bare_script: Option<String>,
}

impl Writer {
    pub(super) fn new(base: Url) -> Self {
        Self {
            base,
            output: String::new(),
            open: Vec::new(),
            allowance: Allowance::new(),
            main: String::new(),
            title: String::new(),
            refresh: None,
            formula_end: None,
            bare_script: None,
        }
    }

    pub(super) fn finish(mut self) -> String {
        self.close_from(0);
        let content =
            if self.main.trim().is_empty() { self.output.trim() } else { self.main.trim() };
        let title = render::one_line(&self.title);
        if let (Some(target), "") = (&self.refresh, content) {
            format!("This page only forwards to <{target}>.")
        } else if title.is_empty()
            || content.is_empty()
            || content.lines().any(|line| line.starts_with("# "))
        {
            content.to_owned()
        } else {
            format!("# {title}\n\n{content}")
        }
    }

    pub(super) fn title(&mut self, text: &str) {
        if self.mode() == Mode::Prose {
            self.title.push_str(text);
        }
    }

    pub(super) fn formula(&mut self, tex: &str) {
        if !tex.is_empty() && self.mode() != Mode::Dropped {
            // Two formulas that touch would make `$$` between them.
            if self.output.ends_with('$') {
                self.text(" ");
            }
            self.text(tex);
            self.formula_end = Some(self.output.len());
        }
    }

    /// Whether nothing but a little white space has been written since a formula.
    pub(super) fn follows_formula(&self) -> bool {
        let since = self.formula_end.and_then(|end| self.output.get(end..));
        since.is_some_and(|text| matches!(text, "" | " " | "\n" | "\n\n"))
    }

    pub(super) fn text(&mut self, text: &str) {
        // Otherwise H₂O would read as H with the index 2O.
        if let Some(script) = self.bare_script.take()
            && text.starts_with(char::is_alphanumeric)
            && let Some(before) = self.output.strip_suffix(&script)
            && self.open.last().is_none_or(|frame| frame.start < before.len())
        {
            self.output.insert(before.len(), '(');
            self.output.push(')');
        }
        match self.mode() {
            Mode::Dropped => {}
            Mode::Verbatim => self.output.push_str(text),
            mode => {
                for (index, word) in
                    text.split(|c: char| c.is_ascii_whitespace() || c == '\u{a0}').enumerate()
                {
                    if index > 0 && !self.at_line_start() && !self.output.ends_with(' ') {
                        self.output.push(' ');
                    }
                    let is_mark = !word.is_empty() && word.bytes().all(|byte| byte == b'#')
                        || word.starts_with("```");
                    if is_mark && mode == Mode::Prose && self.at_line_start() {
                        self.output.push('\\');
                    }
                    self.output.push_str(word);
                }
            }
        }
    }

    pub(super) fn open(&mut self, tag: &Tag) {
        let name = &*tag.name;
        let is_repeat = element::draws_formula(tag) && self.follows_formula();
        if element::is_void(name) {
            if !is_repeat {
                self.void(tag);
            }
            return;
        }
        let mut role = Role::of(tag);
        // Navigation never holds the main content, so its end tag has been forgotten.
        if matches!(role, Role::Main) {
            self.close_nearest(|frame| &*frame.name == "nav", &[]);
        }
        if let Some((ended, barriers)) = element::implied_end(name) {
            self.close_nearest(|frame| ended.contains(&&*frame.name), barriers);
        }
        let ends = |top: &Frame| {
            &*top.name == "p" || matches!((&top.role, &role), (Role::Heading(_), Role::Heading(_)))
        };
        if role.is_block() && self.open.last().is_some_and(ends) {
            self.close_from(self.open.len() - 1);
        }
        if let (Role::Code, Some(Frame { role: Role::Preformatted(language), .. })) =
            (&role, self.open.last_mut())
        {
            *language = element::language(tag).unwrap_or_else(|| std::mem::take(language));
        }

        let outer = self.mode();
        let mode = match role {
            _ if is_repeat || self.is_clutter(tag) => Mode::Dropped,
            Role::Preformatted(_) => Mode::Verbatim,
            Role::Code => Mode::Code,
            _ => Mode::Prose,
        }
        .max(outer);
        if mode == Mode::Dropped {
            role = Role::Dropped;
        } else if outer == Mode::Verbatim
            || outer == Mode::Code && mode == Mode::Code && !matches!(role, Role::Script(_))
        {
            role = if role.is_block() { Role::Block } else { Role::Inline };
        }
        self.begin(tag, &role);
        let is_empty = tag.self_closing && !role.is_block();
        if self.open.len() < MAX_DEPTH && !is_empty && !matches!(role, Role::Inline) {
            self.open.push(Frame { name: tag.name.clone(), role, mode, start: self.output.len() });
        }
    }

    pub(super) fn close(&mut self, name: &str) {
        match name.as_bytes() {
            [b'h', b'1'..=b'6'] => self.close_nearest(
                |frame| matches!(frame.name.as_bytes(), [b'h', b'1'..=b'6']),
                &["table"],
            ),
            _ => self.close_nearest(|frame| &*frame.name == name, &["table"]),
        }
    }

    pub(super) fn is_open(&self, name: &str) -> bool {
        self.open.iter().any(|frame| &*frame.name == name)
    }

    fn is_clutter(&self, tag: &Tag) -> bool {
        let within = |wanted: fn(&Frame) -> bool| self.open.iter().any(wanted);
        match &*tag.name {
            // Their end tags are optional, so dropping one could drop the rest of the page.
            "html" | "head" | "body" => false,
            "button" => !within(|frame| matches!(frame.role, Role::Heading(_))),
            "footer"
                if !within(|frame| {
                    matches!(frame.role, Role::Main) || &*frame.name == "article"
                }) =>
            {
                true
            }
            _ => element::is_clutter(tag),
        }
    }

    fn begin(&mut self, tag: &Tag, role: &Role) {
        let in_item = matches!(self.open.last(), Some(Frame { role: Role::Item, .. }));
        match role {
            Role::Item => self.end_line(1),
            Role::List(_) if in_item => self.end_line(1),
            _ if role.is_block() => self.end_line(2),
            _ => return,
        }
        let at = self.output.len();
        let is_prose = self.mode() == Mode::Prose;
        let innermost = self.open.iter_mut().rev().find_map(|frame| match &mut frame.role {
            Role::Table(table) => Some(table),
            _ => None,
        });
        let Some(table) = innermost else { return };
        match (&*tag.name, role) {
            (_, Role::Preformatted(_) | Role::Heading(_) | Role::Table(_) | Role::Main) => {
                table.is_layout = true
            }
            ("tr", _) if is_prose => table.rows.push(Vec::new()),
            ("td" | "th", _) if is_prose => {
                let cell = Cell::new(tag, at);
                match table.rows.last_mut() {
                    Some(row) => row.push(cell),
                    None => table.rows.push(vec![cell]),
                }
            }
            _ => {}
        }
    }

    fn void(&mut self, tag: &Tag) {
        match (&*tag.name, self.mode()) {
            ("base", _) => {
                if let Some(base) =
                    attribute(tag, "href").and_then(|href| self.base.join(href).ok())
                {
                    self.base = base;
                }
            }
            ("meta", Mode::Prose) if self.refresh.is_none() => {
                self.refresh = element::refresh_target(tag)
                    .and_then(|target| self.allowance.target(&self.base, target));
            }
            ("br", Mode::Verbatim) => self.output.push('\n'),
            ("br", Mode::Code) => self.text(" "),
            ("br", Mode::Prose) => self.end_line(if self.at_line_start() { 2 } else { 1 }),
            ("hr", Mode::Prose) => self.block("---"),
            ("img", Mode::Prose) => {
                let alt = render::one_line(attribute(tag, "alt").unwrap_or_default());
                if !alt.is_empty() {
                    let source = attribute(tag, "src")
                        .and_then(|source| self.allowance.target(&self.base, source));
                    self.output +=
                        &source.map_or_else(|| alt.clone(), |source| format!("![{alt}]({source})"));
                }
            }
            _ => {}
        }
    }

    fn close_nearest(&mut self, wanted: impl Fn(&Frame) -> bool, barriers: &[&str]) {
        let nearest =
            self.open.iter().rposition(|frame| wanted(frame) || barriers.contains(&&*frame.name));
        if let Some(index) = nearest.filter(|index| wanted(&self.open[*index])) {
            self.close_from(index);
        }
    }

    fn close_from(&mut self, depth: usize) {
        while self.open.len() > depth {
            let Some(frame) = self.open.pop() else { return };
            self.bare_script = None;
            match frame.role {
                Role::Dropped | Role::Inline => {}
                Role::Block | Role::List(_) => self.end_line(2),
                role => {
                    let content = self.output.split_off(frame.start);
                    self.rewrite(role, &content, frame.start);
                }
            }
        }
    }

    fn rewrite(&mut self, role: Role, content: &str, start: usize) {
        let trimmed = content.trim();
        match role {
            Role::Wrapped(mark) => self.output += &render::wrap(content, mark, mark),
            Role::Script(mark) => {
                self.output += &render::script(content, mark);
                let is_bare = !content.is_empty() && content.chars().all(char::is_alphanumeric);
                self.bare_script = is_bare.then(|| content.to_owned());
            }
            Role::Code => self.output += &render::code(content),
            // A link within the page is worth only its text, and a heading's anchor sign not even that.
            Role::Link(href) if href.starts_with('#') || trimmed.is_empty() => {
                if !["¶", "§", "#", "\\#", "🔗"].contains(&trimmed) {
                    self.output += content;
                }
            }
            Role::Link(href) => match self.allowance.target(&self.base, &href) {
                Some(target) => self.output += &render::link(content, &target),
                None => self.output += content,
            },
            _ if trimmed.is_empty() => {}
            Role::Heading(level) => {
                self.block(&format!("{} {}", "#".repeat(level), render::one_line(trimmed)))
            }
            Role::Preformatted(language) => self.block(&render::code_block(content, &language)),
            Role::Quote => {
                let quoted = self.allowance.indent(trimmed, "> ", "> ");
                self.block(&quoted);
            }
            Role::Item => {
                let marker = self.next_marker();
                self.output += &self.allowance.indent(trimmed, &marker, &" ".repeat(marker.len()));
                self.end_line(1);
            }
            Role::Table(table) => {
                let grid = render::table(&table, content, start, &mut self.allowance);
                self.block(grid.as_deref().unwrap_or(trimmed).trim());
            }
            Role::Main if !self.open.iter().any(|frame| matches!(frame.role, Role::Main)) => {
                self.main.extend([trimmed, "\n\n"]);
            }
            _ => self.block(trimmed),
        }
    }

    fn next_marker(&mut self) -> String {
        match self.open.iter_mut().rev().find(|frame| matches!(frame.role, Role::List(_))) {
            Some(Frame { role: Role::List(Some(next)), .. }) => {
                format!("{}. ", std::mem::replace(next, next.saturating_add(1)))
            }
            _ => "- ".to_owned(),
        }
    }

    fn block(&mut self, text: &str) {
        self.end_line(2);
        self.output.push_str(text);
        self.end_line(2);
    }

    /// Ends the output with this many line breaks, or in code with the one that a block stands for.
    fn end_line(&mut self, breaks: usize) {
        let breaks = match self.mode() {
            Mode::Prose => breaks,
            Mode::Code => return self.text(" "),
            Mode::Verbatim => 1,
            Mode::Dropped => return,
        };
        // What precedes an open element's start has to stay where it is.
        if self.output.ends_with(' ')
            && self.open.last().is_none_or(|frame| frame.start < self.output.len())
        {
            self.output.pop();
        }
        while !self.output.is_empty() && !self.output.ends_with(&"\n\n"[..breaks]) {
            self.output.push('\n');
        }
    }

    fn at_line_start(&self) -> bool {
        self.output.is_empty() || self.output.ends_with('\n')
    }

    fn mode(&self) -> Mode {
        self.open.last().map_or(Mode::Prose, |frame| frame.mode)
    }
}
