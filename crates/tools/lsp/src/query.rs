//! Putting a question to a server, and listing what it answers.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use toolyard_core::support::clip;
use toolyard_core::{Context, ToolError};

use crate::documents::Document;
use crate::input::{LspInput, Operation};
use crate::quotes::Quotes;
use crate::report::{self, Finding, LspOutput};
use crate::server::Server;
use crate::source::{self, path_of, uri_of};
use crate::{diagnostics, items};

/// In the order of the protocol's numbers, which start at 1.
pub(crate) const KINDS: &str = "file,module,namespace,package,class,method,property,field,constructor,enum,\
    interface,function,variable,constant,string,number,boolean,array,object,key,null,enum member,\
    struct,event,operator,type parameter";
const SEVERITIES: &str = "error,warning,information,hint";
const MAX_HOVER_CHARS: usize = 10_000;
/// Of the symbols at one place, such as overloads.
const MAX_CALL_ROOTS: usize = 8;

pub(crate) async fn answer(
    server: &Server,
    input: &LspInput,
    subject: Document,
    cx: &Context,
) -> Result<LspOutput, ToolError> {
    let path = subject.path.clone();
    let text = subject.text.clone();
    let uri = Value::from(uri_of(&subject.path));
    let mut params = json!({"textDocument": {"uri": uri}});
    if let Some(place) = input.place()? {
        params["position"] = server.unit.position(&subject.text, place)?;
    }
    let documents = server.open(subject, cx).await?;

    let findings = match input.operation {
        Operation::GoToDefinition => places(&server.ask("textDocument/definition", params).await?),
        Operation::GoToImplementation => {
            places(&server.ask("textDocument/implementation", params).await?)
        }
        Operation::FindReferences => {
            params["context"] = json!({"includeDeclaration": true});
            places(&server.ask("textDocument/references", params).await?)
        }
        Operation::Hover => {
            let mut output = hover(server, params, text, cx).await?;
            note_doubts(server, &mut output);
            return Ok(output);
        }
        Operation::DocumentSymbol => {
            symbols(&server.ask("textDocument/documentSymbol", params).await?, &uri, "")
        }
        Operation::WorkspaceSymbol => {
            symbols(&server.ask("workspace/symbol", json!({"query": input.query})).await?, &uri, "")
        }
        Operation::PrepareCallHierarchy => {
            symbols(&server.ask("textDocument/prepareCallHierarchy", params).await?, &uri, "")
        }
        Operation::IncomingCalls | Operation::OutgoingCalls => {
            calls(server, params, input.operation).await?
        }
        Operation::Diagnostics => {
            let all = diagnostics::of(server, &path).await?;
            let config = server.config.clone();
            let hold = server.hold.clone();
            let list = move |cx: &Context| {
                let mut quotes = Quotes::new(&config, &hold, cx);
                quotes.allow(&text);
                Ok(problems(all, &uri, &mut quotes, cx))
            };
            cx.blocking(list).await?
        }
    };

    let unit = server.unit;
    let operation = input.operation;
    let mut output = cx.blocking(move |cx| Ok(report::list(findings, operation, unit, cx))).await?;
    note_doubts(server, &mut output);
    if documents.tree.is_partial {
        output.add_note("The project is too large to watch whole, so this may miss recent edits.");
    }
    Ok(output)
}

fn note_doubts(server: &Server, output: &mut LspOutput) {
    if server.is_busy() {
        output.add_note("The server is still indexing, so this may be incomplete.");
    } else if server.connection.news().borrow().is_impaired {
        output.add_note(
            "The server could not load or build all of the project, so this may be incomplete.",
        );
    }
}

fn finding(uri: &Value, range: &Value, label: Option<String>) -> Option<Finding> {
    let number = |key: &str| range["start"][key].as_u64().and_then(|n| n.try_into().ok());
    let row = number("line").unwrap_or(0);
    let offset = number("character").unwrap_or(0);
    Some(Finding { path: path_of(uri)?, row, offset, label })
}

fn places(result: &Value) -> Vec<Finding> {
    let place = |item: &Value| match item.get("targetUri") {
        Some(uri) => finding(uri, &item["targetSelectionRange"], None),
        None => finding(&item["uri"], &item["range"], None),
    };
    let mut found: Vec<_> = items(result).iter().filter_map(place).collect();
    found.sort();
    found.dedup();
    found
}

