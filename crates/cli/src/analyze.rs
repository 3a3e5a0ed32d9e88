//! `toolyard analyze`: what a bash command line would do.

use std::io::{self, BufRead, Write};

use serde_json::{Value, json};
use toolyard_bash_analyzer::{
    Action, Analysis, Command, ConcernKind, Extent, PathUse, Span, analyze,
};
use toolyard_core::support::clip_bytes;

/// How much of the text at fault a message quotes.
const LONGEST_QUOTE: usize = 60;

/// Say what a bash command line would do, from its text alone. Nothing is run.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The command line, as one argument
    #[arg(required_unless_present = "jsonl", conflicts_with = "jsonl")]
    command: Option<String>,

    /// Answer each line of stdin, an object with "command", with one line of JSON
    #[arg(long)]
    jsonl: bool,
}

pub(crate) fn run(args: &Args) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let result = match &args.command {
        Some(line) => write_report(&mut out, line),
        None => answer_lines(io::stdin().lock(), &mut out),
    };
    // A reader that has seen enough, such as `head`, is no failure.
    result.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

fn answer_lines(input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
    for (index, line) in input.split(b'\n').enumerate() {
        let line = line?;
        let request = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line).trim_ascii();
        if request.is_empty() {
            continue;
        }
        let answer = match command_of(request) {
            Ok(command) => to_json(&command),
            Err(cause) => json!({
                "error": format!("line {}: {cause}; expected an object such as {{\"command\": \"ls\"}}", index + 1),
                "read_only": false,
                "parsed": false,
                "warnings": [],
                "findings": [],
            }),
        };
        writeln!(out, "{answer}")?;
        out.flush()?;
    }
    Ok(())
}

fn command_of(request: &[u8]) -> Result<String, String> {
    let request: Value =
        serde_json::from_slice(request).map_err(|error| format!("not valid JSON ({error})"))?;
    request["command"].as_str().map(str::to_owned).ok_or_else(|| "no \"command\" string".to_owned())
}

fn to_json(line: &str) -> Value {
    let analysis = analyze(line);
    let findings = analysis.findings().iter().map(|finding| {
        json!({
            "id": finding.kind().id(),
            "name": finding.kind().name(),
            "message": about(line, finding.span(), finding.message()),
            "unsafe": finding.is_unsafe(),
            "span": span_json(finding.span()),
        })
    });
    json!({
        "read_only": analysis.is_read_only(),
        "parsed": analysis.is_parsed(),
        "warnings": analysis.warnings().iter().map(|warning| warning.message()).collect::<Value>(),
        "findings": findings.collect::<Value>(),
        "uses_network": analysis.uses_network(),
        "runs_code": analysis.runs_code(),
        "moves_shell": analysis.moves_shell(),
        "exit_1_means": analysis.exit_meaning(1),
        "commands": analysis.commands().iter().map(|command| command_json(line, command)).collect::<Value>(),
    })
}

fn command_json(line: &str, command: &Command) -> Value {
    let paths = paths(command)
        .map(|path| json!({"action": action(path), "extent": extent(path), "path": place(path)}));
    let reasons =
        command.concerns().iter().map(|concern| about(line, concern.span(), concern.message()));
    json!({
        "text": command.text(),
        "span": span_json(command.span()),
        "read_only": command.is_read_only(),
        "opaque": command.is_opaque(),
        "paths": paths.collect::<Value>(),
        "reasons": reasons.collect::<Value>(),
    })
}

fn span_json(span: Span) -> Value {
    json!([span.range().start, span.range().end])
}

