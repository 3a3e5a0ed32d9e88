//! A unified diff of bounded size.

use similar::{DiffOp, DiffTag};

use super::align::{compare, shared_ends};
use super::{Folded, clip, counted};

const CONTEXT_LINES: usize = 3;
const MAX_LINES: usize = 120;
const MAX_LINE_CHARS: usize = 300;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Diff {
    pub(crate) text: String,
    pub(crate) added: usize,
    pub(crate) removed: usize,
}

impl Diff {
    pub(crate) fn between(old: &str, new: &str) -> Self {
        let (head, tail) = far_from_changes(old.as_bytes(), new.as_bytes());
        let skipped = memchr::memchr_iter(b'\n', &old.as_bytes()[..head]).count();
        let [old, new] =
            [old, new].map(|text| Folded::line_endings(&text[head..text.len() - tail]));
        let old: Vec<_> = old.text.split_inclusive('\n').collect();
        let new: Vec<_> = new.text.split_inclusive('\n').collect();
        let mut page = Page::default();
        for hunk in similar::group_diff_ops(compare(&old, &new), CONTEXT_LINES) {
            page.push(|| header(&hunk, skipped));
            for (tag, olds, news) in hunk.iter().map(DiffOp::as_tag_tuple) {
                let (before, after) = (&old[olds], &new[news]);
                if tag == DiffTag::Equal {
                    page.lines(' ', before, &[]);
                } else {
                    page.diff.removed += before.len();
                    page.diff.added += after.len();
                    page.lines('-', before, after);
                    page.lines('+', after, before);
                }
            }
        }
        if page.length > MAX_LINES {
            page.diff.text += &format!(
                "[{} of the diff left out]\n",
                counted(page.length - MAX_LINES, "more line")
            );
        }
        page.diff.text.pop();
        page.diff
    }
}

/// How many bytes at each end are whole lines that both texts share, and too far off to be shown.
fn far_from_changes(old: &[u8], new: &[u8]) -> (usize, usize) {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let backwards = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = backwards.take_while(|(a, b)| a == b).count();
    // The diff may slide a change along repeated lines, so leave it room.
    let margin = CONTEXT_LINES + MAX_LINES;
    (
        memchr::memrchr_iter(b'\n', &old[..head]).nth(margin).map_or(0, |end| end + 1),
        memchr::memchr_iter(b'\n', &old[old.len() - tail..])
            .nth(margin)
            .map_or(0, |end| tail - end - 1),
    )
}

fn header(hunk: &[DiffOp], skipped_lines: usize) -> String {
    let side = |range: fn(&DiffOp) -> std::ops::Range<usize>| {
        let length: usize = hunk.iter().map(|op| range(op).len()).sum();
        let start = skipped_lines + hunk.first().map_or(0, |op| range(op).start);
        format!("{},{length}", start + usize::from(length > 0))
    };
    format!("@@ -{} +{} @@", side(DiffOp::old_range), side(DiffOp::new_range))
}

#[derive(Default)]
struct Page {
    diff: Diff,
    length: usize,
}

impl Page {
    fn push(&mut self, line: impl FnOnce() -> String) {
        self.length += 1;
        if self.length <= MAX_LINES {
            self.diff.text += &line();
            self.diff.text.push('\n');
        }
    }

    fn lines(&mut self, sign: char, lines: &[&str], counterparts: &[&str]) {
        for (index, line) in lines.iter().enumerate() {
            self.push(|| {
                format!("{sign}{}", window(line.trim_end_matches('\n'), counterparts.get(index)))
            });
            if sign != ' ' && !line.ends_with('\n') {
                self.push(|| "\\ No newline at end of file".to_owned());
            }
        }
    }
}

/// Of a long line, the part where it starts to differ from its counterpart.
fn window(line: &str, counterpart: Option<&&str>) -> String {
    let same = counterpart.map_or(0, |other| shared_ends(line, other).0);
    match line.char_indices().nth(same.saturating_sub(MAX_LINE_CHARS / 4)) {
        Some((start, _)) if same > MAX_LINE_CHARS * 3 / 4 => {
            format!("…{}", clip(&line[start..], MAX_LINE_CHARS))
        }
        _ => clip(line, MAX_LINE_CHARS),
    }
}