fn numbered(names: &'static str, number: &Value) -> Option<&'static str> {
    names.split(',').nth(usize::try_from(number.as_u64()?).ok()?.checked_sub(1)?)
}

fn label(symbol: &Value, container: &str) -> String {
    let kind = numbered(KINDS, &symbol["kind"]).unwrap_or("symbol");
    let name = symbol["name"].as_str().unwrap_or_default();
    match symbol["containerName"].as_str().unwrap_or(container) {
        "" => format!("{kind} {name}"),
        container => format!("{kind} {name} (in {container})"),
    }
}

/// Nested and flat symbols, and the items of a call hierarchy.
fn symbols(result: &Value, file: &Value, container: &str) -> Vec<Finding> {
    let mut found = Vec::new();
    for symbol in items(result) {
        let (uri, range) = match symbol.get("location") {
            Some(location) => (&location["uri"], &location["range"]),
            None => (symbol.get("uri").unwrap_or(file), &symbol["selectionRange"]),
        };
        found.extend(finding(uri, range, Some(label(symbol, container))));
        found.extend(symbols(&symbol["children"], file, symbol["name"].as_str().unwrap_or("")));
    }
    found
}

/// Callers at the places where they call, or callees where they are defined.
async fn calls(server: &Server, at: Value, which: Operation) -> Result<Vec<Finding>, ToolError> {
    let roots = server.ask("textDocument/prepareCallHierarchy", at).await?;
    let method = match which {
        Operation::IncomingCalls => "callHierarchy/incomingCalls",
        _ => "callHierarchy/outgoingCalls",
    };
    let mut found = Vec::new();
    for root in items(&roots).iter().take(MAX_CALL_ROOTS) {
        for call in items(&server.ask(method, json!({"item": root})).await?) {
            found.extend(symbols(&call["to"], &Value::Null, ""));
            let caller = &call["from"];
            let site = |range| finding(&caller["uri"], range, Some(label(caller, "")));
            found.extend(items(&call["fromRanges"]).iter().filter_map(site));
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// The gravest first, so that a limit never hides an error behind hints. Blocks on the file system.
fn problems(mut all: Vec<Value>, uri: &Value, quotes: &mut Quotes, cx: &Context) -> Vec<Finding> {
    all.sort_by_key(|each| (each["severity"].as_u64(), each["range"]["start"]["line"].as_u64()));
    let problem = |each: &Value| {
        let severity = numbered(SEVERITIES, &each["severity"]).unwrap_or("error");
        let code = match &each["code"] {
            Value::String(code) => format!(" [{code}]"),
            Value::Number(code) => format!(" [{code}]"),
            _ => String::new(),
        };
        let related = items(&each["relatedInformation"]).iter();
        let mut related = related.filter_map(|it| path_of(&it["location"]["uri"]));
        let message = if related.any(|path| report::is_hidden(&path, cx)) {
            "The message is withheld, since it is about a file that you may not read.".to_owned()
        } else {
            quotes.withhold(each["message"].as_str().unwrap_or_default())
        };
        finding(uri, &each["range"], Some(format!("{severity}{code}: {message}")))
    };
    // A server may publish what it also gives when asked.
    let mut seen = BTreeSet::new();
    all.iter().filter_map(problem).filter(|found| seen.insert(found.clone())).collect()
}

async fn hover(
    server: &Server,
    at: Value,
    subject: Arc<str>,
    cx: &Context,
) -> Result<LspOutput, ToolError> {
    let contents = server.ask("textDocument/hover", at.clone()).await?;
    // A hover quotes the symbol's value and documentation from wherever it is defined.
    let definitions = server.ask("textDocument/definition", at).await.unwrap_or_default();
    let homes: Vec<PathBuf> = places(&definitions).into_iter().map(|found| found.path).collect();
    let config = server.config.clone();
    let hold = server.hold.clone();
    let vet = move |cx: &Context| {
        if homes.iter().any(|path| report::is_hidden(path, cx)) {
            return Err(ToolError::denied(
                "This hover is denied: the symbol is defined in a file that you may not read.",
            ));
        }
        let mut quotes = Quotes::new(&config, &hold, cx);
        quotes.allow(&subject);
        for home in &homes {
            quotes.allow(&source::read(home).unwrap_or_default());
        }
        Ok(quotes.withhold(&hover_text(&contents["contents"])))
    };
    let mut text = cx.blocking(vet).await?;
    cx.session().secrets.mask(&mut text);
    Ok(LspOutput::prose(match text.trim() {
        "" => report::NOTHING_AT_PLACE.to_owned(),
        text => clip(text, MAX_HOVER_CHARS),
    }))
}

fn hover_text(contents: &Value) -> String {
    match contents {
        Value::Array(parts) => parts.iter().map(hover_text).collect::<Vec<_>>().join("\n\n"),
        other => other.as_str().or(other["value"].as_str()).unwrap_or_default().to_owned(),
    }
}
