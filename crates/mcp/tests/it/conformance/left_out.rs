//! What the manual leaves out. The tests read its tables, so that the two cannot disagree.

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/mcp-conformance.md");

/// The names in the first column of the table under this heading.
pub(super) fn under(heading: &str) -> Vec<String> {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (_, rest) = page.split_once(&format!("\n### {heading}\n")).unwrap();
    let mut names = Vec::new();
    for line in rest.lines().take_while(|line| !line.starts_with('#')) {
        let Some(row) = line.strip_prefix("| `") else { continue };
        let (listed, reason) = row.split_once('|').unwrap();
        assert!(reason.contains(char::is_alphabetic), "this row gives no reason: {line}");
        for name in listed.split(',') {
            names.push(name.trim_matches([' ', '`']).to_owned());
        }
    }
    names
}
