//! The definitions of one kind, and which of them answers to each name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use toolyard_core::support::clip_to_line;
use toolyard_core::{Access, NamedAccess};

use super::source::{Definition, File, Kind, Order, Source, Switches};

const MAX_NAME_CHARS: usize = 64;

#[derive(Clone)]
pub(crate) struct Found<T> {
    pub(crate) definition: T,
    pub(crate) file: Arc<File>,
    /// The name under which it is listed.
    pub(crate) name: String,
    /// The names that it answers to. With none, it is not used.
    pub(super) names: Vec<String>,
    /// The names that it would like, the main one first, without its plugin's.
    wishes: Vec<String>,
    labels: Vec<String>,
    /// Its place among all the files, which is the order of warnings.
    number: usize,
    warnings: Vec<String>,
}

/// Of the definitions that want one name, the least gets it. The fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_bare: bool,
    /// A plugin's bare name, or a subfolder's name, which it gets only if nothing else wants it.
    gives_way: bool,
    is_untrusted: bool,
    is_command: bool,
    is_alias: bool,
    place: Order,
    /// A sample that one skill keeps among its files must not take another skill's name.
    depth: usize,
    /// A skill that was copied to a new folder often keeps the old name in its frontmatter.
    is_not_its_folder: bool,
    number: usize,
}

impl<T> Found<T> {
    /// Every name that a rule may use for it, also those that another definition has taken.
    pub(crate) fn every_name(&self) -> Vec<String> {
        let mut all = vec![self.name.clone()];
        for bare in self.wishes.iter().chain(&self.labels) {
            for name in [Some(bare.clone()), self.qualified(bare)].into_iter().flatten() {
                if !all.contains(&name) {
                    all.push(name);
                }
            }
        }
        all
    }

    /// What rules of this kind are matched with. One that matches any of its names binds it.
    pub(crate) fn accesses(&self, kind: &str, arguments: &str) -> Vec<Access> {
        let access = |name| NamedAccess::new(kind, format!("{name} {arguments}").trim_end());
        self.every_name().into_iter().map(access).map(Access::Named).collect()
    }

    /// The name as it is within this definition's plugin or subfolder.
    pub(crate) fn qualified(&self, name: &str) -> Option<String> {
        let place = &self.file.place;
        let plugin = place.plugin.as_ref().map(|plugin| super::hyphenated(&plugin.name));
        Some(format!("{}:{name}", plugin.or_else(|| place.subfolder.clone())?))
    }

    fn gives_way(&self) -> bool {
        let place = &self.file.place;
        place.subfolder.is_some() || place.plugin.as_ref().is_some_and(|it| !it.is_preferred)
    }

    /// `wanted` says how many definitions would like each name.
    fn claims(&self, wanted: &HashMap<String, usize>) -> Vec<(Rank, String)> {
        let mut claims = Vec::new();
        for (position, wish) in self.wishes.iter().enumerate() {
            let rank = |is_bare| Rank {
                is_bare,
                gives_way: is_bare && self.gives_way(),
                is_untrusted: !self.file.place.is_trusted,
                is_command: self.file.kind == Kind::Command,
                is_alias: position > 0,
                place: self.file.place.number,
                depth: self.file.subfolders.len(),
                is_not_its_folder: self.file.kind == Kind::Skill
                    && !self.file.folder().ends_with(wish),
                number: self.number,
            };
            let is_nested = self.file.place.subfolder.is_some();
            claims.extend(self.qualified(wish).map(|name| (rank(is_nested), name)));
            // If two packages each have a `deploy`, running either one would be a guess.
            if !is_nested || wanted.get(&wish.to_lowercase()) == Some(&1) {
                claims.push((rank(true), wish.clone()));
            }
        }
        claims
    }
}

#[derive(Clone)]
pub(crate) struct Shelf<T> {
    all: Vec<Found<T>>,
    /// By name in lower case, so that no twin in another case can escape the rules about a name.
    owners: HashMap<String, usize>,
    unread: Vec<(usize, String)>,
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self { all: Vec::new(), owners: HashMap::new(), unread: Vec::new() }
    }
}

