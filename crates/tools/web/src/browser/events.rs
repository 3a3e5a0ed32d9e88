//! Follows what the browser reports, and answers what it waits for.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;
use toolyard_core::support::clip_to_line;

use super::devtools::DevTools;
use super::gate::Gate;

const MAX_CONSOLE_LINES: usize = 100;
const MAX_NOTES: usize = 10;
const MAX_LINE_CHARS: usize = 500;

/// The tab that the model sees.
#[derive(Default)]
pub(super) struct Tab {
    /// Also the id of its main frame.
    pub(super) target: String,
    pub(super) session: String,
    pub(super) url: String,
    /// Goes up with each new document.
    pub(super) document: u64,
    pub(super) loading: bool,
    pub(super) accept_dialogs: bool,
    /// The page has asked for a window that is not there yet.
    pub(super) expects_popup: bool,
    pub(super) popup: Option<String>,
    pub(super) console: VecDeque<String>,
    pub(super) dropped_lines: usize,
    /// What happened without the model asking.
    pub(super) notes: Vec<String>,
}

impl Tab {
    pub(super) fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn log(&mut self, level: &str, message: &str) {
        if self.console.len() == MAX_CONSOLE_LINES {
            self.console.pop_front();
            self.dropped_lines += 1;
        }
        self.console.push_back(format!("[{level}] {}", clip_to_line(message, MAX_LINE_CHARS)));
    }

    fn update(&mut self, method: &str, params: &Value, devtools: &DevTools) {
        let is_main = params["frameId"] == *self.target;
        match method {
            "Page.frameRequestedNavigation" if is_main && params["disposition"] == "currentTab" => {
                self.loading = true
            }
            "Page.frameStartedLoading" if is_main => self.loading = true,
            "Page.frameStoppedLoading" if is_main => self.loading = false,
            "Page.navigatedWithinDocument" if is_main => self.url = text(&params["url"]).to_owned(),
            "Page.frameNavigated" if params["frame"]["id"] == *self.target => {
                self.url =
                    [text(&params["frame"]["url"]), text(&params["frame"]["urlFragment"])].concat();
                self.document += 1;
            }
            "Page.windowOpen" => self.expects_popup = true,
            "Page.javascriptDialogOpening" => {
                let accept = self.accept_dialogs
                    || matches!(text(&params["type"]), "alert" | "beforeunload");
                devtools.tell(
                    &self.session,
                    "Page.handleJavaScriptDialog",
                    json!({"accept": accept}),
                );
                let message = clip_to_line(text(&params["message"]), MAX_LINE_CHARS);
                self.note(format!(
                    "A dialog said {message:?}, and was answered {}.",
                    if accept { "OK" } else { "Cancel" }
                ));
            }
            "Runtime.consoleAPICalled" => {
                let values: Vec<_> =
                    params["args"].as_array().into_iter().flatten().map(describe).collect();
                self.log(text(&params["type"]), &values.join(" "));
            }
            "Runtime.exceptionThrown" => {
                self.log("uncaught", &describe(&params["exceptionDetails"]["exception"]))
            }
            "Log.entryAdded" => {
                let entry = &params["entry"];
                self.log(
                    text(&entry["level"]),
                    &format!("{} {}", text(&entry["text"]), text(&entry["url"])),
                );
            }
            "Inspector.targetCrashed" | "Inspector.detached" => devtools.hang_up(),
            _ => {}
        }
    }
}

pub(super) fn handle(
    event: &Value,
    devtools: &DevTools,
    tab: &watch::Sender<Tab>,
    gate: &Arc<Gate>,
) {
    let method = text(&event["method"]);
    let params = &event["params"];
    match method {
        "Fetch.requestPaused" => {
            drop(tokio::spawn(judge(params.clone(), devtools.clone(), tab.clone(), gate.clone())))
        }
        "Target.targetCreated"
            if params["targetInfo"]["type"] == "page"
                && params["targetInfo"]["openerId"].is_string() =>
        {
            tab.send_modify(|tab| {
                if let Some(unseen) =
                    tab.popup.replace(text(&params["targetInfo"]["targetId"]).to_owned())
                {
                    devtools.tell("", "Target.closeTarget", json!({"targetId": unseen}));
                }
                tab.expects_popup = false;
            });
        }
        "Target.targetDestroyed" => {
            tab.send_modify(|tab| drop(tab.popup.take_if(|popup| params["targetId"] == **popup)))
        }
        _ => tab.send_modify(|tab| {
            if event["sessionId"] == *tab.session {
                tab.update(method, params, devtools);
            }
        }),
    }
}

async fn judge(request: Value, devtools: DevTools, tab: watch::Sender<Tab>, gate: Arc<Gate>) {
    let id = &request["requestId"];
    let url = text(&request["request"]["url"]);
    match gate.navigation(url).await {
        Ok(()) => devtools.tell("", "Fetch.continueRequest", json!({"requestId": id})),
        Err(reason) => {
            tab.send_modify(|tab| {
                tab.note(format!("Blocked a navigation to {}. {reason}", clip_to_line(url, 2000)))
            });
            // Aborting leaves the page as it is, where any other error would replace it.
            devtools.tell(
                "",
                "Fetch.failRequest",
                json!({"requestId": id, "errorReason": "Aborted"}),
            );
        }
    }
}

/// A JavaScript value as a console shows it.
fn describe(object: &Value) -> String {
    let fields =
        object["preview"]["properties"].as_array().filter(|_| object["subtype"] != "error");
    match (&object["value"], fields) {
        (Value::String(value), _) => value.clone(),
        (_, Some(fields)) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|f| format!("{}: {}", text(&f["name"]), text(&f["value"])))
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        (value, _) => {
            object["description"].as_str().map_or_else(|| value.to_string(), str::to_owned)
        }
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
