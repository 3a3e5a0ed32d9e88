//! The names by which a model calls servers' tools.

const MAX_NAME: usize = 64;
/// What a shortened name keeps of the server's.
const MAX_SERVER_PART: usize = 24;
const DIGEST_LENGTH: usize = 8;

/// `mcp__server__tool` where that is legal and can be read only one way. Any other name ends in a
/// digest of the originals, so it never depends on which other tools there are.
pub(crate) fn of(server: &str, tool: &str) -> String {
    let plain = format!("mcp__{server}__{tool}");
    let is_ambiguous = server.contains("__") || server.ends_with('_');
    if plain.len() <= MAX_NAME && plain.chars().all(is_legal) && !is_ambiguous {
        return plain;
    }
    let digest = blake3::hash(format!("{}:{server}{tool}", server.len()).as_bytes()).to_hex();
    let mut name = changed_prefix(server) + &legal(tool);
    name.truncate(MAX_NAME - DIGEST_LENGTH - 1);
    format!("{name}_{}", &digest[..DIGEST_LENGTH])
}

/// Whether `name` could be that of one of this server's tools.
pub(crate) fn fits(server: &str, name: &str) -> bool {
    name.starts_with(&format!("mcp__{server}__")) || name.starts_with(&changed_prefix(server))
}

/// The names by which a rule can mean the whole server.
pub(super) fn of_server(server: &str) -> [String; 2] {
    [format!("mcp__{server}"), format!("mcp__{}", legal(server))]
}

fn changed_prefix(server: &str) -> String {
    format!("mcp__{:.MAX_SERVER_PART$}__", legal(server))
}

pub(crate) fn legal(text: &str) -> String {
    text.replace(|c| !is_legal(c), "_")
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_pair_gets_a_legal_name_of_its_own() {
        let long = "x".repeat(70);
        let longer = "x".repeat(71);
        let parts = ["", "a", "b", "a_", "_b", "a__b", "a.b", "a_b", "é", "日", &long, &longer];
        let mut seen = HashSet::new();
        for (server, tool) in parts.iter().flat_map(|server| parts.map(|tool| (server, tool))) {
            let name = of(server, tool);
            assert!(name.len() <= MAX_NAME && name.chars().all(is_legal), "{name}");
            assert!(fits(server, &name), "{name}");
            assert!(seen.insert(name), "{server} {tool}");
        }
    }
}
