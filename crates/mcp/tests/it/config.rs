use serde_json::json;
use toolyard_mcp::McpConfig;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let config = McpConfig::read(&file)
        .map_err(|error| error.to_string().split_once(": ").unwrap().1.to_owned())?;
    Ok(config.names().map(str::to_owned).collect())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "{\r\n// mine\r\n\"mcpServers\": {\"café\": {\"command\": \"x\",},}}\r\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
        assert_eq!(read(saved), Ok(vec!["café".to_owned()]));
    }
    assert_eq!(read(""), Ok(vec![]));
}

#[test]
fn an_unreadable_file_names_the_cause() {
    assert!(read("{\n\"mcpServers\": {]}").unwrap_err().starts_with("line 2: not valid JSON"));
    assert_eq!(
        read("{\"mcpServers\": 3}").unwrap_err(),
        "`mcpServers` must be an object of servers by name"
    );
    assert!(read(b"{\"mcpServers\": {\"caf\xe9\": {}}}").unwrap_err().contains("save it as UTF-8"));
    assert!(read(" ".repeat((4 << 20) + 1)).unwrap_err().contains("over 4 MiB"));
}

#[test]
fn a_faulty_entry_costs_only_itself() {
    let config = McpConfig::from_json(&json!({"mcpServers": {
        "a": {"command": "x", "args": "one two"},
        "b": {"type": "sse", "url": "http://127.0.0.1:1"},
        "c": {"command": "x", "disabled": true},
        "d": {"command": "${TOOLYARD_UNSET}", "arg": [], "timeout": 60},
        "e": {"command": "x", "timeout": "5000", "env": {"A": null, "B": 1}},
    }}))
    .unwrap();
    assert_eq!(config.names().collect::<Vec<_>>(), ["d", "e"]);
    assert_eq!(
        config.warnings(),
        [
            "MCP server \"a\" is left out: `args` must be a list, with one string per argument",
            "MCP server \"b\" is left out: the type \"sse\" is not supported; use `stdio` or `http`",
            "MCP server \"d\" uses ${TOOLYARD_UNSET} in `command`, which is not set and stays as it is",
            "MCP server \"d\" keeps the default `timeout`; give milliseconds, at least 1000",
            "MCP server \"d\" has the field \"arg\", which is ignored",
        ]
    );
}

#[test]
fn an_agent_files_list_mixes_names_and_definitions() {
    let config = McpConfig::from_json(&json!(["elsewhere", {"own": {"command": "x"}}])).unwrap();
    assert_eq!(config.names().collect::<Vec<_>>(), ["own"]);
}

#[test]
fn a_later_list_can_switch_a_server_off_and_on_again() {
    let list = |servers| McpConfig::from_json(&servers).unwrap();
    let on = json!({"command": "x"});
    let mut config = list(json!({"a": on, "b": on, "c": on}));
    config.merge(list(json!({"a": {"disabled": true}, "b": {"command": []}})));
    assert_eq!(config.names().collect::<Vec<_>>(), ["c"]);
    config.merge(list(json!({"a": on})));
    assert_eq!(config.names().collect::<Vec<_>>(), ["a", "c"]);
}

/// What a release has read must always open, so never edit the sample.
#[test]
fn the_stored_sample_opens_without_a_warning() {
    let config = McpConfig::read("tests/stored/mcp.json").unwrap();
    assert_eq!(config.names().collect::<Vec<_>>(), ["files", "tracker"]);
    assert_eq!(config.warnings(), [""; 0]);
}
