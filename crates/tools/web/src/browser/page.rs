//! A running browser, and what can be done in its one tab.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;
use toolyard_core::support::{clip_to_line, spawn_blocking};
use toolyard_core::{Context, Policy, ToolError};
use toolyard_net::{Destination, Proxy};
use url::Url;

use super::WebBrowser;
use super::devtools::DevTools;
use super::events::{self, Tab, text};
use super::gate::Gate;
use super::launch::Process;
use super::snapshot::{self, References};
use crate::target::Target;

const LOAD_PATIENCE: Duration = Duration::from_secs(20);
const POPUP_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Page {
    process: Process,
    devtools: DevTools,
    proxy: Proxy,
    gate: Arc<Gate>,
    tab: watch::Sender<Tab>,
    references: References,
}

impl Page {
    pub(super) async fn open(tool: &WebBrowser, cx: &Context) -> Result<Self, ToolError> {
        let program =
            tool.program.as_deref().ok_or("There is no Chromium on PATH. Tell the user.")?;
        let unstarted =
            |reason: String| format!("The browser did not start. Tell the user. {reason}");
        let gate = Arc::new(Gate::new(tool.domains.clone(), tool.network.clone(), cx.policy()));
        let keeper = gate.clone();
        let proxy = cx.blocking(move |_| {
            Ok(Proxy::start(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, move |destination| {
                keeper.connection(destination)
            })?)
        });
        let proxy = proxy.await?;
        // It runs unconfined, so settings must not point it at libraries in the project.
        let env = cx.session().env_policy.current();
        let (process, input, output) =
            Process::start(program, env).await.map_err(|e| unstarted(e.to_string()))?;
        let tab = watch::Sender::new(Tab::default());
        let watched = tab.clone();
        let judge = gate.clone();
        let devtools = DevTools::connect(input, output, move |devtools, event| {
            events::handle(event, devtools, &watched, &judge)
        });
        let page = Self { process, devtools, proxy, gate, tab, references: References::default() };
        match page.set_up().await {
            Ok(()) => Ok(page),
            Err(error) => Err(ToolError::failed(unstarted(page.process.stop().await))
                .with_source(error.into_failure())),
        }
    }

    async fn set_up(&self) -> Result<(), ToolError> {
        let browser = |method, params| self.devtools.call("", method, params);
        // At the browser's level, this covers every tab, pop-up and frame, and each redirect.
        browser("Fetch.enable", json!({"patterns": [{"resourceType": "Document"}]})).await?;
        browser("Target.setDiscoverTargets", json!({"discover": true})).await?;
        // By default, loopback and link-local addresses would go around the proxy.
        let proxy = json!({"proxyServer": format!("http://{}", self.proxy.address()), "proxyBypassList": "<-loopback>"});
        let context =
            browser("Target.createBrowserContext", proxy).await?["browserContextId"].take();
        browser(
            "Browser.setDownloadBehavior",
            json!({"behavior": "deny", "browserContextId": context}),
        )
        .await?;
        let created = browser(
            "Target.createTarget",
            json!({"url": "about:blank", "browserContextId": context}),
        )
        .await?;
        self.attach(text(&created["targetId"])).await
    }

