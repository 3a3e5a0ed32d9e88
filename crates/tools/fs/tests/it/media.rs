//! How images and PDFs become blocks. The media crate tests the formats themselves.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolyard_core::ModelInfo;
use toolyard_fs::Read;

use crate::{Project, assert_has};

/// One pixel.
const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

fn pdf(pages: &[&str]) -> String {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {}/Kids[{kids}]{font}>>", pages.len()),
    ];
    for text in pages {
        let content = format!("BT /F 10 Tf ({text}) Tj ET");
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2));
        objects.push(format!("<</Length {}>>\nstream\n{content}\nendstream", content.len()));
    }
    let size = objects.len() + 1;
    let (mut file, mut index) =
        ("%PDF-1.4\n".to_owned(), format!("xref\n0 {size}\n0000000000 65535 f \n"));
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{index}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

/// The kinds of a result's blocks and its text, for a model that takes both media or neither.
async fn shown(
    name: &str,
    content: impl AsRef<[u8]>,
    mut input: Value,
    media: bool,
) -> (String, String) {
    let mut model = ModelInfo::default();
    (model.images, model.pdfs) = (media, media);
    let project =
        Project(Project::tools(Read::new()).session(|it| it.model_info(model)).build().unwrap());
    project.file(name, content);
    input["file_path"] = name.into();
    let result = project.0.call("Read", input).await;
    (result.content.iter().map(|block| block.kind()).collect::<Vec<_>>().join(" "), result.text())
}

#[cfg(feature = "image")]
#[tokio::test]
async fn only_a_sound_image_is_emitted_and_only_to_a_model_that_takes_it() {
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    let sizes = "Image of 1 x 1 px, shown at 1 x 1 px.";
    assert_eq!(shown("a.txt", &png, json!({}), true).await, ("text image".into(), sizes.into()));
    for (content, media, cause) in [(&png[..], false, "takes none"), (&png[..44], true, "damaged")]
    {
        let (kinds, text) = shown("a.png", content, json!({}), media).await;
        assert_eq!(kinds, "text");
        assert_has(&text, &[cause]);
    }
}

#[cfg(feature = "image")]
#[tokio::test]
async fn a_notebook_shows_its_sound_images_up_to_a_limit() {
    let plot = |data: &str| json!({"output_type": "display_data", "data": {"image/png": data}});
    let outputs = [vec![plot("AAAA"), plot("?")], vec![plot(&format!("{PNG}\n")); 7]].concat();
    let notebook =
        json!({"cells": [{"cell_type": "code", "source": "plot()", "outputs": outputs}]});
    let (kinds, text) = shown("a.ipynb", notebook.to_string(), json!({}), true).await;
    assert_eq!(kinds, "text image ".repeat(6) + "text");
    assert_has(&text, &["not a PNG", "damaged", "read fewer cells"]);
}

#[cfg(feature = "pdf")]
#[tokio::test]
async fn a_pdf_gives_text_by_page_and_a_document_where_the_model_takes_one() {
    let file = pdf(&["ONE", "TWO", ""]);
    let text = "--- Page 2 of 3 ---\nTWO\n\n--- Page 3 of 3 ---\n[This page has no text.]";
    for (media, kinds) in [(false, "text"), (true, "text document")] {
        assert_eq!(
            shown("a", &file, json!({"pages": "2-3"}), media).await,
            (kinds.into(), text.into())
        );
    }
    assert_has(&shown("a", &file, json!({"pages": "3"}), false).await.1, &["No text was found"]);
}

#[cfg(not(any(feature = "image", feature = "pdf")))]
#[tokio::test]
async fn a_build_without_the_features_says_which_is_missing() {
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    assert_has(&shown("a", png, json!({}), true).await.1, &["`image` feature"]);
    assert_has(&shown("a", pdf(&["ONE"]), json!({}), true).await.1, &["`pdf` feature"]);
}
