//! fff, a search library with an index, run by `benches/files/fff_peer.mts`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::{Result, print_memory};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/files/fff_peer.mts");

pub(crate) struct Fff {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

pub(crate) struct Answer {
    pub(crate) seconds: f64,
    pub(crate) files: u64,
}

impl Fff {
    /// Returns when it has indexed the tree.
    pub(crate) fn start(tree: &Path) -> Result<Option<Self>> {
        let Some(folder) = std::env::var_os("TOOLYARD_BENCH_FFF") else {
            println!("fff: skipped, since TOOLYARD_BENCH_FFF is not set");
            return Ok(None);
        };
        let mut node = Command::new("node");
        node.args(["--no-warnings", "--experimental-strip-types", SCRIPT]).arg(folder).arg(tree);
        let mut child = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let requests = child.stdin.take().ok_or("no stdin")?;
        let answers = BufReader::new(child.stdout.take().ok_or("no stdout")?);
        let mut fff = Self { child, requests, answers };
        let ready = fff.answer()?;
        println!("fff took {:.1} s to index {} files", ready.seconds, ready.files);
        Ok(Some(fff))
    }

    pub(crate) fn search(&mut self, tool: &str, pattern: &str, page: usize) -> Result<Answer> {
        writeln!(self.requests, "{}", json!({"tool": tool, "pattern": pattern, "page": page}))?;
        self.answer()
    }

    pub(crate) fn stop(mut self) -> Result<()> {
        print_memory(&self.child.id().to_string(), "VmRSS:", "fff's resident memory, with Node's");
        drop(self.requests);
        self.child.wait()?;
        Ok(())
    }

    fn answer(&mut self) -> Result<Answer> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        let answer: Value = serde_json::from_str(&line).map_err(|_| "fff has failed")?;
        let seconds = answer["seconds"].as_f64().ok_or("fff gave no time")?;
        Ok(Answer { seconds, files: answer["files"].as_u64().ok_or("fff gave no count")? })
    }
}
