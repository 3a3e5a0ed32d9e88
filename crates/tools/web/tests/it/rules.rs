use std::sync::Mutex;

use toolyard_core::FailureKind::{Denied, Failed, Invalid, NeedsApproval};
use toolyard_core::{Mode, Verdict};
use toolyard_web::{Domains, Network};

use crate::server::{Response, Server};
use crate::{LOCAL, assert_fails, bench, fetch, local, web_fetch};

#[tokio::test]
async fn loopback_needs_a_rule_that_names_the_host_in_every_mode() {
    let server = Server::start(|_| Response::text("hi")).await;
    for mode in [Mode::Default, Mode::BypassPermissions] {
        let bench =
            bench(web_fetch(), |r| r.mode(mode).allow("WebFetch").allow("WebFetch(domain:*.test)"));
        for host in
            ["127.0.0.1", "127.1", "0x7f000001", "[::ffff:127.0.0.1]", "localhost.", "a.test"]
        {
            assert_fails(
                &fetch(&bench, &server.url_as(host, "/")).await,
                Denied,
                "is a loopback address",
            );
        }
    }
    assert_eq!(server.hits(), [""; 0]);
    assert_eq!(fetch(&local(web_fetch()), &server.url_as("127.1", "/")).await.text(), "hi");
}

#[tokio::test]
async fn the_connection_goes_to_the_address_that_was_checked() {
    let server = Server::start(|_| Response::text("hi")).await;
    let only_once = Mutex::new(vec![[127, 0, 0, 1].into()]);
    let network =
        Network::new().direct().resolver(move |_| std::mem::take(&mut only_once.lock().unwrap()));
    let bench = bench(web_fetch().network(network), |r| r.allow("WebFetch(domain:a.test)"));
    assert_eq!(fetch(&bench, &server.url_as("a.test", "/")).await.text(), "hi");
    assert_fails(
        &fetch(&bench, &server.url_as("a.test", "/again")).await,
        Failed,
        "could not be resolved",
    );
}

#[tokio::test]
async fn a_cached_page_is_still_under_the_address_rule() {
    let server = Server::start(|_| Response::text("hi")).await;
    let (bench, rule) = (bench(web_fetch(), |r| r.allow("WebFetch")), "WebFetch(domain:a.test)");
    bench.session().add_rule(Verdict::Allow, rule).unwrap();
    assert_eq!(fetch(&bench, &server.url_as("a.test", "/")).await.text(), "hi");
    assert!(bench.session().remove_rule(Verdict::Allow, rule));
    assert_fails(&fetch(&bench, &server.url_as("a.test", "/")).await, Denied, "loopback");
}

#[tokio::test]
async fn credentials_other_schemes_and_long_urls_are_refused() {
    let server = Server::start(|_| Response::text("hi")).await;
    let bench = local(web_fetch());
    let longest = format!("{:q<2000}", server.url("/?"));
    assert_fails(&fetch(&bench, &server.url_as("a:b@127.0.0.1", "/")).await, Invalid, "password");
    assert_fails(&fetch(&bench, "file:///none").await, Invalid, "Use Read");
    assert_fails(&fetch(&bench, &format!("{longest}q")).await, Invalid, "2,000");
    assert_eq!(server.hits(), [""; 0]);
    assert_eq!(fetch(&bench, &longest).await.text(), "hi");
}

/// The names resolve to nothing, so a call that is permitted fails at the look-up.
#[tokio::test]
async fn the_list_needs_no_prompt_can_be_replaced_and_yields_to_rules() {
    let built_in =
        bench(web_fetch(), |r| r.deny("WebFetch(domain:docs.rs)").ask("WebFetch(domain:tokio.rs)"));
    assert_fails(
        &fetch(&built_in, "https://doc.rust-lang.org/std/").await,
        Failed,
        "could not be resolved",
    );
    assert_fails(&fetch(&built_in, "https://docs.rs/").await, Denied, "denied");
    assert_fails(&fetch(&built_in, "https://tokio.rs/").await, NeedsApproval, "");
    assert_fails(
        &fetch(&built_in, "https://a.invalid/").await,
        NeedsApproval,
        "WebFetch(domain:a.invalid)",
    );

    let domains = Domains::new().preapprove_none().preapprove(["a.invalid/org"]).unwrap();
    let replaced = bench(web_fetch().domains(domains), |r| r);
    assert_fails(
        &fetch(&replaced, "https://a.invalid/org/x").await,
        Failed,
        "could not be resolved",
    );
    for url in
        ["https://doc.rust-lang.org/", "https://a.invalid/org-other", "https://a.invalid/org/../x"]
    {
        assert_fails(&fetch(&replaced, url).await, NeedsApproval, "");
    }
}

