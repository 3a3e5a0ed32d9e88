//! The APIs' limits on bytes, images and PDF pages.

use base64::Engine;
use toolyard::Role;

use super::*;

/// A PDF of empty pages, made as large as `padding`.
fn pdf(pages: usize, padding: usize) -> Vec<u8> {
    let kids: String = (0..pages).map(|page| format!("{} 0 R ", 3 + page)).collect();
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Count {pages}/Kids[{kids}]>>"),
    ];
    let page = format!("<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents {} 0 R>>", 3 + pages);
    objects.extend(vec![page; pages]);
    objects.push(format!("<</Length {padding}>>\nstream\n{}\nendstream", " ".repeat(padding)));
    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut index = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let end = format!("trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len());
    (file + &index + &end).into_bytes()
}

/// The length of each medium in a request, oldest first.
fn media(request: &ModelRequest) -> Vec<usize> {
    let blocks = request.messages.iter().flat_map(|message| &message.content);
    let inner = blocks.flat_map(|block| match block {
        Block::ToolResult(result) => &result.content[..],
        _ => std::slice::from_ref(block),
    });
    inner.filter_map(Block::as_media).map(|(_, data)| data.len()).collect()
}

/// A model with Anthropic's limits and no known window.
fn agent_with(place: &Place, model: ScriptedModel) -> Agent {
    let mut info = ModelInfo::default();
    info.pdfs = true;
    Agent::new(place.session().model(Arc::new(model.with_info(info))).build().unwrap()).unwrap()
}

#[tokio::test]
async fn three_large_pdfs_do_not_make_a_request_that_is_refused_for_good() {
    let place = Place::new(Server::new());
    for name in ["a", "b", "c"] {
        std::fs::write(place.path(&format!("{name}.pdf")), pdf(1, 9_000_000)).unwrap();
    }
    let model = ScriptedModel::new([read("a.pdf"), read("b.pdf"), read("c.pdf"), says("Done.")]);
    let mut agent = agent_with(&place, model.clone());
    assert_eq!(agent.run("Go.").await.text, "Done.");
    let counts: Vec<_> = model.requests().iter().map(|request| media(request).len()).collect();
    assert_eq!(counts, [0, 1, 2, 1]);
    let shown = results(agent.history());
    assert!(shown[0].contains("left out") && !shown[2].contains("left out"), "{shown:?}");
}

#[tokio::test]
async fn the_oldest_images_and_pages_go_first_and_many_at_once() {
    let encoded = base64::engine::general_purpose::STANDARD.encode(pdf(10, 1));
    for attachment in [vec![Block::image("image/png", "QUJD"); 10], vec![Block::pdf(encoded)]] {
        let place = Place::new(Server::new());
        let model = ScriptedModel::from_fn(|_| says("Seen."));
        let mut agent = agent_with(&place, model.clone());
        for number in 0..12 {
            let blocks =
                [vec![Block::text(format!("Look {number}."))], attachment.clone()].concat();
            assert_eq!(agent.send(Message::new(Role::User, blocks)).await.text, "Seen.");
        }
        let counts: Vec<_> =
            model.requests().iter().map(|it| media(it).len() / attachment.len()).collect();
        assert_eq!(counts, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 5, 6]);
        assert!(agent.history()[0].content[1].is_notice());
        assert_eq!(user_words(&agent)[0], "Look 0.");
    }
}

#[tokio::test]
async fn a_refusal_for_bytes_teaches_that_limit_and_not_a_window() {
    let place = Place::new(Server::new());
    let model = ScriptedModel::from_fn(|request| {
        let mut error = ModelError::new(ModelErrorKind::InputTooLong, "too large");
        error.has_too_many_bytes = true;
        if media(request).iter().sum::<usize>() > 1_000_000 {
            ScriptedReply::new().fail(error)
        } else {
            says("Seen.")
        }
    });
    let mut agent = agent_with(&place, model.clone());
    for _ in 0..20 {
        let blocks =
            vec![Block::text("words ".repeat(500)), Block::image("image/png", "A".repeat(240_000))];
        assert_eq!(agent.send(Message::new(Role::User, blocks)).await.text, "Seen.");
    }
    assert_eq!((model.requests().len(), agent.history().len()), (21, 40));
}

#[tokio::test]
async fn of_too_many_new_images_as_many_as_fit_are_shown() {
    let place = Place::new(Server::new());
    let look = build_tool("Look", |_: Value, _| async {
        Ok(Reply::new(()).with_blocks(vec![Block::image("image/png", "QUJD")]))
    });
    let session = place.runtime().tool(look.harmless()).build().unwrap().session(place.path(""));
    let mut reply = ScriptedReply::new();
    for _ in 0..12 {
        reply = reply.call("Look", json!({}));
    }
    place.work(&mut Agent::new(session.unwrap()).unwrap(), "Go.", [reply]).await;
    let shown = media(&place.server.log().played[1]).len();
    assert!((4..12).contains(&shown), "{shown}");
}