fn write_report(out: &mut impl Write, line: &str) -> io::Result<()> {
    let analysis = analyze(line);
    writeln!(out, "{}", verdict(&analysis))?;
    for command in analysis.commands() {
        writeln!(out, "\n{}", visible(command.text()))?;
        for path in paths(command) {
            let scope = match path.extent() {
                _ if place(path).is_none() => "",
                Extent::Tree => "the tree ",
                Extent::Inside if path.glob().is_none() => "paths in ",
                _ => "",
            };
            writeln!(
                out,
                "  {}s {scope}{}",
                action(path),
                visible(place(path).as_deref().unwrap_or("an unknown path"))
            )?;
        }
        // The lines above already say what is written.
        let is_told = |span| paths(command).any(|path| path.span() == span);
        for concern in command
            .concerns()
            .iter()
            .filter(|concern| concern.kind() != ConcernKind::Writes || !is_told(concern.span()))
        {
            writeln!(out, "  {}", about(line, concern.span(), concern.message()))?;
        }
    }
    if !analysis.findings().is_empty() || !analysis.warnings().is_empty() {
        writeln!(out)?;
    }
    for finding in analysis.findings() {
        let kind = finding.kind();
        let message = about(line, finding.span(), finding.message());
        let gravity = if finding.is_unsafe() { ", unsafe" } else { "" };
        writeln!(out, "Finding {} ({}{gravity}): {message}", kind.id(), kind.name())?;
    }
    analysis
        .warnings()
        .iter()
        .try_for_each(|warning| writeln!(out, "Warning: {}", warning.message()))
}

fn verdict(analysis: &Analysis) -> &'static str {
    match (analysis.is_read_only(), analysis.is_parsed()) {
        (true, _) => "Read-only",
        (false, true) => "Not read-only",
        (false, false) => "Not read-only: the line could not be parsed",
    }
}

fn paths(command: &Command) -> impl Iterator<Item = &PathUse> {
    command.operands().iter().chain(command.redirects())
}

fn action(path: &PathUse) -> &'static str {
    match path.action() {
        Action::Read => "read",
        Action::Remove => "remove",
        _ => "write",
    }
}

fn extent(path: &PathUse) -> &'static str {
    match path.extent() {
        Extent::File => "file",
        Extent::Tree => "tree",
        _ => "inside",
    }
}

fn place(path: &PathUse) -> Option<String> {
    let location = Some(path.location().to_string()).filter(|text| text != "?")?;
    Some(match path.glob() {
        Some((glob, _)) => format!("{}/{}", location.trim_end_matches('/'), glob.pattern()),
        None => location,
    })
}

/// A message, after the text that it is about.
fn about(line: &str, span: Span, message: &str) -> String {
    let text = line.get(span.range()).unwrap_or_default();
    format!("`{}` {message}", visible(&clip_bytes(text, LONGEST_QUOTE)))
}

/// Text that cannot move the cursor or reorder what is on screen.
fn visible(text: &str) -> String {
    text.chars()
        .map(|c| {
            if matches!(c, '\\' | '\'' | '"') {
                c.to_string()
            } else {
                c.escape_debug().to_string()
            }
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_gets_an_answer_and_bad_ones_fail_closed() {
        let input = b"\xef\xbb\xbf{\"command\":\"ls\"}\r\n\r\n{\"cmd\":1}\n\xff\n{\"command\":\"rm -r 'a\"}";
        let mut out = Vec::new();
        answer_lines(&input[..], &mut out).unwrap();
        let answers =
            out.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let summary = answers.map(|answer| {
            json!([answer["read_only"], answer["error"].is_string(), answer["findings"][0]["id"]])
        });
        assert_eq!(
            summary.collect::<Value>(),
            json!([
                [true, false, null],
                [false, true, null],
                [false, true, null],
                [false, false, 1]
            ])
        );
    }

    #[test]
    fn the_report_names_paths_reasons_and_warnings() {
        let mut out = Vec::new();
        write_report(&mut out, "cd build && rm -fr \"$(cat list)\"").unwrap();
        let expected = "Not read-only\n\ncd build\n  reads build\n\ncat list\n  reads build/list\n\nrm -fr \"$(cat list)\"\n  \
            removes an unknown path\n  `\"$(cat list)\"` has a value that is not known and could be a flag\n  `rm` changes files\n\n\
            Finding 8 (substitution): `$(cat list)` is a command substitution\nWarning: Removes files recursively and by force\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
