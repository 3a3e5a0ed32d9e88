use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;
use toolyard_core::support::lock;
use toolyard_core::{ChildKind, Extension, Inherit};
use url::Url;

use super::download::Response;

const LIFE: Duration = Duration::from_secs(15 * 60);
const MAX_ENTRIES: usize = 512;

/// A conversation's responses, oldest first. Each step of a redirect is one, so that each is checked again.
#[derive(Default)]
pub(super) struct Cache(Mutex<VecDeque<(Url, Instant, Response)>>);

impl Extension for Cache {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl Cache {
    pub(super) fn get(&self, url: &Url) -> Option<Response> {
        let mut entries = lock(&self.0);
        entries.retain(|(_, stored, _)| stored.elapsed() < LIFE);
        entries.iter().find(|(key, ..)| key == url).map(|(.., response)| response.clone())
    }

    pub(super) fn put(&self, url: Url, response: Response, limit: usize) {
        if response.size() > limit {
            return;
        }
        let mut entries = lock(&self.0);
        entries.retain(|(key, ..)| *key != url);
        entries.push_back((url, Instant::now(), response));
        while entries.len() > MAX_ENTRIES
            || entries.iter().map(|(.., response)| response.size()).sum::<usize>() > limit
        {
            entries.pop_front();
        }
    }
}
