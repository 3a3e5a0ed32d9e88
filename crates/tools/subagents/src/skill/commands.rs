//! Finding the commands in a skill's Markdown.

use std::ops::Range;

/// A command, and all that it replaces.
pub(super) struct Command<'a> {
    pub(super) text: &'a str,
    pub(super) whole: Range<usize>,
}

/// The ``!`command` `` spans and the blocks fenced with `` ```! ``, in order.
pub(super) fn find(text: &str) -> Vec<Command<'_>> {
    let mut found = Vec::new();
    let mut lines = lines_of(text).peekable();
    while let Some(line) = lines.next() {
        let Some((marks, info)) = fence(&text[line.clone()]) else {
            // A code span may go on over the lines of a paragraph.
            let mut paragraph = line;
            while let Some(more) = lines.next_if(|it| goes_on(&text[it.clone()])) {
                paragraph.end = more.end;
            }
            inline(text, paragraph, &mut found);
            continue;
        };
        let is_command = info == "!" && marks.starts_with('`');
        let mut content = line.end..line.end;
        for inner in lines.by_ref() {
            let closes = |(own, info): (&str, &str)| own.starts_with(marks) && info.is_empty();
            if fence(&text[inner.clone()]).is_some_and(closes) {
                let command = text[content.clone()].trim();
                if is_command && !command.is_empty() {
                    let end = inner.start + text[inner].trim_end().len();
                    found.push(Command { text: command, whole: line.start..end });
                }
                break;
            }
            content.end = inner.end;
        }
        if !is_command {
            // People fence a command so that its output is shown as code.
            inline(text, content, &mut found);
        }
    }
    found
}

fn lines_of(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    text.split_inclusive('\n').map(move |line| {
        end += line.len();
        end - line.len()..end
    })
}

/// The marks of a fence's line, and what follows them.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|c| ['`', '~'].contains(c))?;
    let info = line.trim_start_matches(mark);
    let marks = &line[..line.len() - info.len()];
    (marks.len() >= 3 && !info.contains('`')).then_some((marks, info.trim()))
}

/// Whether a line belongs to the paragraph before it.
fn goes_on(line: &str) -> bool {
    let Some(first_word) = line.split_whitespace().next() else { return false };
    let number = first_word.strip_suffix(['.', ')']);
    let starts_a_block = ["-", "*", "+"].contains(&first_word)
        || first_word.starts_with(['#', '|'])
        || number.is_some_and(|it| it.parse::<u32>().is_ok());
    !starts_a_block && fence(line).is_none()
}

/// Takes only what is a command both in the paragraph and in its line alone, since one stray
/// backtick turns the code spans after it inside out.
fn inline<'a>(text: &'a str, paragraph: Range<usize>, found: &mut Vec<Command<'a>>) {
    let start = paragraph.start;
    let paragraph = &text[paragraph];
    if !paragraph.contains("!`") {
        return;
    }
    let in_paragraph = marked_spans(paragraph);
    for line in lines_of(paragraph) {
        for span in marked_spans(&paragraph[line.clone()]) {
            let span = line.start + span.start..line.start + span.end;
            let command = &paragraph[span.start + "!`".len()..span.end - 1];
            let index = in_paragraph.binary_search_by_key(&span.start, |it| it.start);
            let is_in_both = index.is_ok_and(|index| in_paragraph[index] == span);
            // After a stray backtick, the words between two code spans look like one.
            let leads_to_a_span =
                command.ends_with([' ', '(']) && paragraph[line.start..span.start].contains('`');
            if is_in_both && !leads_to_a_span && !command.trim().is_empty() {
                found.push(Command { text: command, whole: start + span.start..start + span.end });
            }
        }
    }
}

/// The code spans of one backtick that follow a `!` which starts a word, each with its `!`.
fn marked_spans(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, _) in text.match_indices('`') {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    let mut spans = Vec::new();
    let mut rest = &runs[..];
    while let [opening, later @ ..] = rest {
        rest = later;
        let before = &text[..opening.start];
        if before.ends_with('\\') {
            continue;
        }
        let Some(index) = later.iter().position(|run| run.len() == opening.len()) else { continue };
        rest = &later[index + 1..];
        let starts_a_word = |it: &str| it.chars().next_back().is_none_or(char::is_whitespace);
        if opening.len() == 1 && before.strip_suffix('!').is_some_and(starts_a_word) {
            spans.push(opening.start - 1..later[index].end);
        }
    }
    spans
}
