//! Getting a file's diagnostics. A server may publish them, give them when asked, or do both.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};
use toolyard_core::ToolError;

use crate::connection::News;
use crate::items;
use crate::server::{CATCH_UP_LIMIT, QUIET, Server};
use crate::source::uri_of;

const PULL: &str = "textDocument/diagnostic";
const LIMIT: Duration = Duration::from_secs(30);
/// Without versions, a late round about the old text looks like the first about the new.
const QUIET_WITHOUT_VERSIONS: Duration = Duration::from_millis(1500);

/// The diagnostics of an open file. Silence is never taken to mean that there are none.
pub(crate) async fn of(server: &Server, path: &Path) -> Result<Vec<Value>, ToolError> {
    let deadline = Instant::now() + LIMIT;
    let news = server.connection.news();
    let published = |news: &News| news.diagnostics.get(path).and_then(|of| of.items.clone());
    let mut question = json!({"textDocument": {"uri": uri_of(path)}});

    let mut pulled = None;
    if let Some(options) = &server.pulled_diagnostics {
        if let Some(identifier) = options["identifier"].as_str() {
            question["identifier"] = identifier.into();
        }
        let _ = timeout_at(deadline, server.until_quiet(QUIET)).await;
        pulled = server.ask_if_offered(PULL, question).await?;
    } else if published(&news.borrow()).is_none() {
        // Some servers that must be asked do not say so when they start.
        tokio::select! {
            answer = timeout_at(deadline, server.connection.request(PULL, question)) => {
                pulled = answer.ok().and_then(Result::ok);
            }
            () = server.until(|news| published(news).is_some()) => {}
        }
    }
    let pulled = pulled.filter(|report| report["items"].is_array());

    // rust-analyzer gives its own findings when asked, and publishes those of the compiler.
    if pulled.is_some() {
        let _ = timeout(CATCH_UP_LIMIT, server.until(|news| news.busy.is_empty())).await;
    }
    if pulled.is_none() || published(&news.borrow()).is_some() {
        let settled = async {
            server.until(|news| published(news).is_some()).await;
            let gives_versions = news.borrow().gives_versions;
            server.until_quiet(if gives_versions { QUIET } else { QUIET_WITHOUT_VERSIONS }).await;
        };
        let _ = timeout_at(deadline, settled).await;
    }
    let news = news.borrow();
    if let Some(why) = &news.gone {
        return Err(server.stopped(why));
    }
    let published = published(&news);
    if pulled.is_none() && published.is_none() {
        let advice = "has not checked this file. Run the compiler or checker instead.";
        return Err(server.failure(advice));
    }
    let pulled = pulled.unwrap_or_default();
    Ok([items(&pulled["items"]), items(&published.unwrap_or_default())].concat())
}
