"""A language server whose diagnostics must be pulled. Its argument chooses a quirk."""

import json
import sys
import threading
import time

quirk = sys.argv[1]
loaded = threading.Event()


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(body)}\r\n\r\n{body}", end="", flush=True)


def problem(line, message):
    return {"range": {"start": {"line": line, "character": 0}}, "severity": 1, "message": message}


def finish_loading():
    loaded.set()
    send(method="experimental/serverStatus", params={"health": "warning", "quiescent": True})


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    method, params = message.get("method"), message.get("params")
    if method == "initialize":
        offer = {} if quirk == "unannounced" else {"diagnosticProvider": {"identifier": "own"}}
        send(id=message["id"], result={"capabilities": offer})
    elif method == "initialized" and quirk == "loads-slowly":
        send(method="experimental/serverStatus", params={"health": "ok", "quiescent": False})
        threading.Timer(1, finish_loading).start()
    elif method == "textDocument/diagnostic" and quirk == "loads-slowly" and not loaded.is_set():
        send(id=message["id"], result={"kind": "full", "items": []})
    elif method == "textDocument/didOpen" and quirk in ("both", "only-publishes"):
        found = [problem(0, "pulled \ud83d"), problem(1, "published")]
        file = params["textDocument"]
        news = {"uri": file["uri"], "version": file["version"], "diagnostics": found}
        send(method="textDocument/publishDiagnostics", params=news)
    elif method == "textDocument/diagnostic" and quirk == "still-checking":
        send(method="$/progress", params={"token": 1, "value": {"kind": "begin"}})
        send(id=message["id"], result={"kind": "full", "items": [problem(0, "pulled \ud83d")]})
        time.sleep(0.2)
        news = {"uri": params["textDocument"]["uri"], "diagnostics": [problem(1, "published")]}
        send(method="textDocument/publishDiagnostics", params=news)
        send(method="$/progress", params={"token": 1, "value": {"kind": "end"}})
    elif method == "textDocument/diagnostic" and quirk == "fails":
        send(id=message["id"], error={"code": -32603, "message": "no project"})
    elif method == "textDocument/diagnostic" and quirk != "only-publishes":
        assert quirk == "unannounced" or params["identifier"] == "own"
        send(id=message["id"], result={"kind": "full", "items": [problem(0, "pulled \ud83d")]})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": method})
