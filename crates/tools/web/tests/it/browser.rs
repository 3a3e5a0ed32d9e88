use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use toolyard_core::FailureKind::{Denied, Failed, Invalid, NeedsApproval};
use toolyard_core::{Answer, CallResult, Verdict};
use toolyard_test::{RecordingPrompter, ToolBench};
use toolyard_web::{Blocklist, Domains, WebBrowser};

use crate::server::{Response, Server};
use crate::{LOCAL, assert_fails, bench, network};

fn browser() -> WebBrowser {
    WebBrowser::new().network(network()).deadline(Duration::from_secs(180))
}

async fn act(bench: &ToolBench, input: Value) -> CallResult {
    bench.call("WebBrowser", input).await
}

async fn open(bench: &ToolBench, url: &str) -> CallResult {
    act(bench, json!({"action": "navigate", "url": url})).await
}

async fn click(bench: &ToolBench, element: &str) -> CallResult {
    act(bench, json!({"action": "click", "ref": element})).await
}

async fn follow(bench: &ToolBench, link: &str) -> CallResult {
    let outline = act(bench, json!({"action": "snapshot"})).await.text();
    click(
        bench,
        outline.split_once(&format!("link {link:?} [")).unwrap().1.split(']').next().unwrap(),
    )
    .await
}

#[track_caller]
fn assert_shows(result: &CallResult, words: &str) {
    assert!(!result.is_error() && result.text().contains(words), "{}", result.text());
}

const FORM: &str = r#"<meta charset=utf-8><title>Order</title><link rel=icon href=data:,><h1>New order</h1><p>Fill it in.
    <form method=post action=/done onsubmit="return confirm('Sure?')">
    <label>Name <input name=name value=old></label><label><input type=checkbox name=gift> Gift</label>
    <select name=size aria-label=Size><option>S<option>L</select><input name=note value=x aria-label=Note>
    <div style="height: 3000px"></div><button>Send</button></form>
    <script>console.warn("half \ud83d", 1, {a: 2}); throw new Error("oops")</script>"#;

