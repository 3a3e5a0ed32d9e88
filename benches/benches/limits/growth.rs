//! What can grow for each tool, and its usual size.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Case;
use crate::Expect::Linear;
use crate::samples::*;
use crate::scene::call;

pub(crate) const FIXED: &[(&str, &str)] = &[
    ("Config", "One declared name, and a value of one short line"),
    ("CronDelete", "An id"),
    ("EnterPlanMode", "No input"),
    ("Sleep", "A number"),
    ("TeamCreate", "A name and a line"),
];

#[rustfmt::skip]
pub(crate) const CASES: &[Case] = &[
    Case("Read: lines shown", 200, Linear(LAST), |n| read("a", code(n))),
    Case("Read: lines before a range", 20_000, Linear(LAST), |n| call(json!({"file_path": "a", "offset": n})).file("a", code(n))),
    Case("Read: bytes in one line", 500_000, Linear(LAST), |n| call(json!({"file_path": "a", "limit": 1, "column": n - 9})).file("a", word(n))),
    Case("Read: notebook cells", 100, Linear(LAST), |n| read("a.ipynb", notebook(n, "x = 1"))),
    Case("Read: PDF pages", 50, Linear(LAST), |n| call(json!({"file_path": "a", "pages": n.to_string()})).file("a", pdf(n))),
    Case("Read: rows of an image", 200, Linear("1000"), |n| read("a", png(1000, n))),
    Case("Edit: lines, one changed", 2000, Linear("final"), |n| edit(LAST, "final", false).known("a", code(n))),
    Case("Edit: lines, all changed", 2000, Linear("Replaced"), |n| edit("old", "new", true).known("a", code(n))),
    Case("Edit: lines, every tenth changed", 2000, Linear("Replaced"), |n| edit("0, ", "1, ", true).known("a", code(n))),
    Case("Edit: matches in one line", 2000, Linear("Replaced"), |n| edit("old", "new", true).known("a", code(n).replace('\n', " "))),
    Case("Edit: lines of old_string", 200, Linear("Updated"), |n| edit(&code(n), &code(n).replace("old", "new"), false).known("a", code(n))),
    Case("Edit: lines, matched loosely", 2000, Linear("quote"), |n| edit("'a'", "'b'", false).known("a", code(n) + "‘a’")),
    Case("Write: lines of a new file", 2000, Linear("Created"), |n| call(json!({"file_path": "a", "content": code(n)}))),
    Case("Write: lines, all changed", 2000, Linear("Updated"), |n| call(json!({"file_path": "a", "content": code(n).replace("old", "new")})).known("a", code(n))),
    Case("Write: lines, sorted", 1000, Linear("Updated"), |n| call(json!({"file_path": "a", "content": String::from_iter(BTreeSet::from_iter(code(n).split_inclusive('\n')))})).known("a", code(n))),
    Case("Write: lines, every other changed", 1000, Linear("Updated"), |n| call(json!({"file_path": "a", "content": code(n).replace('\n', "\n}\n")})).known("a", code(n).replace("old", "new").replace('\n', "\n}\n"))),
    Case("NotebookEdit: cells", 200, Linear(LAST), |n| call(json!({"notebook_path": "a.ipynb", "cell_id": LAST, "new_source": "y"})).known("a.ipynb", notebook(n, &code(10)))),
    Case("Glob: files", 500, Linear(".x"), |n| call(json!({"pattern": "**/*.x"})).tree(n)),
    Case("Grep: files", 500, Linear(":1"), |n| call(json!({"pattern": LAST, "output_mode": "count", "head_limit": 0})).tree(n)),
    Case("Grep: matching lines", 5000, Linear("item0"), |n| call(json!({"pattern": "compute", "output_mode": "content", "head_limit": 0})).file("a", code(n))),
    Case("Grep: lines in one match", 5000, Linear("item0"), |n| call(json!({"pattern": "item0.*LAST", "output_mode": "content", "multiline": true})).file("a", code(n))),
    Case("Bash: lines of output", 50_000, Linear(LAST), |n| command("cat a").file("a", code(n))),
    Case("Bash: commands in a line", 100, Linear(LAST), |n| command(each::<_, String>(n, |i| format!("echo {} >{i}; ", name(i, n))) + "echo LAST")),
    Case("Bash: files in a glob", 150, Linear("total"), |n| command("wc -l src/*/*.x").tree(n)),
    Case("Bash: lines for sed -i", 2000, Linear("new"), |n| command("sed -i 's/old/new/' a").file("a", code(n)).then("Read", json!({"file_path": "a", "limit": 1}))),
    Case("PowerShell: lines of output", 20_000, Linear(LAST), |n| command("Get-Content -Raw a").file("a", code(n))),
    Case("TaskOutput: lines of output", 50_000, Linear(LAST), |n| call(json!({"task_id": ""})).file("a", code(n)).after("Bash", json!({"command": "cat a", "run_in_background": true}))),
    Case("TaskStop: processes", 10, Linear("topped"), |n| call(json!({"task_id": ""}))
        .after("Bash", json!({"command": "sleep 60 & ".repeat(n) + "touch ready; wait", "run_in_background": true}))
        .after_bash("until [ -e ready ]; do sleep 0.01; done")),
    Case("Monitor: lines of output", 20_000, Linear(LAST), |n| command("cat a").file("a", code(n)).then("TaskOutput", json!({"task_id": ""}))),
    Case("Terminal: lines of output", 2000, Linear(LAST), |n| call(terminal("cat a")).file("a", code(n)).then("TerminalCapture", json!({"name": "x", "wait_for": LAST}))),
    Case("TerminalCapture: rows", 200, Linear(LAST), |n| call(json!({"name": "x", "scrollback": n, "wait_for": LAST})).file("a", code(n)).after("Terminal", terminal("cat a"))),
    Case("Repl: lines of output", 20_000, Linear(LAST), |n| python("print(open('a').read())".into()).file("a", code(n))),
    Case("LSP: symbols", 1000, Linear("item0"), outline),
    Case("LSP: files watched", 300, Linear(LAST), |n| outline(1).tree(n)),
    Case("WebFetch: sections of HTML", 300, Linear("## item0"), |n| fetch("text/html", html(n))),
    Case("WebFetch: depth of HTML", 1000, Linear(LAST), |n| fetch("text/html", "<div><b>".repeat(n) + LAST)),
    Case("WebFetch: bytes of text", 500_000, Linear("xxx"), |n| fetch("text/plain", text(n))),
    Case("WebSearch: results", 30, Linear("item0"), |n| search("xx", n)),
    Case("WebBrowser: sections of HTML", 30, Linear("item0"), |n| browse(html(n))),
    Case("TodoWrite: items", 10, Linear("10"), |n| call(json!({"todos": each::<_, Value>(n, |i| json!({"content": name(i, n), "status": "pending"}))}))),
    Case("TaskCreate: tasks", 99, Linear("Created"), |n| with_tasks(json!({"subject": "x", "description": "x"}), n)),
    Case("TaskGet: tasks", 100, Linear("item0"), |n| with_tasks(json!({"taskId": "1"}), n)),
    Case("TaskList: tasks", 100, Linear("item0"), |n| with_tasks(json!({}), n)),
    Case("TaskUpdate: tasks in a chain", 100, Linear(LAST), |n| with_tasks(json!({"taskId": n.to_string(), "addBlockedBy": ["1"]}), n)),
    Case("ExitPlanMode: characters", 4000, Linear("approved"), |n| call(json!({"plan": text(n)})).after("EnterPlanMode", json!({}))),
    Case("AskUserQuestion: characters", 200, Linear("yes"), |n| call(json!({"questions": [{"question": word(n), "header": "x", "options": [{"label": "yes", "description": word(n)}, {"label": "no", "description": word(n)}]}]}))),
    Case("CronCreate: characters", 400, Linear("0 0 1 1"), |n| call(json!({"cron": "0 0 1 1 *", "prompt": word(n)}))),
    Case("CronList: schedules", 5, Linear("0 0 1 1"), |n| call(json!({})).after_many(n, "CronCreate", schedule)),
    Case("PushNotification: characters", 100, Linear("ent"), |n| call(json!({"message": word(n)}))),
    Case("RemoteTrigger: bytes", 1900, Linear("200"), |n| call(json!({"action": "fire", "name": "x", "payload": {"x": word(n)}})).page("/hook", "text/plain", word(n))),
    Case("SendUserFile: bytes", MIB, Linear("outbox"), |n| read("a", text(n))),
    Case("SubscribePR: comments", 300, Linear("watched"), pull_request),
    Case("Agent: bytes of task and report", 4000, Linear(LAST), |n| call(json!({"description": "x", "prompt": text(n)}))),
    Case("SendMessage: bytes", 1800, Linear("Sent"), |n| with_team(json!({"to": "*", "message": text(n)}), 2)),
    Case("ListPeers: teammates", 2, Linear("mate1"), |n| with_team(json!({}), n)),
    Case("TeamDelete: teammates", 2, Linear("team"), |n| with_team(json!({"force": true}), n)),
    Case("Skill: bytes", 10_000, Linear(LAST), skill),
    Case("Workflow: steps", 10, Linear("Glob"), workflow),
    Case("CtxInspect: earlier calls", 100, Linear("Read"), |n| call(json!({})).history(n)),
    Case("Snip: earlier calls", 100, Linear("snipped: 100"), |n| call(json!({"call_ids": each::<_, Value>(n, |i| i.to_string())})).history(n)),
    Case("EnterWorktree: files", 200, Linear("toolyard/x"), |n| call(json!({"name": "x"})).tree(n).committed()),
    Case("ExitWorktree: files", 200, Linear("emoved"), |n| call(json!({"action": "remove"})).tree(n).committed().after("EnterWorktree", json!({}))),
    Case("SuggestBackgroundPR: files", 200, Linear(LAST), |n| call(json!({"title": "x", "description": LAST})).tree(n).committed().then("TaskOutput", json!({"task_id": ""}))),
    Case("ToolSearch: tools", 100, Linear(LAST), |n| call(json!({"query": "last thing"}))
        .answer("tools/list", json!({"tools": each::<_, Value>(n, |i| json!({"name": name(i, n), "description": "Does a thing", "inputSchema": {"type": "object"}}))}))),
    Case("mcp__x__0: bytes of a result", 200_000, Linear("xxx"), |n| mcp_call(json!([{"type": "text", "text": text(n)}]))),
    Case("ListMcpResourcesTool: resources", 500, Linear("item0"), mcp_resources),
    Case("ReadMcpResourceTool: bytes", 200_000, Linear("xxx"), |n| call(json!({"server": "x", "uri": "x:0"})).answer("resources/read", json!({"contents": [{"uri": "x:0", "text": text(n)}]}))),
];
