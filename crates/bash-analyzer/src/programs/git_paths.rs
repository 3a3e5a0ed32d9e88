//! The paths that git's reading subcommands name.

use super::Call;
use super::flags::Scan;
use crate::value::{Base, HOLE, Shape, Value};
use crate::{Action, Extent};

pub(super) fn read_paths(call: &mut Call<'_>, name: &str, scan: &Scan<'_>) {
    let operands = &*scan.operands;
    match name {
        // Given a path outside the repository, it compares any two trees, as with `--no-index`.
        "diff"
            if scan.has(&["no-index"]) || operands.iter().any(|path| path.leaves_directory()) =>
        {
            for path in operands {
                call.touch(Action::Read, Extent::Tree, path);
            }
        }
        "hash-object" | "apply" => {
            for path in operands {
                call.touch(Action::Read, Extent::File, path);
            }
        }
        "grep" => {
            let has_pattern =
                !scan.has(&["e", "f"]) && operands.first().is_some_and(|first| !first.many);
            for path in
                operands.iter().skip(usize::from(has_pattern)).filter(|path| !is_commit(path))
            {
                call.touch(Action::Read, Extent::Tree, path);
            }
            // An operand may be a revision, which stands for the whole tree.
            call.read_here(Extent::Tree);
        }
        "log" | "show" | "whatchanged" | "reflog" | "stash" | "diff" | "diff-tree"
        | "diff-index" | "diff-files" | "cat-file" => {
            for operand in operands {
                revision_or_path(call, operand);
            }
            for range in scan.values(&["L"]) {
                line_range(call, range);
            }
        }
        "blame" | "annotate" => operands.iter().for_each(|operand| revision_or_path(call, operand)),
        _ => {}
    }
}

/// Whether it is made from a commit id or a number, and names no path.
fn is_commit(word: &Value<'_>) -> bool {
    matches!(word.shape, Shape::Token | Shape::Numbered) && !word.text.contains([':', '/'])
}

/// An operand may be a revision, but then taking it for a path does no harm.
fn revision_or_path(call: &mut Call<'_>, operand: &Value<'_>) {
    match operand.text.split_once(':').filter(|_| operand.base == Base::None && !operand.wild) {
        // In `HEAD:path`, what follows the colon is read from history.
        Some((revision, path))
            if operand.shape == Shape::Exact
                || operand.shape == Shape::Token && !path.contains(HOLE) =>
        {
            if revision.starts_with('/') || revision.contains("../") {
                call.touch(Action::Read, Extent::File, operand);
            }
            if !path.starts_with(['/', '!', '^', '(']) {
                call.touch(Action::Read, Extent::File, &Value::exact(path).at(operand));
            }
        }
        _ if is_commit(operand) => {}
        _ => call.touch(Action::Read, Extent::File, operand),
    }
}

/// The file of `-L 1,5:path`.
fn line_range(call: &mut Call<'_>, range: &Value<'_>) {
    let path = match (range.shape, range.text.rsplit_once(':')) {
        (Shape::Exact | Shape::Numbered, Some((_, path))) if !path.contains(HOLE) => {
            Value::exact(path)
        }
        _ => Value::unknown(),
    };
    call.touch(Action::Read, Extent::File, &path.at(range));
}
