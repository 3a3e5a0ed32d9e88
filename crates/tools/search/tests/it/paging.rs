use proptest::collection::btree_map;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::project::{Project, found, tools};

#[test]
fn a_cut_gives_the_next_offset_and_a_last_page_has_no_note() {
    let project = Project::new(&[("f", &"x\n".repeat(251))]);
    let first = project.lines("x", json!({}));
    let note = "Cut after 250 lines. Set offset=250 for more, or narrow the search.";
    assert!(first.ends_with(&format!("f:250:x\n\n{note}")), "{first}");
    assert_eq!(project.lines("x", json!({"offset": 250})), "f:251:x");
    assert_eq!(project.lines("x", json!({"head_limit": 0})).lines().count(), 251);
}

#[test]
fn a_far_page_may_span_files() {
    let project = Project::new(&[("a", &"x\n".repeat(20_000)), ("b", "x\nx\n"), ("c", "x\n")]);
    let page = project.lines("x", json!({"offset": 19_999, "head_limit": 2}));
    assert!(page.starts_with("a:20000:x\nb:1:x\n\nCut after 2 lines. Set offset=20001"), "{page}");
}

proptest! {
    #![proptest_config(Config {
        cases: 25,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_page_is_a_slice_of_the_whole(
        files in btree_map("([ab]-?/){0,2}[a-c]\\.t", ("([xy]\n){0,6}", 0..3u64), 1..30),
        offset in 0..12usize,
        limit in 1..6usize,
    ) {
        let project = Project::new(&[]);
        files.iter().for_each(|(name, (text, newer))| project.write(name, text, *newer));
        for mode in ["files_with_matches", "content", "count"] {
            let page = |offset: usize, limit: usize| {
                let input = json!({
                    "pattern": "x", "output_mode": mode, "-C": 1, "offset": offset, "head_limit": limit,
                });
                found(project.call_with(tools(), "Grep", input))
            };
            let (whole, page) = (page(0, 0).hits, page(offset, limit));
            prop_assert_eq!(page.has_more, whole.len() > offset + limit);
            prop_assert_eq!(page.hits, Vec::from_iter(whole.into_iter().skip(offset).take(limit)));
        }
    }
}
