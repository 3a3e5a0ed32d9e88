//! Stdin and stdout, on a thread of their own: neither a silent writer nor a stalled reader can
//! then keep the process from ending.

use std::io::{self, BufRead, Read};
use std::thread;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use toolyard_core::support::json::parse_with_calls;

use crate::output::print;

const MAX_LINE_MIB: usize = 128;

/// A line of valid JSON. The next is read once its answer has been written.
pub(super) struct Request {
    pub(super) line: Value,
    pub(super) answer: oneshot::Sender<Value>,
    /// Closes when the answer is out.
    pub(super) written: oneshot::Receiver<()>,
}

/// The channel closes at the end of stdin, or after an error.
pub(super) fn start() -> io::Result<mpsc::Receiver<io::Result<Request>>> {
    let (requests, receiver) = mpsc::channel(1);
    thread::Builder::new().name("stdio".into()).spawn(move || {
        if let Err(error) = converse(&requests) {
            let _ = requests.blocking_send(Err(error));
        }
    })?;
    Ok(receiver)
}

pub(super) fn refusal(cause: impl std::fmt::Display) -> Value {
    json!({"error": cause.to_string()})
}

fn converse(requests: &mpsc::Sender<io::Result<Request>>) -> io::Result<()> {
    let mut stdin = io::stdin().lock();
    while let Some(line) = next_line(&mut stdin, MAX_LINE_MIB)? {
        let (_writing, written) = oneshot::channel();
        let answer = match line {
            Ok(line) => {
                let (answer, answered) = oneshot::channel();
                // If nobody takes the request, `answer` is dropped with it.
                let _ = requests.blocking_send(Ok(Request { line, answer, written }));
                let Ok(answer) = answered.blocking_recv() else { break };
                answer
            }
            Err(cause) => refusal(cause),
        };
        print(answer.to_string())?;
    }
    Ok(())
}

/// The next line that is not blank, or what is wrong with it.
fn next_line(
    input: &mut impl BufRead,
    max_mib: usize,
) -> io::Result<Option<Result<Value, String>>> {
    let limit = max_mib << 20;
    loop {
        let mut bytes = Vec::new();
        if input.take(limit as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        if bytes.len() > limit && !bytes.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            return Ok(Some(Err(format!("the line is over the limit of {max_mib} MiB"))));
        }
        let Ok(text) = str::from_utf8(&bytes) else {
            return Ok(Some(Err("the line is not UTF-8".to_owned())));
        };
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() {
            let invalid = |error| format!("the line is not one JSON value: {error}");
            return Ok(Some(parse_with_calls(text).map_err(invalid)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_over_the_limit_is_refused_whole_and_the_next_is_read() {
        let at_limit = format!("1{}", " ".repeat((1 << 20) - 1));
        let input = format!("{at_limit}\n{at_limit} 2\n3");
        let mut input = input.as_bytes();
        let lines: Vec<_> = std::iter::from_fn(|| next_line(&mut input, 1).unwrap()).collect();
        let refused = Err("the line is over the limit of 1 MiB".to_owned());
        assert_eq!(lines, [Ok(json!(1)), refused, Ok(json!(3))]);
    }
}
