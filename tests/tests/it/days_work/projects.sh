# Fills the current folder with a repository of three small projects.
# Each serves the text of the package `greeting` on a free port, which it writes to the file `port`.
mkdir -p rust/src node python/app

printf '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n' >rust/Cargo.toml
cat >rust/src/main.rs <<'END'
use std::io::{BufRead, BufReader, Write};

fn main() -> std::io::Result<()> {
    let server = std::net::TcpListener::bind("127.0.0.1:0")?;
    std::fs::write("port", format!("{}\n", server.local_addr()?.port()))?;
    for mut client in server.incoming().flatten() {
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        write!(client, "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n{}", greeting::TEXT)?;
    }
    Ok(())
}

#[test]
fn greets() {
    assert!(greeting::TEXT.starts_with("hello"));
}
END

cat >node/package.json <<'END'
{"name": "app", "version": "0.1.0",
 "scripts": {"build": "npm pack", "test": "node --test greets.js", "start": "node server.js"}}
END
cat >node/greets.js <<'END'
require("node:test")("greets", () => require("node:assert").match(require("greeting"), /^hello/));
END
cat >node/server.js <<'END'
const server = require("node:http").createServer((_, response) => {
  response.setHeader("Content-Type", "text/plain");
  response.end(require("greeting"));
});
server.listen(0, () => require("node:fs").writeFileSync("port", `${server.address().port}\n`));
END

cat >python/test_app.py <<'END'
import multiprocessing, unittest, greeting

class Greeting(unittest.TestCase):
    def test_in_a_pool(self):
        with multiprocessing.get_context("forkserver").Pool(2) as pool:
            self.assertEqual(pool.map(str.upper, [greeting.TEXT]), ["HELLO FROM PIP"])
END
cat >python/app/__main__.py <<'END'
import pathlib, wsgiref.simple_server, greeting

def application(_, start):
    start("200 OK", [("Content-Type", "text/plain")])
    return [greeting.TEXT.encode()]

server = wsgiref.simple_server.make_server("127.0.0.1", 0, application)
pathlib.Path("port").write_text(f"{server.server_port}\n")
server.serve_forever()
END

printf '%s\n' target node_modules .venv __pycache__ port '*.tgz' '*.pyz' database >.gitignore
git config --global user.name Test
git config --global user.email test@example.invalid
git init --quiet --initial-branch main
git add --all
git commit --quiet --message first
