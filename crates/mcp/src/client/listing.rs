//! A list that a server gives page by page.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolyard_core::support::clip_to_line;

use super::connection::Connection;
use super::fault::Fault;

const MAX_PAGES: usize = 1000;
const MAX_ITEMS: usize = 10_000;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) items: Vec<Value>,
    /// If the server may have more, a sentence that says so, without the server's name.
    pub(super) cut: Option<String>,
    /// A page after the first was refused, so the list may be whole another time.
    pub(super) has_broken_off: bool,
    /// The names of the items, or the URIs of resources.
    seen: HashSet<String>,
}

impl Listing {
    /// Adds the items whose names are new, and says whether there were any.
    pub(super) fn add(&mut self, kind: &str, page: Vec<Value>) -> bool {
        let key = if kind == "resources" { "uri" } else { "name" };
        let before = self.items.len();
        for item in page {
            if item[key].as_str().is_none_or(|name| self.seen.insert(name.to_owned())) {
                self.items.push(item);
            }
        }
        self.items.len() > before
    }

    fn cut_because(mut self, kind: &str, why: &str) -> Self {
        self.items.truncate(MAX_ITEMS);
        let kept = self.items.len();
        self.cut = Some(format!("its list of {kind} is cut after {kept}, because {why}"));
        self
    }
}

impl Connection {
    /// Every item of `tools`, `prompts` or `resources`, or as many as there are before a page is
    /// refused, or the pages go round in a circle or pass the limits.
    pub(super) async fn list(&self, kind: &str) -> Result<Listing, Fault> {
        let mut listing = Listing::default();
        let mut cursors = HashSet::new();
        let mut params = json!({});
        loop {
            // Some servers mean "no more" by an empty cursor even where it is a valid one. Asked
            // for that page, they refuse or start again.
            let may_have_ended = params["cursor"] == "";
            let (page, cursor) = match self.page(kind, params).await {
                Err(Fault::Answered(_)) if may_have_ended => return Ok(listing),
                Err(Fault::Answered(why)) if !listing.items.is_empty() => {
                    listing.has_broken_off = true;
                    let why = format!("its next page failed: {}", clip_to_line(&why, 200));
                    return Ok(listing.cut_because(kind, &why));
                }
                page => page?,
            };
            let is_empty = page.is_empty();
            let has_news = listing.add(kind, page);
            let has_started_again = !has_news && (!is_empty || cursor.as_deref() == Some(""));
            if may_have_ended && has_started_again {
                return Ok(listing);
            }
            if listing.items.len() > MAX_ITEMS {
                return Ok(listing.cut_because(kind, "that is the limit"));
            }
            let Some(cursor) = cursor else { return Ok(listing) };
            if !cursors.insert(cursor.clone()) {
                return Ok(listing.cut_because(kind, "its pages go round in a circle"));
            }
            if cursors.len() >= MAX_PAGES {
                return Ok(listing.cut_because(kind, &format!("it has over {MAX_PAGES} pages")));
            }
            params = json!({"cursor": cursor});
        }
    }

    /// The items, and the cursor of the next page if there is one.
    async fn page(&self, kind: &str, params: Value) -> Result<(Vec<Value>, Option<String>), Fault> {
        let mut page = self.request(&format!("{kind}/list"), params, None).await?;
        let Some(Value::Array(items)) = page.get_mut(kind).map(Value::take) else {
            return Err(Fault::Answered(format!("its list of {kind} is malformed")));
        };
        // Only since 2026-07-28 does the protocol say that an empty cursor is a cursor.
        let empty_ends = self.info.protocol_version.has_initialize();
        let cursor = page["nextCursor"].as_str().filter(|it| !(empty_ends && it.is_empty()));
        Ok((items, cursor.map(str::to_owned)))
    }
}