/// Redirects to whatever follows `/to/`.
async fn redirector() -> Server {
    Server::start(|path| {
        path.strip_prefix("/to/").map_or_else(|| Response::text("arrived"), Response::redirect)
    })
    .await
}

#[tokio::test]
async fn a_redirect_to_another_scheme_port_or_host_is_reported() {
    let (server, other) = (redirector().await, redirector().await);
    let bench = bench(web_fetch(), |r| r.allow(LOCAL).allow("WebFetch(domain:a.test)"));
    for location in
        [other.url("/"), server.url("/").replace("http", "https"), server.url_as("a.test", "/")]
    {
        let result = fetch(&bench, &server.url(&format!("/to/{location}"))).await;
        assert!(
            result.data["redirect"] == location && result.text().contains(&location),
            "{}",
            result.text()
        );
    }
    for location in [server.url_as("a:b@127.0.0.1", "/"), "file:///none".into()] {
        assert_fails(
            &fetch(&bench, &server.url(&format!("/to/{location}"))).await,
            Failed,
            "refused",
        );
    }
    assert_eq!((server.hits().len(), other.hits().len()), (5, 0));
}

#[tokio::test]
async fn a_redirect_to_www_is_followed_under_that_hosts_own_rules() {
    let server = redirector().await;
    let url = server.url_as("a.test", &format!("/to/{}", server.url_as("www.a.test", "/")));
    let bench = bench(web_fetch(), |r| r.allow("WebFetch(domain:a.test)"));
    assert_fails(&fetch(&bench, &url).await, Denied, "www.a.test is a loopback address");
    bench.session().add_rule(Verdict::Allow, "WebFetch(domain:www.a.test)").unwrap();
    assert_eq!(fetch(&bench, &url).await.text(), "arrived");
    bench.session().add_rule(Verdict::Ask, "WebFetch(domain:www.a.test)").unwrap();
    for mode in [Mode::Default, Mode::AcceptEdits, Mode::Plan, Mode::BypassPermissions] {
        bench.session().set_mode(mode).unwrap();
        assert_eq!(fetch(&bench, &url).await.data["redirect"], server.url_as("www.a.test", "/"));
    }
    bench.session().add_rule(Verdict::Deny, "WebFetch(domain:www.a.test)").unwrap();
    assert_fails(&fetch(&bench, &url).await, Denied, "access is denied");
}

/// The twin is on loopback too, so a redirect that is followed ends at the address rule.
#[tokio::test]
async fn an_allowed_host_covers_its_twin_even_where_nobody_is_asked() {
    let server = redirector().await;
    let url = server.url_as("a.test", &format!("/to/{}", server.url_as("www.a.test", "/")));
    let bench = bench(web_fetch(), |r| r.mode(Mode::DontAsk).allow("WebFetch(domain:a.test)"));
    assert_fails(&fetch(&bench, &url).await, Denied, "www.a.test is a loopback address");
    bench.session().add_rule(Verdict::Ask, "WebFetch(domain:www.a.test)").unwrap();
    assert_fails(&fetch(&bench, &url).await, Denied, "where access is denied");
}

#[tokio::test]
async fn ten_redirects_are_followed_and_no_more() {
    let server = Server::start(|path| match path[1..].parse::<u8>().unwrap() {
        0 => Response::text("arrived"),
        left => Response::redirect(&(left - 1).to_string()),
    })
    .await;
    let bench = local(web_fetch());
    assert_fails(&fetch(&bench, &server.url("/11")).await, Failed, "more than 10");
    assert_eq!(fetch(&bench, &server.url("/10")).await.text(), "arrived");
}
