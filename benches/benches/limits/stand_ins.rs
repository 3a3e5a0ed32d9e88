//! Servers that answer from the files in a folder.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolyard::BoxError;

/// Serves HTTP on loopback until the process ends, and returns its URL.
pub(crate) fn http(folder: PathBuf) -> Result<String, BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let folder = folder.clone();
            std::thread::spawn(move || respond(stream, &folder));
        }
    });
    Ok(url)
}

fn respond(mut stream: TcpStream, folder: &Path) -> Result<(), BoxError> {
    let (first_line, _) = read_message(&mut BufReader::new(&stream))?;
    let path = first_line.split([' ', '?']).nth(1).unwrap_or_default();
    match File::open(format!("{}{path}.http", folder.display())) {
        Ok(mut file) => drop(std::io::copy(&mut file, &mut stream)?),
        // As GitHub answers for an empty list.
        Err(_) => stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n[]")?,
    }
    Ok(())
}

/// The first line and the body of a message with headers.
fn read_message(input: &mut impl BufRead) -> Result<(String, Vec<u8>), BoxError> {
    let head: Vec<_> =
        input.lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = Vec::new();
    input.take(head.iter().find_map(length).unwrap_or(0)).read_to_end(&mut body)?;
    Ok((head.into_iter().next().ok_or("the input has ended")?, body))
}

/// A language server or an MCP server, on stdio.
pub(crate) fn json_rpc(folder: &str, is_lsp: bool) -> Result<(), BoxError> {
    let (mut input, mut output) = (std::io::stdin().lock(), std::io::stdout().lock());
    loop {
        let mut body = Vec::new();
        if is_lsp {
            body = read_message(&mut input)?.1;
        } else {
            input.read_until(b'\n', &mut body)?;
        }
        let message: Value = serde_json::from_slice(&body)?;
        let (id, method) = (&message["id"], message["method"].as_str().unwrap_or_default());
        let rest = match (method, std::fs::read_to_string(format!("{folder}/{method}.json"))) {
            ("textDocument/didOpen", _) => {
                let params =
                    json!({"uri": message["params"]["textDocument"]["uri"], "diagnostics": []});
                format!(r#""method":"textDocument/publishDiagnostics","params":{params}"#)
            }
            _ if id.is_null() => continue,
            (_, Ok(result)) => format!(r#""id":{id},"result":{result}"#),
            ("initialize", _) => {
                let result = json!({
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}, "resources": {}},
                    "serverInfo": {"name": "x", "version": "1"},
                });
                format!(r#""id":{id},"result":{result}"#)
            }
            ("tools/list", _) => {
                let result = json!({"tools": [{"name": "0", "inputSchema": {"type": "object"}}]});
                format!(r#""id":{id},"result":{result}"#)
            }
            _ if is_lsp => format!(r#""id":{id},"result":null"#),
            _ => format!(r#""id":{id},"error":{{"code":-32601,"message":"No such method"}}"#),
        };
        let reply = format!("{{\"jsonrpc\":\"2.0\",{rest}}}\n");
        if is_lsp {
            write!(output, "Content-Length: {}\r\n\r\n", reply.len())?;
        }
        output.write_all(reply.as_bytes())?;
        output.flush()?;
    }
}
