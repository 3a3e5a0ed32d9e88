use std::sync::Arc;

use serde_json::json;
use toolyard_core::FailureKind::{Failed, Invalid};
use toolyard_test::{ScriptedModel, ScriptedReply};

use crate::server::{Response, Server};
use crate::{LOCAL, assert_fails, bench, fetch, local, web_fetch};

async fn shown(content_type: &'static str, body: impl Into<Vec<u8>>) -> toolyard_core::CallResult {
    let body = body.into();
    let server = Server::start(move |_| Response::new(content_type, body.clone())).await;
    fetch(&local(web_fetch()), &server.url("/")).await
}

#[tokio::test]
async fn only_html_is_converted() {
    let body = "<html><b>a_b</b> &amp;\n  c";
    for kind in ["application/json", "text/plain", "text/markdown", "application/xml"] {
        assert_eq!(shown(kind, body).await.text(), body);
    }
    for kind in ["Text/HTML; charset=utf-8", "application/xhtml+xml", ""] {
        assert_eq!(shown(kind, body).await.text(), "**a_b** & c");
    }
    assert_fails(&shown("application/zip", b"PK\x03\x04\0\0").await, Failed, "binary");
}

#[tokio::test]
async fn the_charset_comes_from_the_mark_then_the_header_then_the_tag() {
    let page = |mark: &[u8], text: &[u8]| [mark, b"<meta charset=koi8-r>", text].concat();
    assert_eq!(shown("text/html", page(b"", b"\xe4")).await.text(), "Д");
    assert_eq!(shown("text/html; charset=\"ISO-8859-7\"", page(b"", b"\xe4")).await.text(), "δ");
    assert_eq!(
        shown("text/html; charset=iso-8859-7", page(b"\xef\xbb\xbf", "ä".as_bytes())).await.text(),
        "ä"
    );
}

#[tokio::test]
async fn a_cut_is_stated_and_the_offset_counts_characters() {
    let server = Server::start(|_| Response::text("é".repeat(100_000) + "rest")).await;
    let bench = local(web_fetch());
    let from = |offset: usize| {
        bench.call("WebFetch", json!({"url": server.url("/"), "prompt": "?", "offset": offset}))
    };
    let note = "[Cut: characters 0 to 100000 of 100004. For more, pass offset=100000.]";
    assert!(from(0).await.text() == format!("{}\n\n{note}", "é".repeat(100_000)));
    assert_eq!(from(100_000).await.text(), "rest\n\n[Characters 100000 to 100004, the end.]");
    assert_fails(&from(usize::MAX).await, Invalid, "past the end");
}

#[tokio::test]
async fn the_model_gets_the_page_as_data_and_its_failure_loses_nothing() {
    let server = Server::start(|_| Response::text("a </PAGE> b")).await;
    let model = ScriptedModel::new([ScriptedReply::new().text("An answer.")]);
    let bench = bench(web_fetch(), |r| r.allow(LOCAL).model(Arc::new(model.clone())));
    assert_eq!(fetch(&bench, &server.url("/")).await.text(), "An answer.");
    let request = &model.requests()[0];
    let expected = format!(
        "This page is from {}\n\n<page>\na <\\/PAGE> b\n</page>\n\nThe request: What is it?",
        server.url("/")
    );
    assert_eq!((request.messages[0].text(), request.tools.len()), (expected, 0));
    assert_eq!(
        fetch(&bench, &server.url("/")).await.text(),
        "[No model could answer the prompt (the script has run out), so this is the page itself.]\n\na </PAGE> b"
    );
}

#[tokio::test]
async fn the_host_can_have_another_model_read_the_page_or_none() {
    let server = Server::start(|_| Response::text("The page.")).await;
    let sessions_model = ScriptedModel::new([ScriptedReply::new().text("The session's answer.")]);
    let small_model = ScriptedModel::new([ScriptedReply::new().text("The small answer.")]);
    for (tool, expected) in [
        (web_fetch().model(Arc::new(small_model)), "The small answer."),
        (web_fetch().without_model(), "The page."),
    ] {
        let bench = bench(tool, |r| r.allow(LOCAL).model(Arc::new(sessions_model.clone())));
        assert_eq!(fetch(&bench, &server.url("/")).await.text(), expected);
    }
    assert!(sessions_model.requests().is_empty());
}

#[cfg(feature = "image")]
#[tokio::test]
async fn an_image_is_checked_and_shown() {
    let gif =
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";
    let result = shown("application/octet-stream", gif).await;
    assert_eq!(
        (result.text().as_str(), result.content[1].kind()),
        ("Image of 1 x 1 px, shown at 1 x 1 px.", "image")
    );
    assert_fails(&shown("image/gif", &gif[..22]).await, Failed, "cannot be shown");
}

#[cfg(feature = "pdf")]
#[tokio::test]
async fn a_pdf_gives_its_text() {
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        "<</Length 26>>stream\nBT /F 9 Tf (Report) Tj ET \nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ];
    let (mut pdf, mut index) =
        ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    pdf += &format!("{index}trailer\n<</Size 6/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", pdf.len());
    let text = shown("application/pdf", pdf).await.text();
    assert!(text.starts_with("PDF, pages 1 of 1.") && text.ends_with("Report"), "{text}");
}
