use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolyard_core::CallResult;
use toolyard_dispatch::Session;

use crate::support::*;

async fn answered(result: Value) -> (CallResult, Session) {
    let script = Script::with_tools(json!([tool("t")]), move |_| Act::Answer(result.clone())).await;
    let (_, session) = connected(&script.entry).await;
    (call(&session, "mcp__srv__t", json!({})).await, session)
}

#[tokio::test]
async fn images_are_scaled_and_judged_by_their_bytes() {
    let image = |data: String| json!({"type": "image", "mimeType": "image/jpeg", "data": data});
    let content = [image(png(2400, 60)), image(BASE64_STANDARD.encode("words")), image("?".into())];
    let (result, _) = answered(json!({"content": content})).await;
    let (media_type, data) = result.content[0].as_media().unwrap();
    let shown = image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
    assert_eq!((media_type, shown.width()), ("image/png", 2000));
    assert_eq!(
        result.text(),
        "[The image is left out: it is not a PNG, JPEG, GIF or WebP image]\n\
         [The image is left out: its data is not base64]"
    );
}

#[tokio::test]
async fn resources_links_meta_and_unknown_kinds_arrive() {
    let (result, _) = answered(json!({"_meta": {"trace": 7}, "content": [
        {"type": "resource", "resource": {"uri": "n://a", "text": "A"}},
        {"type": "resource", "resource": {"uri": "n://b", "blob": BASE64_STANDARD.encode("B")}},
        {"type": "resource_link", "uri": "n://c", "name": "c"},
        {"type": "hologram"},
    ]}))
    .await;
    assert_eq!(
        result.text(),
        "[Resource: n://a]\nA\n[Resource: n://b]\nB\n[Resource link: n://c] c\n{\"type\":\"hologram\"}"
    );
    assert_eq!(json!(result.meta), json!({"trace": 7}));
}

#[tokio::test]
async fn binary_data_goes_to_a_file() {
    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": BASE64_STANDARD.encode(b"RIFF\0\0\x01")});
    let (result, _session) = answered(json!({"content": [audio]})).await;
    let text = result.text();
    let path = text.split_once("saved in ").unwrap().1.trim_end_matches(']');
    assert_eq!(std::fs::read(path).unwrap(), b"RIFF\0\0\x01");
}

#[tokio::test]
async fn structured_content_is_shown_unless_the_text_has_said_it() {
    for (said, structured, shown) in [
        ("{ \"n\": 1 }", json!({"n": 1}), "{ \"n\": 1 }"),
        ("lines", json!({"content": "lines"}), "lines"),
        ("Found one.", json!({"n": 1}), "Found one.\n{\"n\":1}"),
    ] {
        let mut result = text(said);
        result["structuredContent"] = structured.clone();
        let (result, _) = answered(result).await;
        assert_eq!((result.text(), result.data), (shown.to_owned(), structured));
    }
}

#[tokio::test]
async fn a_failure_keeps_its_text_its_image_and_its_structured_content() {
    let image = json!({"type": "image", "mimeType": "image/png", "data": png(2, 2)});
    let content = json!([{"type": "text", "text": "OUT-OF-STOCK"}, image]);
    let mut failure = json!({"isError": true, "content": content, "_meta": {"trace": "7"}});
    failure["structuredContent"] = json!({"left": 0});
    let (result, _) = answered(failure).await;
    assert_eq!(json!(result.meta), json!({"trace": "7"}));
    assert_eq!((result.is_error(), result.text()), (true, "OUT-OF-STOCK\n{\"left\":0}".to_owned()));
    assert_eq!((result.content[1].kind(), &result.data), ("image", &json!({"left": 0})));
}
