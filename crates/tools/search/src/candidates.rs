//! Visits the files that the index has picked, in parallel, and only as many as the page needs.

use std::sync::Mutex;

use toolyard_core::support::lock;

use crate::index::Candidate;
use crate::page::Page;
use crate::threads::{in_parallel, thread_count};
use crate::walk::{Visitor, Walk};

const FIRST_ROUND: usize = 256;
/// How many files a thread takes at a time.
const BATCH: usize = 16;

/// `files` come in the order of their paths.
///
/// Those that lead the page go first, so that the rest need not be read once it is full. But
/// neighbours in a folder are quicker to open. So it works in ever larger rounds, each sorted by path.
pub(crate) fn visit<V: Visitor>(
    walk: &Walk,
    page: &Page,
    files: &[Candidate],
    visitor: &impl Fn() -> V,
) {
    let mut files: Vec<_> = files.iter().collect();
    let mut visitors = Vec::new();
    let mut left = files.as_mut_slice();
    let mut round_len = FIRST_ROUND;
    let threads = thread_count();
    while !left.is_empty() && !walk.is_stopped() {
        if round_len < left.len() {
            left.select_nth_unstable_by_key(round_len, |file| (file.age, file.position));
        }
        let (round, rest) = left.split_at_mut(round_len.min(left.len()));
        round.sort_unstable_by_key(|file| file.position);
        let threads = threads.min(round.len().div_ceil(BATCH));
        visitors.resize_with(threads.max(visitors.len()), visitor);
        visit_round(walk, page, round, &mut visitors[..threads]);
        if rest.first().is_some_and(|next| !page.wants(next.age, &next.path)) {
            return;
        }
        left = rest;
        round_len *= 2;
    }
}

fn visit_round<V: Visitor>(walk: &Walk, page: &Page, files: &[&Candidate], visitors: &mut [V]) {
    let batches = Mutex::new(files.chunks(BATCH));
    let next_batch = || lock(&batches).next();
    in_parallel(visitors, |visitor| {
        while let Some(batch) = next_batch()
            && !walk.is_stopped()
        {
            for file in batch.iter().filter(|file| page.wants(file.age, &file.path)) {
                visitor.candidate(file);
            }
        }
    });
}