impl<T: Definition> Shelf<T> {
    /// The definition has no name until the next [`settle`](Self::settle).
    pub(super) fn add(&mut self, number: usize, file: &Arc<File>, switches: &Switches) {
        let mut source = Source::new(file, switches);
        let parsed = match &file.text {
            Ok(text) => T::parse(text, &mut source),
            Err(why) => Err(why.clone()),
        };
        let (name, definition) = match parsed.and_then(|it| check_name(&it.0).map(|()| it)) {
            Ok(parsed) => parsed,
            Err(why) => return self.unread.push((number, skipped(file, &why))),
        };
        let Source { aliases, labels, warnings, .. } = source;
        let mut wishes = vec![name.clone()];
        wishes.extend(aliases.into_iter().filter(|alias| check_name(alias).is_ok()));
        let file = file.clone();
        let names = Vec::new();
        self.all.push(Found { definition, file, name, names, wishes, labels, number, warnings });
    }
}

impl<T> Shelf<T> {
    /// Gives out the names, and returns the warnings with their files' numbers. A plugin that gives
    /// way leaves the `built_in` names alone.
    pub(super) fn settle(&mut self, built_in: &[String]) -> Vec<(usize, String)> {
        let mut wanted = HashMap::new();
        for found in &self.all {
            let wishes: HashSet<_> = found.wishes.iter().map(|it| it.to_lowercase()).collect();
            for wish in wishes {
                *wanted.entry(wish).or_default() += 1;
            }
        }
        let mut claims = Vec::new();
        for (index, found) in self.all.iter_mut().enumerate() {
            found.names.clear();
            claims
                .extend(found.claims(&wanted).into_iter().map(|(rank, name)| (rank, name, index)));
        }
        claims.sort_by(|one, other| one.0.cmp(&other.0));
        self.owners.clear();
        for (rank, name, index) in claims {
            let key = name.to_lowercase();
            let is_built_in = || built_in.iter().any(|own| own.eq_ignore_ascii_case(&name));
            if self.owners.contains_key(&key) || rank.gives_way && is_built_in() {
                continue;
            }
            self.owners.insert(key, index);
            self.all[index].names.push(name);
        }
        for found in &mut self.all {
            let bare =
                found.wishes.first().filter(|it| !found.gives_way() && found.names.contains(it));
            if let Some(name) = bare.or(found.names.first()) {
                found.name = name.clone();
            }
        }

        let mut warnings = self.unread.clone();
        for found in &self.all {
            if found.names.is_empty() {
                warnings.extend(self.why_unused(found).map(|why| (found.number, why)));
            } else {
                warnings.extend(found.warnings.iter().map(|it| (found.number, it.clone())));
            }
        }
        warnings
    }

    fn why_unused(&self, found: &Found<T>) -> Option<String> {
        let wish = found.wishes.first()?;
        let name = found.qualified(wish).unwrap_or_else(|| wish.clone());
        let winner = &self.get(&name)?.file;
        let place = &found.file.place;
        // One trusted folder overriding another is what precedence is for.
        let is_precedence = winner.place.is_trusted == place.is_trusted
            && winner.place.number != place.number
            && winner.kind == found.file.kind
            && place.plugin.is_none()
            && winner.place.subfolder == place.subfolder;
        let why = format!("{} has the same name, `{name}`", winner.path.display());
        (!is_precedence).then(|| skipped(&found.file, &why))
    }

    /// The definition of this name, in any letter case.
    pub(crate) fn get(&self, name: &str) -> Option<&Found<T>> {
        self.all.get(*self.owners.get(&name.to_lowercase())?)
    }

    /// The definition that a name means in the file `from`, which thinks of its own plugin first.
    pub(crate) fn get_from<U>(&self, from: &Found<U>, name: &str) -> Option<&Found<T>> {
        from.qualified(name).and_then(|own| self.get(&own)).or_else(|| self.get(name))
    }

    /// Those in use, by name. Installed plugins' and subfolders' come last, since a long list is cut at its end.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Found<T>> {
        let mut used: Vec<_> = self.all.iter().filter(|found| !found.names.is_empty()).collect();
        used.sort_by_key(|found| (found.gives_way(), &found.name));
        used.into_iter()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.iter().map(|found| found.name.as_str()).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.owners.is_empty()
    }
}

fn skipped(file: &File, why: &str) -> String {
    format!("{} is skipped: {why}", file.path.display())
}

/// A name goes into permission rules, where spaces and brackets mean something else.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_legal = |part: &str| {
        (1..=MAX_NAME_CHARS).contains(&part.chars().count())
            && part.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    if name.split(':').all(is_legal) && name.len() <= 4 * MAX_NAME_CHARS {
        return Ok(());
    }
    Err(format!(
        "the name {:?} must be up to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`",
        clip_to_line(name, 2 * MAX_NAME_CHARS)
    ))
}
