use std::path::{Path, PathBuf};

use super::Extent;
use crate::value::HOLE;

/// Shows where a number that is not known yet will be.
const STAND_IN: &str = "<number>";

/// A relative path with numbers in it that only the running shell knows, as in `out-$$`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberedPath {
    /// It has a hole for each number.
    pub(crate) text: String,
    /// A number may be missing, as `$!` is before the first `&`.
    pub(crate) may_be_empty: bool,
    pub(crate) extent: Extent,
}

impl NumberedPath {
    /// How much of the path is touched.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The paths in `directory` that it could be: those that exist, one that stands for all that
    /// do not, and what is left without the numbers if they may be missing. That can be `directory`
    /// itself. `list` is as for [`Glob::expand`](super::Glob::expand).
    pub fn expand(
        &self,
        directory: &Path,
        mut list: impl FnMut(&Path) -> Option<Vec<String>>,
    ) -> Option<Vec<PathBuf>> {
        const MOST_PATHS: usize = 10_000;
        let mut found = vec![directory.to_owned()];
        for component in self.text.split('/').filter(|name| !matches!(*name, "" | ".")) {
            let mut next = Vec::new();
            for parent in &found {
                next.push(parent.join(component.replace(HOLE, STAND_IN)));
                if !component.contains(HOLE) {
                    continue;
                }
                let names = list(parent)?;
                let fitting = names.iter().filter(|name| could_be(component, name));
                next.extend(fitting.map(|name| parent.join(name)));
                if self.may_be_empty {
                    next.push(parent.join(component.replace(HOLE, "")).components().collect());
                }
            }
            if next.len() > MOST_PATHS {
                return None;
            }
            found = next;
        }
        Some(found)
    }
}

/// Whether numbers in the holes could give `name`. It errs towards yes.
fn could_be(component: &str, name: &str) -> bool {
    // A number may have a sign, and `wc` pads it with blanks.
    let is_of_number = |c: char| c.is_ascii_digit() || c.is_whitespace() || c == '-' || c == HOLE;
    let start = component.split(HOLE).next().unwrap_or_default();
    let end = component.rsplit(HOLE).next().unwrap_or_default();
    let middle = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    middle.is_some_and(|middle| !middle.is_empty())
        && component.replace(is_of_number, "") == name.replace(is_of_number, "")
}
