//! A Config tool that the host sets up in code, without settings files.

use serde_json::json;
use toolyard::prelude::*;
use toolyard::tools::{Config, Preference};

use crate::config::config;

#[tokio::test]
async fn what_the_model_sets_reaches_the_host_and_later_sessions() {
    let folder = tempfile::tempdir().unwrap();
    let theme = Preference::new("theme", "Colours", "dark").unwrap().options(["dark", "light"]);
    let tool = Config::new().preference(theme).file(folder.path().join("values.json"));
    let runtime = Runtime::builder().tool(tool.clone()).allow("Config(theme)").build().unwrap();

    let first = runtime.session(folder.path()).unwrap();
    assert_eq!(tool.values(first.state()).unwrap()["theme"], "dark");
    let result = config(&first, json!({"setting": "theme", "value": "light"})).await;
    assert!(!result.is_error(), "{}", result.text());

    let later = runtime.session(folder.path()).unwrap();
    assert_eq!(tool.values(later.state()).unwrap()["theme"], "light");
}
