//! Follows the syntax tree as bash would run it, keeping track of what is known about variables
//! and the directory.

mod arithmetic;
mod braces;
mod builder;
mod characters;
mod compound;
mod expand;
mod list;
mod redirect;
mod simple;
mod walker;

use crate::syntax::Error;
use crate::{Analysis, Analyzer, Command, Concern, ConcernKind, Finding, FindingKind, Span};
use walker::{Source, Walker};

const LONGEST_LINE: usize = 128 * 1024;

pub(crate) fn analyze(analyzer: &Analyzer, line: &str) -> Analysis {
    let span = Span::new(0, line.len());
    let too_complex =
        |message| refusal(line, Error { kind: FindingKind::TooComplex, span, message });
    if line.len() > LONGEST_LINE {
        return too_complex("is too complex: it is over 128 KiB");
    }
    let mut walker = Walker::new(analyzer, line.len());
    walker.state.inherit(&analyzer.inherited);
    let mut report = match walker.script(Source::line(line)) {
        Err(error) => refusal(line, error),
        Ok(_) if walker.is_exhausted() => {
            too_complex("is too complex: it is nested too deeply or expands to too much")
        }
        Ok(outcome) => walker.finish(outcome),
    };
    characters::check(line, &mut report);
    report
}

/// The analysis of a line that cannot be followed at all.
fn refusal(line: &str, Error { kind, span, message }: Error) -> Analysis {
    let command = Command::of_concern(line, Concern { kind: ConcernKind::Opaque, span, message });
    Analysis {
        commands: vec![Command { span: Span::new(0, line.len()), ..command }],
        findings: vec![Finding { kind, span, message, is_unsafe: true }],
        ..Analysis::default()
    }
}
