//! Compares two texts a stretch of lines at a time. The memory that it takes therefore does not
//! grow with the texts, and the caller can stop between two stretches.

use std::iter::Take;
use std::time::{Duration, Instant};

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

/// The most lines of each text that are compared at once.
pub const STRETCH_LINES: usize = 50_000;
/// So many equal lines are left for the next stretch, to be the context of its first change.
const HELD_BACK_LINES: usize = 3;
/// One stretch may take between these times, depending on how much of the whole time is left. It
/// is then finished coarsely: still right, but no longer the shortest.
const LEAST_TIME: Duration = Duration::from_millis(50);
const MOST_TIME: Duration = Duration::from_secs(2);

/// Lines of both texts, and how the old ones become the new ones.
#[derive(Debug)]
#[allow(clippy::exhaustive_structs, reason = "hidden items are not promised")]
pub struct Stretch<'a> {
    /// The lines of the old text.
    pub old: Vec<&'a str>,
    /// The lines of the new text.
    pub new: Vec<&'a str>,
    /// They cover both lists, by index.
    pub ops: Vec<DiffOp>,
}

/// The stretches, in order. `split` makes lines, and must end one at every LF.
pub fn compare<'a, Lines: Iterator<Item = &'a str>>(
    old: &'a str,
    new: &'a str,
    split: fn(&'a str) -> Lines,
    time: Duration,
) -> impl Iterator<Item = Stretch<'a>> {
    let old_count = split(old).count();
    let new_count = split(new).count();
    // Setting the shared end aside keeps the texts in step after one huge insertion or removal.
    let shared_end =
        if old_count.max(new_count) > STRETCH_LINES { shared_end(old, new) } else { "" };
    let shared_count = if shared_end.is_empty() { 0 } else { split(shared_end).count() };
    let mut old = Side { rest: split(old).take(old_count - shared_count), waiting: Vec::new() };
    let mut new = Side { rest: split(new).take(new_count - shared_count), waiting: Vec::new() };
    let mut shared = split(shared_end).take(shared_count);

    let deadline = Instant::now() + time;
    std::iter::from_fn(move || {
        next_stretch(&mut old, &mut new, deadline).or_else(|| {
            let lines: Vec<_> = shared.by_ref().take(STRETCH_LINES).collect();
            let ops = vec![DiffOp::Equal { old_index: 0, new_index: 0, len: lines.len() }];
            (!lines.is_empty()).then(|| Stretch { old: lines.clone(), new: lines, ops })
        })
    })
}

/// How the old pieces become the new ones. Past the deadline the answer is coarse, but still right.
pub fn operations(old: &[&str], new: &[&str], deadline: Instant) -> Vec<DiffOp> {
    // `similar`'s shortcuts would compile all six of its algorithms, in each crate that calls them.
    let mut found = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) =
        myers::diff_deadline(&mut found, old, 0..old.len(), new, 0..new.len(), Some(deadline));
    found.into_inner().into_inner().into_ops()
}

/// The whole lines that both texts end with, but for the first few.
fn shared_end<'a>(old: &'a str, new: &str) -> &'a str {
    let backwards = old.bytes().rev().zip(new.bytes().rev());
    let start = old.len() - backwards.take_while(|(a, b)| a == b).count();
    let ending = memchr::memchr_iter(b'\n', &old.as_bytes()[start..]).nth(HELD_BACK_LINES);
    ending.map_or("", |ending| &old[start + ending + 1..])
}

struct Side<'a, Lines> {
    rest: Take<Lines>,
    waiting: Vec<&'a str>,
}

impl<'a, Lines: Iterator<Item = &'a str>> Side<'a, Lines> {
    /// Returns whether more lines may follow.
    fn fill(&mut self) -> bool {
        let room = STRETCH_LINES - self.waiting.len();
        self.waiting.extend(self.rest.by_ref().take(room));
        self.waiting.len() == STRETCH_LINES
    }

    fn take(&mut self, count: usize) -> Vec<&'a str> {
        let later = self.waiting.split_off(count);
        std::mem::replace(&mut self.waiting, later)
    }
}

fn next_stretch<'a, Lines: Iterator<Item = &'a str>>(
    old: &mut Side<'a, Lines>,
    new: &mut Side<'a, Lines>,
    deadline: Instant,
) -> Option<Stretch<'a>> {
    let old_goes_on = old.fill();
    let new_goes_on = new.fill();
    let mut old_count = old.waiting.len();
    let mut new_count = new.waiting.len();
    if old_count + new_count == 0 {
        return None;
    }
    let now = Instant::now();
    let deadline = deadline.clamp(now + LEAST_TIME, now + MOST_TIME);
    let mut ops = operations(&old.waiting, &new.waiting, deadline);

    // What follows the last equal lines may match lines that have not been looked at yet.
    if old_goes_on || new_goes_on {
        if let Some(last) = ops.iter().rposition(|op| matches!(op, DiffOp::Equal { .. })) {
            ops.truncate(last + 1);
            if let DiffOp::Equal { len, .. } = &mut ops[last]
                && *len > 2 * HELD_BACK_LINES
            {
                *len -= HELD_BACK_LINES;
            }
            old_count = ops[last].old_range().end;
            new_count = ops[last].new_range().end;
        } else {
            // A text that has run out may end with lines that the other has yet to reach.
            old_count = old_count.saturating_sub(if old_goes_on { 0 } else { HELD_BACK_LINES });
            new_count = new_count.saturating_sub(if new_goes_on { 0 } else { HELD_BACK_LINES });
            ops = vec![DiffOp::Replace {
                old_index: 0,
                old_len: old_count,
                new_index: 0,
                new_len: new_count,
            }];
        }
    }
    Some(Stretch { old: old.take(old_count), new: new.take(new_count), ops })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many lines are removed and added. It also checks that no line is lost or paired wrongly.
    fn changed(old: &str, new: &str) -> (usize, usize) {
        let mut seen = (Vec::new(), Vec::new());
        let mut counts = (0, 0);
        for stretch in compare(old, new, |text| text.split('\n'), Duration::from_secs(60)) {
            assert!(stretch.old.len().max(stretch.new.len()) <= STRETCH_LINES);
            for op in &stretch.ops {
                let before = &stretch.old[op.old_range()];
                let after = &stretch.new[op.new_range()];
                seen.0.extend_from_slice(before);
                seen.1.extend_from_slice(after);
                if let DiffOp::Equal { .. } = op {
                    assert_eq!(before, after);
                } else {
                    counts = (counts.0 + before.len(), counts.1 + after.len());
                }
            }
        }
        assert!(seen.0.join("\n") == old && seen.1.join("\n") == new);
        counts
    }

    #[test]
    fn long_texts_stay_in_step() {
        let old: String = (0..110_000).map(|number| format!("<{number}>\n")).collect();
        let scattered =
            old.replace("<7>\n", "").replace("<49999>", "a\nb").replace("<109000>", "c");
        assert_eq!(changed(&old, &scattered), (3, 3));
        let one_huge_insertion = old.replace("<7>\n", &"new\n".repeat(60_000));
        assert_eq!(changed(&old, &one_huge_insertion), (1, 60_000));
        assert_eq!(changed(&old, &old), (0, 0));
        assert_eq!(changed(&old, ""), (110_000, 0));
    }
}