    async fn attach(&self, target: &str) -> Result<(), ToolError> {
        let attached = self
            .devtools
            .call("", "Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            .await?;
        self.tab.send_modify(|tab| {
            (tab.target, tab.session) =
                (target.to_owned(), text(&attached["sessionId"]).to_owned());
            tab.document += 1;
            tab.loading = false;
        });
        for method in ["Inspector.enable", "Page.enable", "Runtime.enable", "Log.enable"] {
            self.call(method, json!({})).await?;
        }
        Ok(())
    }

    pub(super) async fn close(self) {
        self.process.stop().await;
    }

    pub(super) fn is_alive(&self) -> bool {
        self.devtools.is_connected()
    }

    pub(super) fn location(&self) -> Option<Target> {
        Target::new(Url::parse(&self.tab.borrow().url).ok()?).ok()
    }

    pub(super) fn begin(&self, policy: Arc<dyn Policy>, accept_dialogs: bool) {
        self.gate.set_policy(policy);
        self.tab.send_modify(|tab| tab.accept_dialogs = accept_dialogs);
    }

    pub(super) async fn navigate(&self, target: &Target) -> Result<(), ToolError> {
        self.gate.approve(target);
        // Asking first gives the reason as an error, where the proxy could only serve it as a page.
        let gate = self.gate.clone();
        let host = target.host().trim_matches(['[', ']']).to_owned();
        let port = target.url().port_or_known_default().unwrap_or_default();
        let destination = Destination { host, port, is_tunnel: target.url().scheme() == "https" };
        spawn_blocking(move || gate.connection(&destination)).await??;
        let outcome = self.call("Page.navigate", json!({"url": target.url().as_str()})).await?;
        if let Some(error) = outcome["errorText"].as_str().filter(|error| !error.is_empty()) {
            let notes = Some(self.take_notes().join("\n")).filter(|notes| !notes.is_empty());
            let advice = notes
                .as_deref()
                .unwrap_or("Check the URL. Downloads are refused, so use WebFetch for a file.");
            return Err(format!("Could not open {}: {error}. {advice}", target.url()).into());
        }
        self.settle().await
    }

    pub(super) async fn click(&self, reference: &str, approved: &Target) -> Result<(), ToolError> {
        let point = self.run_on(reference, approved, include_str!("aim.js"), "").await?;
        if point["x"].is_number() {
            for (kind, button) in
                [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")]
            {
                let event = json!({"type": kind, "x": point["x"], "y": point["y"], "button": button, "clickCount": 1});
                self.call("Input.dispatchMouseEvent", event).await?;
            }
        }
        self.settle().await
    }

    pub(super) async fn fill(
        &self,
        reference: &str,
        text: &str,
        submit: bool,
        approved: &Target,
    ) -> Result<(), ToolError> {
        if self.run_on(reference, approved, include_str!("focus.js"), text).await?["keys"] == true {
            self.call("Input.insertText", json!({"text": text})).await?;
        }
        for (kind, text) in [("keyDown", "\r"), ("keyUp", "")].into_iter().filter(|_| submit) {
            let key = json!({"type": kind, "key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13, "text": text});
            self.call("Input.dispatchKeyEvent", key).await?;
        }
        self.settle().await
    }

    pub(super) async fn snapshot(&mut self) -> Result<String, ToolError> {
        let (document, url) = {
            let tab = self.tab.borrow();
            (tab.document, clip_to_line(&tab.url, 2000))
        };
        let tree = self.call("Accessibility.getFullAXTree", json!({})).await?;
        let dom = self.call("DOMSnapshot.captureSnapshot", json!({"computedStyles": []})).await?;
        let nodes = tree["nodes"].as_array().map(Vec::as_slice).unwrap_or_default();
        Ok(format!(
            "URL: {url}\n{}",
            snapshot::outline(nodes, &dom, document, &mut self.references)
        ))
    }

    pub(super) async fn screenshot(&self) -> Result<Vec<u8>, ToolError> {
        let shot = self.call("Page.captureScreenshot", json!({"format": "png"})).await?;
        Ok(BASE64_STANDARD.decode(text(&shot["data"]))?)
    }

    pub(super) fn take_console(&self) -> String {
        let mut lines = Vec::new();
        self.tab.send_modify(|tab| {
            let dropped = std::mem::take(&mut tab.dropped_lines);
            lines.extend(
                (dropped > 0).then(|| format!("[{dropped} earlier messages are left out.]")),
            );
            lines.extend(tab.console.drain(..));
        });
        if lines.is_empty() { "No new console messages.".to_owned() } else { lines.join("\n") }
    }

    pub(super) fn take_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        self.tab.send_modify(|tab| {
            self.proxy
                .take_refusals()
                .into_iter()
                .for_each(|reason| tab.note(format!("A request failed. {reason}")));
            notes.extend(tab.notes.drain(..).map(|note| format!("[{note}]")));
        });
        notes
    }

    /// Runs a function with the element as `this`, if the page is still on the host that was approved.
    async fn run_on(
        &self,
        reference: &str,
        approved: &Target,
        function: &str,
        argument: &str,
    ) -> Result<Value, ToolError> {
        let unusable = |why: &str| {
            ToolError::failed(format!("Cannot use {reference}: {why}. Take a new snapshot."))
        };
        let node = self.references.node(reference, self.tab.borrow().document);
        let node =
            node.filter(|_| self.location().is_some_and(|now| now.host() == approved.host()));
        let node = node.ok_or_else(|| unusable("this page has no such reference"))?;
        let element = self.call("DOM.resolveNode", json!({"backendNodeId": node})).await?;
        let call = json!({
            "objectId": element["object"]["objectId"],
            "functionDeclaration": function,
            "arguments": [{"value": argument}],
            "returnByValue": true,
        });
        let result = self.call("Runtime.callFunctionOn", call).await?["result"]["value"].take();
        match result["error"].as_str() {
            Some(why) => Err(unusable(&clip_to_line(why, 200))),
            None if result.is_object() => Ok(result),
            None => Err(unusable("it is not an ordinary element")),
        }
    }

    /// Lets the page react, moves to a window that it has opened, and waits for what is loading.
    async fn settle(&self) -> Result<(), ToolError> {
        self.pause().await;
        if !self.wait(POPUP_PATIENCE, |tab| !tab.expects_popup).await {
            self.tab.send_modify(|tab| tab.expects_popup = false);
        }
        let mut popup = None;
        self.tab.send_modify(|tab| popup = tab.popup.take());
        if let Some(popup) = popup {
            self.move_to(&popup).await?;
        }
        if !self.wait(LOAD_PATIENCE, |tab| !tab.loading).await {
            self.call("Page.stopLoading", json!({})).await?;
            self.tab.send_modify(|tab| {
                tab.note("The page was still loading after 20 s, and was stopped.".into())
            });
        }
        Ok(())
    }

    /// Makes a new window the one tab, unless it was blocked and so stayed blank.
    async fn move_to(&self, popup: &str) -> Result<(), ToolError> {
        let (opener, session) = {
            let tab = self.tab.borrow();
            (tab.target.clone(), tab.session.clone())
        };
        let arrived = async {
            self.attach(popup).await?;
            self.pause().await;
            self.refresh_url().await
        };
        let unwanted = if arrived.await.is_ok() && self.location().is_some() {
            self.tab.send_modify(|tab| {
                tab.note("The page opened a new tab, which is now the only one.".into())
            });
            &opener
        } else {
            self.tab.send_modify(|tab| {
                tab.target = opener.clone();
                tab.session = session;
                tab.loading = false;
            });
            self.refresh_url().await?;
            popup
        };
        self.devtools.tell("", "Target.closeTarget", json!({"targetId": unwanted}));
        Ok(())
    }

    /// For a tab whose events were not followed.
    async fn refresh_url(&self) -> Result<(), ToolError> {
        let frames = self.call("Page.getFrameTree", json!({})).await?;
        self.tab.send_modify(|tab| tab.url = text(&frames["frameTree"]["frame"]["url"]).to_owned());
        Ok(())
    }

    /// Runs through the page's own task queue, so that whatever an action has started is reported first. A navigation
    /// makes it fail, which is as good.
    async fn pause(&self) {
        let timer = json!({"expression": "new Promise(done => setTimeout(done, 150))", "awaitPromise": true});
        let _ = timeout(LOAD_PATIENCE, self.call("Runtime.evaluate", timer)).await;
    }

    async fn wait(&self, patience: Duration, done: impl FnMut(&Tab) -> bool) -> bool {
        timeout(patience, self.tab.subscribe().wait_for(done)).await.is_ok()
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, ToolError> {
        let session = self.tab.borrow().session.clone();
        self.devtools.call(&session, method, params).await
    }
}
