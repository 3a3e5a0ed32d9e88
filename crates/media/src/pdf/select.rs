//! A checked choice of pages.

use std::collections::BTreeSet;
use std::fmt;

const MAX_WITHOUT_CHOICE: usize = 10;
const MAX_CHOSEN: usize = 20;

/// One to twenty pages of a [`Pdf`](super::Pdf). It displays as `1-3, 7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pages(Vec<usize>);

impl Pages {
    /// The page numbers, ascending, from 1.
    pub fn numbers(&self) -> &[usize] {
        &self.0
    }

    pub(super) fn parse(choice: Option<&str>, count: usize) -> Result<Self, String> {
        let Some(choice) = choice.filter(|choice| !choice.trim().is_empty()) else {
            if count > MAX_WITHOUT_CHOICE {
                return Err(format!(
                    "the PDF has {count} pages, too many to read at once; set `pages` to at most \
                     {MAX_CHOSEN} of them, such as \"1-5\""
                ));
            }
            return Ok(Self((1..=count).collect()));
        };
        let mut numbers = BTreeSet::new();
        for part in choice.split(',') {
            let (first, last) = range(part).ok_or_else(|| {
                format!(
                    "`pages` must be a page or an ascending range, counted from 1, such as \"3\" \
                     or \"1-5\"; the PDF has {count} pages"
                )
            })?;
            if first > count {
                return Err(format!("there is no page {first}; set `pages` within \"1-{count}\""));
            }
            numbers.extend((first..=last.min(count)).take(MAX_CHOSEN + 1));
            if numbers.len() > MAX_CHOSEN {
                let from = numbers.first().unwrap_or(&first);
                return Err(format!(
                    "`pages` may cover at most {MAX_CHOSEN} of the PDF's {count} pages; read \
                     \"{from}-{}\" first, then go on",
                    from + MAX_CHOSEN - 1
                ));
            }
        }
        Ok(Self(numbers.into_iter().collect()))
    }
}

fn range(part: &str) -> Option<(usize, usize)> {
    let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
    let first = first.trim().parse().ok()?;
    let last = if last.trim().is_empty() { usize::MAX } else { last.trim().parse().ok()? };
    (1 <= first && first <= last).then_some((first, last))
}

impl fmt::Display for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            single => single.iter().map(usize::to_string).collect(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(", "))
    }
}
