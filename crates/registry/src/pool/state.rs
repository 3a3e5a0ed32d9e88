//! A pool's members, set against what its model has been told.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;
use toolyard_core::support::clip_bytes;
use toolyard_core::wire::{Protocol, gemini};
use toolyard_core::{Dialect, ToolError};

use super::members::{Members, Standing, order};
use super::overflow;
use super::told::{Sent, Told};
use crate::nearest::nearest;
use crate::{Entry, search};

/// An unknown tool's error lists the real ones, up to this many.
const MAX_NAMES_LISTED: usize = 40;

#[derive(Clone, Default)]
pub(crate) struct State {
    members: Arc<Members>,
    pub(super) told: Told,
    never_defers: bool,
    /// The definitions go to Chat Completions, which takes only so many.
    is_limited: bool,
    /// The tools that must be loaded before they are called.
    deferred: BTreeSet<String>,
    search: Option<Entry>,
}

impl State {
    /// Returns notices for the model.
    pub(super) fn replace_members(&mut self, members: Members) -> Vec<String> {
        self.members = Arc::new(members);
        self.choose_deferred();
        let mut notices = Vec::new();
        if self.told.has_sent(search::NAME) {
            let unseen: Vec<_> = self.deferred.difference(&self.told.listed).cloned().collect();
            notices.extend(unseen.chunks(search::NAMES_PER_NOTICE).map(search::notice));
            self.told.listed.extend(unseen);
        }
        if let Some(prompt) = &self.told.prompt {
            let late = self.texts().into_iter().filter(|text| !prompt.contains(text));
            notices.extend(late.filter(|text| self.told.late_texts.insert(text.clone())));
        }
        notices
    }

    pub(super) fn replace_told(&mut self, told: Told) {
        self.told = told;
        self.choose_deferred();
    }

    pub(super) fn disable_deferral(&mut self) {
        self.never_defers = true;
        self.choose_deferred();
    }

    pub(super) fn set_dialect(&mut self, dialect: Dialect) {
        self.is_limited = dialect.protocol() == Protocol::Chat;
        self.keep_within_limit();
    }

    fn choose_deferred(&mut self) {
        self.defer_what_allows_it();
        self.keep_within_limit();
    }

    fn keep_within_limit(&mut self) {
        if !self.is_limited || !self.members.may_search || self.never_defers {
            return;
        }
        let sent = self.told.sent.iter().map(|sent| sent.definition.name.clone());
        let unsent = self.unsent().into_iter().map(|entry| entry.name().to_owned());
        let offered: Vec<_> =
            sent.chain(unsent).filter(|name| !self.awaits_loading(name)).collect();
        let excess = overflow::excess(&offered, &self.members, &self.told);
        if !excess.is_empty() {
            for name in &excess {
                self.told.take_back(name);
            }
            self.defer_what_allows_it();
        }
    }

    fn defer_what_allows_it(&mut self) {
        let (members, told) = (&self.members, &self.told);
        let search_was_sent = told.has_sent(search::NAME);
        let may_defer = members.may_search && !self.never_defers;
        let in_full = told.sent.iter().filter(|sent| !sent.defer_loading);
        let in_full: HashSet<_> = in_full.map(|sent| sent.definition.name.as_str()).collect();
        let mut names = Vec::new();
        if may_defer && (members.is_large || search_was_sent || !told.overflow.is_empty()) {
            let deferrable = members.tools.iter().filter(|entry| told.may_defer(entry));
            names.extend(deferrable.map(Entry::name).filter(|name| !in_full.contains(name)));
        }
        let wanted = may_defer && (search_was_sent || !names.is_empty());
        self.search = wanted.then(|| search::tool(&names)).and_then(|tool| Entry::new(tool).ok());
        self.deferred = names.into_iter().map(str::to_owned).collect();
    }

    pub(super) fn tools(&self) -> Vec<Entry> {
        let mut tools = self.members.tools.clone();
        if let Some(search) = &self.search {
            let place = tools.partition_point(|entry| order(entry) < order(search));
            tools.insert(place, search.clone());
        }
        tools
    }

    /// The tools that keywords can find.
    pub(crate) fn searchable(&self) -> Vec<Entry> {
        let mut tools = self.tools();
        tools.retain(|entry| self.told.may_defer(entry));
        tools
    }

    /// The tools whose definitions have not been sent.
    fn unsent(&self) -> Vec<Entry> {
        let known: HashSet<_> = self.told.sent.iter().map(|sent| &*sent.definition.name).collect();
        let mut tools = self.tools();
        tools.retain(|entry| !known.contains(entry.name()));
        tools
    }

