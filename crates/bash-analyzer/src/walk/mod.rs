//! Follows the syntax tree.

use crate::{Analysis, Analyzer, Command, Concern, ConcernKind, Span, syntax};

pub(crate) fn analyze(_: &Analyzer, line: &str) -> Analysis {
    let concern = Concern {
        kind: ConcernKind::Opaque,
        span: Span::new(0, line.len()),
        message: "is not understood",
    };
    let parsed = syntax::parse_script(line, 0).is_ok();
    Analysis { parsed, commands: vec![Command::of_concern(line, concern)], ..Analysis::default() }
}