#[tokio::test]
#[ignore = "needs chromium"]
async fn it_fills_in_and_submits_a_form() {
    let server = Server::start(|path| {
        Response::html(if path == "/" { FORM } else { "<input aria-label=Thanks>" })
    })
    .await;
    let bench = bench(browser(), |r| r.allow(LOCAL));
    let outline = r#"Title: Order
heading "New order"
"Fill it in."
form
  "Name"
  textbox "Name" [e1] value="old"
  checkbox "Gift" [e2]
  combobox "Size" [e3] value="S"
    option "S" [e4] selected
    option "L" [e5]
  textbox "Note" [e6] value="x"
  button "Send" [e7]"#;
    assert_eq!(
        open(&bench, &server.url("/")).await.text(),
        format!("URL: {}\n{outline}", server.url("/"))
    );
    assert_shows(
        &act(&bench, json!({"action": "console"})).await,
        "[warning] half \u{fffd} 1 {a: 2}\n[uncaught] Error: oops",
    );
    assert_eq!(act(&bench, json!({"action": "screenshot"})).await.content[1].kind(), "image");

    let fill = |element: &str, text: &str| {
        act(&bench, json!({"action": "type", "ref": element, "text": text}))
    };
    assert_shows(&fill("e1", "Zoë").await, r#"value="Zoë""#);
    assert_shows(&click(&bench, "e2").await, "[e2] checked");
    assert_shows(&fill("e3", "L").await, r#"[e3] value="L""#);
    assert_fails(&fill("e7", "a").await, Failed, "takes no text");
    assert_shows(&click(&bench, "e7").await, r#"A dialog said "Sure?", and was answered Cancel"#);
    let submit =
        json!({"action": "type", "ref": "e6", "text": "", "submit": true, "accept_dialog": true});
    assert_shows(&act(&bench, submit).await, r#"textbox "Thanks" [e8]"#);
    assert_fails(&click(&bench, "e1").await, Failed, "no such reference");

    let posted: Vec<_> =
        server.requests().into_iter().filter(|request| request.starts_with("POST /done")).collect();
    assert!(
        matches!(&posted[..], [only] if only.ends_with("\r\nname=Zo%C3%AB&gift=on&size=L&note=")),
        "{posted:?}"
    );
    bench.session().shutdown().await;
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn navigations_obey_the_domain_rules_and_every_request_the_address_rule() {
    let other = Server::start(|_| Response::html("<link rel=icon href=data:,>elsewhere")).await;
    let [unnamed, asking, denied] =
        ["localhost", "ask.test", "deny.test"].map(|host| other.url_as(host, "/"));
    let page = format!(
        "<a href={asking}>a</a> <a href={asking} target=_blank>b</a> <a href=file:///none>d</a>
         <a href=/tab target=_blank>e</a> <img src={unnamed}img><img src={denied}img><iframe src={asking}frame></iframe>
         <script type=speculationrules>{{\"prefetch\": [{{\"urls\": [\"{asking}\"]}}]}}</script>
         <script>fetch('{unnamed}fetch'); new WebSocket('{}')</script>",
        unnamed.replace("http", "ws")
    );
    let server = Server::start(move |path| match path {
        "/away" => Response::redirect(&denied),
        "/tab" => Response::html("in a new tab"),
        _ => Response::html(page.clone()),
    })
    .await;
    let bench = bench(browser(), |r| {
        r.allow(LOCAL).allow("WebFetch(domain:ask.test)").allow("WebFetch(domain:deny.test)")
    });
    bench.session().add_rule(Verdict::Ask, "WebFetch(domain:ask.test)").unwrap();
    bench.session().add_rule(Verdict::Deny, "WebFetch(domain:deny.test)").unwrap();

    assert_shows(&open(&bench, &server.url("/")).await, "localhost is a loopback address");
    assert_shows(&follow(&bench, "a").await, "Use navigate to ask for it");
    assert_shows(&follow(&bench, "b").await, &format!("URL: {}\n", server.url("/")));
    assert_fails(
        &open(&bench, &server.url("/away")).await,
        Failed,
        "Access to deny.test is denied",
    );
    assert_shows(&open(&bench, &server.url("/")).await, "Iframe");
    assert_shows(&follow(&bench, "d").await, &format!("URL: {}\n", server.url("/")));
    assert_shows(&follow(&bench, "e").await, r#""in a new tab""#);
    assert_fails(&open(&bench, &asking).await, NeedsApproval, "");
    assert_fails(&open(&bench, &unnamed).await, Denied, "loopback");
    assert_eq!(other.hits(), [""; 0]);
    bench.session().shutdown().await;
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn a_site_that_a_person_approved_can_be_opened_and_each_click_asks() {
    let server = Server::start(|_| Response::html("<a href=/next>on</a>")).await;
    let prompter = RecordingPrompter::always(Answer::allow());
    let asked = prompter.clone();
    let builder = ToolBench::builder().tool(browser()).runtime(|r| r.allow(LOCAL).ask(LOCAL));
    let bench = builder.session(|session| session.prompter(prompter)).build().unwrap();
    assert_shows(&open(&bench, &server.url("/")).await, "[e1]");
    assert_shows(&click(&bench, "e1").await, "/next");
    assert_shows(&act(&bench, json!({"action": "snapshot"})).await, "/next");
    assert_eq!(asked.requests().len(), 2);
    bench.session().shutdown().await;
}

fn script(folder: &Path, body: &str) -> std::path::PathBuf {
    let path = folder.join("browser");
    std::fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "needs chromium"]
async fn the_browser_and_its_profile_end_with_the_session() {
    let server = Server::start(|_| Response::html("hi")).await;
    let folder = tempfile::tempdir().unwrap();
    let program =
        script(folder.path(), r#"echo "/proc/$$ $HOME" >"$0.started"; exec chromium "$@""#);
    for shut_down in [true, false] {
        let bench = bench(browser().program(&program), |r| r.allow(LOCAL));
        assert_shows(&open(&bench, &server.url("/")).await, "hi");
        let started = std::fs::read_to_string(folder.path().join("browser.started")).unwrap();
        let left = || started.split_whitespace().filter(|path| Path::new(path).exists()).count();
        assert_eq!(left(), 2);
        if shut_down {
            bench.session().shutdown().await;
            assert_eq!(left(), 0);
        }
        drop(bench);
        let gone = async {
            while left() > 0 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), gone).await.unwrap();
    }
}

#[tokio::test]
async fn mistakes_are_explained_without_a_browser() {
    let server = Server::start(|_| Response::html("hi")).await;
    let folder = tempfile::tempdir().unwrap();
    let bench =
        bench(browser().program(script(folder.path(), "echo no display >&2")), |r| r.allow(LOCAL));
    assert_fails(&open(&bench, "file:///none").await, Invalid, "file: URLs are refused");
    assert_fails(&act(&bench, json!({"action": "navigate"})).await, Invalid, "`url`");
    assert_fails(&click(&bench, "e1").await, Invalid, "No page is open");
    assert_fails(&open(&bench, &server.url("/")).await, Failed, "did not start");
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn a_page_that_hangs_costs_one_action() {
    let stop = toolyard_core::Cancellation::new();
    let signal = stop.clone();
    let server = Server::start(move |path| match path {
        "/hang" => Response::html("<script>r = new XMLHttpRequest; r.open('GET', '/now', false); r.send(); for (;;);</script>"),
        "/now" => {
            signal.cancel();
            Response::text("")
        }
        _ => Response::html("fine"),
    })
    .await;
    let bench = bench(browser(), |r| r.allow(LOCAL));
    let call =
        bench.tool_call("WebBrowser", json!({"action": "navigate", "url": server.url("/hang")}));
    assert!(bench.session().turn([call]).cancellation(stop).await.results()[0].is_error());
    assert_fails(&act(&bench, json!({"action": "snapshot"})).await, Invalid, "No page is open");
    assert_shows(&open(&bench, &server.url("/")).await, "fine");
    bench.session().shutdown().await;
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn scripted_controls_and_dates_work_and_a_covered_button_is_not_clicked() {
    let page = "<div onclick='cover.hidden = false'>Open</div><input type=date aria-label=Day><button>Go</button>\
        <div id=cover hidden style='position: fixed; inset: 0'>Covered</div>";
    let server = Server::start(move |_| Response::html(page)).await;
    let bench = bench(browser(), |r| r.allow(LOCAL));
    assert_shows(
        &open(&bench, &server.url("/")).await,
        "generic [e1]\n  \"Open\"\nDate \"Day\" [e2]\nbutton",
    );
    let fill = |text: &str| act(&bench, json!({"action": "type", "ref": "e2", "text": text}));
    assert_fails(&fill("tomorrow").await, Failed, "2030-12-31");
    assert_shows(&fill("2031-01-02").await, r#"value="2031-01-02""#);
    assert_shows(&click(&bench, "e1").await, "Covered");
    assert_fails(&click(&bench, "e3").await, Failed, "something covers it");
    bench.session().shutdown().await;
}

#[tokio::test]
async fn the_domain_checker_is_asked_before_a_browser_starts() {
    let server = Server::start(|_| Response::text("hi")).await;
    let folder = tempfile::tempdir().unwrap();
    let missing_list = Blocklist::new(folder.path().join("list"));
    let browser = browser().program(folder.path().join("no-browser"));
    let browser = browser.domains(Domains::new().checker(missing_list));
    let bench = bench(browser, |r| r.allow(LOCAL));
    assert_fails(&open(&bench, &server.url("/")).await, Denied, "cannot read");
    assert_eq!(server.hits(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn it_goes_through_an_outer_proxy_but_not_to_reach_this_machine() {
    let outer = Server::start(|_| Response::html("<h1>From afar</h1>")).await;
    let near = Server::start(|_| Response::html("<h1>Close by</h1>")).await;
    let network = network().proxy(&outer.url("")).unwrap();
    let rules =
        |r: toolyard_dispatch::RuntimeBuilder| r.allow(LOCAL).allow("WebFetch(domain:far.invalid)");
    let bench = bench(browser().network(network), rules);
    assert_shows(&open(&bench, "http://far.invalid/page").await, "From afar");
    assert_shows(&open(&bench, &near.url("/")).await, "Close by");
    let hits = outer.hits();
    assert_eq!(hits[0], "http://far.invalid/page");
    assert!(hits.iter().all(|url| url.contains("far.invalid")), "{hits:?}");
}

#[tokio::test]
#[ignore = "needs chromium"]
async fn a_formula_is_one_line_of_tex() {
    let page = "<p>Area <math><mfrac><msup><mi>x</mi><mn>2</mn></msup><mn>3</mn></mfrac></math> in \
        m<sup>2</sup><p hidden><math><mi>y</mi></math>";
    let server = Server::start(move |_| Response::html(page)).await;
    let bench = bench(browser(), |r| r.allow(LOCAL));
    let outline = open(&bench, &server.url("/")).await.text();
    let expected = r#""Area"
math "$\\frac{x^{2}}{3}$"
"in m"
superscript
  "2""#;
    assert!(outline.ends_with(expected), "{outline}");
}