    pub(super) fn find(&self, name: &str) -> Result<Entry, ToolError> {
        let entry = self.member(name)?;
        let name = entry.name();
        if self.awaits_loading(name) {
            return Err(ToolError::invalid(format!(
                "{name} is not loaded yet. Call {} with the query \"select:{name}\" to get its \
                 definition, then call it again.",
                search::NAME
            )));
        }
        Ok(entry)
    }

    /// A tool of the pool, loaded or not.
    pub(super) fn member(&self, name: &str) -> Result<Entry, ToolError> {
        if let Some(search) = self.search.as_ref().filter(|_| name == search::NAME) {
            return Ok(search.clone());
        }
        let standings = &self.members.standings;
        let standing = standings.get(name).or_else(|| {
            standings.get(name.strip_prefix('_').filter(|own| gemini::function_name(own) == name)?)
        });
        match standing {
            Some(Standing::Member(entry)) => Ok(entry.clone()),
            Some(Standing::Denied) => Err(denied(name)),
            None if !self.told.has_sent(name) => Err(self.unknown(name)),
            Some(Standing::Unavailable) | None => Err(ToolError::invalid(format!(
                "{name} is not available in this session. Use another tool, or tell the user \
                 what you need."
            ))),
        }
    }

    /// Whether the last assembly met a tool of this name, kept or not.
    pub(super) fn has_standing(&self, name: &str) -> bool {
        self.members.standings.contains_key(name)
    }

    fn unknown(&self, name: &str) -> ToolError {
        let tools = self.tools();
        let names = || tools.iter().map(Entry::name);
        let ready: Vec<_> = names().filter(|name| !self.awaits_loading(name)).collect();
        let mut message = format!("There is no tool named {:?}.", clip_bytes(name, 128));
        if let Some(nearest) = nearest(name, names()) {
            message += &format!(" Did you mean {nearest}?");
        } else if (1..=MAX_NAMES_LISTED).contains(&ready.len()) {
            message += &format!(" The tools are: {}.", ready.join(", "));
        } else {
            message += " Call only the tools that you were given.";
        }
        if ready.len() < tools.len() {
            message += &format!(" {} finds more.", search::NAME);
        }
        ToolError::invalid(message)
    }

    fn awaits_loading(&self, name: &str) -> bool {
        self.deferred.contains(name) && !self.told.loaded.contains(name)
    }

    /// Lets the model call a tool. Says whether its API must be given a reference to the tool.
    pub(crate) fn load(&mut self, name: &str) -> bool {
        let is_deferred = self.deferred.contains(name);
        if is_deferred {
            self.told.loaded.insert(name.to_owned());
        }
        is_deferred && self.members.native_deferral
    }

    fn defers_natively(&self, dialect: Dialect) -> bool {
        self.members.native_deferral && dialect == Dialect::Anthropic
    }

    pub(super) fn record_as_sent(&mut self, dialect: Dialect) {
        let native = self.defers_natively(dialect);
        let mut due = self.unsent();
        due.retain(|entry| native || !self.awaits_loading(entry.name()));
        for entry in due {
            if entry.name() == search::NAME {
                self.told.listed.clone_from(&self.deferred);
            }
            self.told.sent.push(Sent {
                definition: Arc::clone(entry.neutral_definition()),
                defer_loading: native && self.deferred.contains(entry.name()),
            });
        }
        if self.told.prompt.is_none() {
            self.told.prompt = Some(self.texts());
        }
    }

    pub(super) fn definitions(&mut self, dialect: Dialect) -> Vec<Value> {
        self.set_dialect(dialect);
        self.record_as_sent(dialect);
        let native = self.defers_natively(dialect) && self.search.is_some();
        let render = |sent: &Sent| {
            if sent.defer_loading && !native && self.awaits_loading(&sent.definition.name) {
                return None;
            }
            let mut definition = sent.definition.render(dialect);
            if sent.defer_loading && native {
                definition["defer_loading"] = true.into();
                definition.sort_all_objects();
            }
            Some(definition)
        };
        self.told.sent.iter().filter_map(render).collect()
    }

    pub(super) fn system_prompt(&self) -> String {
        self.told.prompt.clone().unwrap_or_else(|| self.texts()).join("\n\n")
    }

    fn texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for text in self.members.tools.iter().filter_map(|entry| entry.tool().system_prompt()) {
            let text = text.trim().to_owned();
            if !text.is_empty() && !texts.contains(&text) {
                texts.push(text);
            }
        }
        texts
    }
}

pub(super) fn denied(name: &str) -> ToolError {
    ToolError::denied(format!(
        "Use of {name} is denied in this session. Do the work with the tools that you have, or \
         tell the user what you need."
    ))
}
