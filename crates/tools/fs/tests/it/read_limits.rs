//! The limits that a host can set on Read.

use serde_json::json;
use toolyard_fs::Read;

use crate::{Project, assert_has};

#[tokio::test]
async fn a_file_over_the_hosts_size_needs_a_range() {
    let project = Project::with(Read::new().max_whole_file_bytes(4));
    project.file("small", "one\n");
    project.file("large", "one\ntwo\n");
    assert_has(&project.read("small", json!({})).await.unwrap(), &["one"]);
    assert_has(&project.read("large", json!({})).await.unwrap_err(), &["8 bytes", "at most 4"]);
    assert_has(&project.read("large", json!({"offset": 2})).await.unwrap(), &["two"]);
}

#[cfg(feature = "image")]
#[tokio::test]
async fn an_image_must_fit_the_hosts_budget() {
    const ONE_PIXEL: &[u8] =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    for (tokens, expected) in [(1_000, "Image of 1 x 1 px"), (1, "token budget")] {
        let mut model = toolyard_core::ModelInfo::default();
        model.images = true;
        let tools = Project::tools(Read::new().max_image_tokens(tokens));
        let bench = tools.session(|session| session.model_info(model)).build().unwrap();
        bench.write("a.gif", ONE_PIXEL).unwrap();
        assert_has(&bench.call("Read", json!({"file_path": "a.gif"})).await.text(), &[expected]);
    }
}
