//! Reads the request that clients send most: a well-formed `tools/call`.
//!
//! rmcp finds a request's kind by trying each in turn, and this one is the fourteenth.

use rmcp::model::{
    CallToolRequest, CallToolRequestMethod, CallToolRequestParams, ClientJsonRpcMessage,
    JsonRpcVersion2_0, RequestId,
};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Params,
}

/// serde would take an array for a struct too, but not for one that is flattened.
#[derive(Deserialize)]
struct Params {
    #[serde(flatten)]
    fields: CallToolRequestParams,
}

/// The message that rmcp would read from the line, or `None` if it is any other than a plain call.
pub(super) fn read(line: &[u8]) -> Option<ClientJsonRpcMessage> {
    if !line.starts_with(b"{") {
        return None;
    }
    let PlainCall { id, params, .. } = serde_json::from_slice(line).ok()?;
    let mut params = params.fields;
    let meta = params.meta.take();
    let mut request = CallToolRequest::new(params);
    if let Some(meta) = meta {
        request.extensions.insert(meta);
    }
    Some(ClientJsonRpcMessage::request(request.into(), id))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(rest: &str) -> String {
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call",{rest}}}"#)
    }

    #[test]
    fn a_plain_call_is_read_as_rmcp_reads_it() {
        for rest in [
            r#""id":1,"params":{"name":"A"}"#,
            r#""id":"a","params":{"name":"A","arguments":{"b":1.5,"a":[null]},"other":1}"#,
            r#""params":{"_meta":{"progressToken":7},"name":"A","requestState":"s"},"id":-2"#,
        ] {
            let line = call(rest);
            let by_rmcp: ClientJsonRpcMessage = serde_json::from_str(&line).unwrap();
            let by_us = read(line.as_bytes()).unwrap();
            assert_eq!(format!("{by_us:?}"), format!("{by_rmcp:?}"));
            assert_eq!(serde_json::json!(by_us), serde_json::json!(by_rmcp));
        }
    }

    #[test]
    fn any_other_line_is_left_to_rmcp() {
        for line in [
            call(r#""params":{"name":"A"}"#),
            call(r#""id":null,"params":{"name":"A"}"#),
            call(r#""id":1,"params":{"name":"A"},"error":{}"#),
            call(r#""id":1,"params":["A"]"#),
            call(r#""id":1,"params":[null,"A"]"#),
            call(r#""id":1,"params":{"name":"A"}"#).replace("tools/call", "prompts/get"),
            r#"["2.0","tools/call",1,{"name":"A"}]"#.to_owned(),
        ] {
            assert!(read(line.as_bytes()).is_none(), "{line}");
        }
    }
}
