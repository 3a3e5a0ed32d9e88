//! Puts Markdown's marks around text that has already been converted.

use url::Url;

use super::element::Table;

/// How many bytes link targets, indentation and empty cells may add. All can be far larger than the HTML that causes them.
pub(super) struct Allowance(usize);

impl Allowance {
    pub(super) fn new() -> Self {
        Self(16 << 20)
    }

    fn spend(&mut self, bytes: usize) -> bool {
        self.0 = self.0.saturating_sub(bytes);
        self.0 > 0
    }

    /// Prefixes the first line with `first`, and the others with `rest`.
    pub(super) fn indent(&mut self, text: &str, first: &str, rest: &str) -> String {
        if self.0 == 0 || !self.spend(text.lines().count() * rest.len()) {
            return text.to_owned();
        }
        let mut indented = String::new();
        for (index, line) in text.split('\n').enumerate() {
            let (newline, prefix) = if index == 0 { ("", first) } else { ("\n", rest) };
            indented.extend([
                newline,
                if line.is_empty() { prefix.trim_end() } else { prefix },
                line,
            ]);
        }
        indented
    }

    /// The absolute form of a reference, if it leads somewhere that can be named.
    pub(super) fn target(&mut self, base: &Url, reference: &str) -> Option<String> {
        if !self.spend(base.as_str().len()) {
            return None;
        }
        let url = base
            .join(reference)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto" | "ftp"))?;
        Some(url.as_str().replace('(', "%28").replace(')', "%29").replace(' ', "%20"))
    }
}

/// Marks cannot touch white space or span blocks, so they go around the trimmed text, if that is one line.
pub(super) fn wrap(text: &str, before: &str, after: &str) -> String {
    let core = text.trim();
    if core.is_empty() || core.contains('\n') {
        return text.to_owned();
    }
    let lead = text.len() - text.trim_start().len();
    [&text[..lead], before, core, after, &text[lead + core.len()..]].concat()
}

/// Without a mark, 10³ would read as 103, and 10₂ as 102. A footnote's brackets and a sign such as ®
/// need none.
pub(super) fn script(text: &str, mark: char) -> String {
    let core = text.trim();
    if core.starts_with('[') || !core.contains(char::is_alphanumeric) {
        text.to_owned()
    } else if core.chars().all(char::is_alphanumeric) {
        wrap(text, &mark.to_string(), "")
    } else {
        wrap(text, &format!("{mark}("), ")")
    }
}

pub(super) fn link(text: &str, target: &str) -> String {
    if text.trim().contains('\n') || text.starts_with('\n') {
        format!("{}\n\n<{target}>\n\n", text.trim_end())
    } else {
        wrap(text, "[", &format!("]({target})"))
    }
}

pub(super) fn code(text: &str) -> String {
    match backticks(text, 1) {
        single if single.len() == 1 => wrap(text, "`", "`"),
        longer => wrap(text, &format!("{longer} "), &format!(" {longer}")),
    }
}

pub(super) fn code_block(text: &str, language: &str) -> String {
    let fence = backticks(text, 3);
    let code = text.trim_start_matches('\n').trim_end();
    if code.is_empty() { String::new() } else { format!("{fence}{language}\n{code}\n{fence}") }
}

fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().fold(String::new(), |line, word| {
        if line.is_empty() { line + word } else { line + " " + word }
    })
}

/// `text` is the table's content as blocks, and began at `start` in the output.
pub(super) fn table(
    table: &Table,
    text: &str,
    start: usize,
    allowance: &mut Allowance,
) -> Option<String> {
    if table.is_layout {
        return None;
    }
    let starts = table.rows.iter().flatten().map(|cell| cell.start.saturating_sub(start));
    let mut edges = starts.chain([text.len()]);
    let mut from = edges.next()?;
    let mut grid = text.get(..from)?.to_owned();
    // For each column, the first row that no cell above reaches into.
    let mut free_from: Vec<usize> = Vec::new();
    let mut lines = Vec::new();
    for (index, row) in table.rows.iter().enumerate().filter(|(_, row)| !row.is_empty()) {
        let mut line = "|".to_owned();
        let mut column = 0;
        for cell in row {
            let taken = free_from.iter().skip(column).take_while(|free| **free > index).count();
            allowance.spend(2 * taken).then_some(())?;
            let to = edges.next()?;
            let content = one_line(text.get(from..to)?).replace('|', "\\|");
            line.extend([&*" |".repeat(taken), " ", &content, &" |".repeat(cell.columns)]);
            let first = column + taken;
            from = to;
            column = first + cell.columns;
            free_from.resize(free_from.len().max(column), 0);
            free_from[first..column].fill(index.saturating_add(cell.rows));
        }
        lines.push((line, column));
    }
    let columns = Some(free_from.len()).filter(|columns| *columns > 1)?;
    for (index, (line, width)) in lines.into_iter().enumerate() {
        grid += &line;
        if index == 0 {
            grid.extend([&" |".repeat(columns - width), "\n|", &" --- |".repeat(columns)]);
        }
        grid.push('\n');
    }
    Some(grid)
}
