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

#[test]
fn even_all_results_come_a_page_at_a_time() {
    let project = Project::new(&[("f", &"x\n".repeat(50_001))]);
    let input = json!({"pattern": "x", "output_mode": "content", "head_limit": 0});
    let page = found(project.call_with(tools(), "Grep", input));
    assert_eq!((page.hits.len(), page.has_more), (50_000, true));
    assert!(page.notes[0].contains("offset=50000"), "{:?}", page.notes);
}

#[test]
fn pages_that_are_cut_by_size_skip_and_repeat_nothing() {
    let line = format!("{}\n", "😀".repeat(500));
    let files = [("a", 5000), ("b", 3000), ("c", 2000)];
    let project = Project::new(&[]);
    let mut expected = Vec::new();
    for (name, lines) in files {
        project.write(name, line.repeat(lines), 0);
        expected.extend((1..=lines as u64).map(|number| (name.to_owned(), Some(number))));
    }
    let mut seen = Vec::new();
    for has_more in [true, true, false] {
        let input = json!({"pattern": "^", "output_mode": "content", "head_limit": 0, "offset": seen.len()});
        let page = found(project.call_with(tools(), "Grep", input));
        seen.extend(page.hits.into_iter().map(|hit| (hit.path, hit.line)));
        let note = format!("offset={} ", seen.len());
        assert_eq!((page.has_more, page.notes.concat().contains(&note)), (has_more, has_more));
    }
    assert!(seen == expected);
}

#[test]
fn files_that_need_a_large_buffer_give_each_result_once() {
    let text = format!("x\n{}\nx\n", "y".repeat(9 << 20));
    let project = Project::new(&[("a", &text), ("b", &text)]);
    for (pattern, multiline) in [("x", false), (r"x\n", true)] {
        let lines = project.lines(pattern, json!({"multiline": multiline}));
        assert_eq!(lines, "a:1:x\na:3:x\nb:1:x\nb:3:x");
    }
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
