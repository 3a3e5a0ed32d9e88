use std::collections::BTreeMap;
use std::ops::Bound;

use super::glob::Segment;
use super::{PathPattern, Spelling, fold};
use crate::rules::Entry;
use crate::rules::table::Compiled;
use crate::scope::Scope;

/// Deny or ask patterns, filed by the fixed names that they start with, to find those that could
/// match something in a given folder without trying them all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reach(Vec<Group>);

/// Patterns that start in the same places.
#[derive(Debug, Clone)]
struct Group {
    sample: PathPattern,
    by_prefix: BTreeMap<String, Vec<Compiled<PathPattern>>>,
}

impl Reach {
    pub(crate) fn insert(&mut self, rule: Compiled<PathPattern>) {
        let pattern = &rule.pattern;
        let is_alike = |group: &Group| {
            let sample = &group.sample;
            (&sample.anchor, sample.levels_up, sample.binds_everywhere())
                == (&pattern.anchor, pattern.levels_up, pattern.binds_everywhere())
        };
        let at = self.0.iter().position(is_alike).unwrap_or_else(|| {
            self.0.push(Group { sample: pattern.clone(), by_prefix: BTreeMap::new() });
            self.0.len() - 1
        });
        self.0[at].by_prefix.entry(prefix(pattern.fixed_names())).or_default().push(rule);
    }

    /// A rule that could match something in this folder, at any depth.
    pub(crate) fn find(&self, folder: &[&str], scope: Scope<'_>) -> Option<&Entry> {
        self.0.iter().find_map(|group| {
            group.sample.bases(scope).find_map(|base| {
                let base = Spelling::of(base);
                let is_on_the_way =
                    base.names().zip(folder).all(|(a, b)| group.sample.same_name(a, b));
                // Nothing is left of a folder above the base, and every pattern reaches into it.
                let rest = folder.get(base.names().count()..).unwrap_or_default();
                is_on_the_way.then(|| group.find(rest))?
            })
        })
    }
}

impl Group {
    fn find(&self, folder: &[&str]) -> Option<&Entry> {
        let key = prefix(folder.iter());
        let onwards = self.by_prefix.range::<str, _>((Bound::Included(&*key), Bound::Unbounded));
        let inside = onwards.take_while(|(prefix, _)| prefix.starts_with(&key));
        let ends = std::iter::once(0).chain(key.match_indices('/').map(|(at, _)| at + 1));
        let above = ends.filter_map(|end| self.by_prefix.get(&key[..end]));
        let fits = |rule: &&Compiled<PathPattern>| {
            let fixed_depth =
                rule.pattern.segments.iter().take_while(|&each| *each != Segment::AnyDepth);
            fixed_depth.zip(folder).all(|(segment, name)| segment.accepts(name, true))
        };
        above.chain(inside.map(|(_, rules)| rules)).flatten().find(fits).map(|rule| &*rule.entry)
    }
}

/// The names in one letter case, each followed by `/`.
fn prefix(names: impl Iterator<Item = impl AsRef<str>>) -> String {
    names.fold(String::new(), |prefix, name| prefix + &fold(name.as_ref()) + "/")
}
