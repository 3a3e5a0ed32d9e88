//! find's expression.

use super::flags::COULD_BE_FLAG;
use super::{Call, run_external};
use crate::value::{Output, Shape, Value};
use crate::{Action, ConcernKind, Extent, Location};

const MOST_STARTS: usize = 8;

enum Primary {
    /// Chooses files, and takes this many values.
    Test(usize),
    /// Compares with the file that it takes.
    Reference,
    /// Prints something other than names, and takes this many values.
    Report(usize),
    /// Writes the file that is its first value.
    Write(usize),
}

fn primary(word: &str) -> Option<Primary> {
    Some(match word {
        "("
        | ")"
        | "!"
        | ","
        | "-a"
        | "-and"
        | "-o"
        | "-or"
        | "-not"
        | "-print"
        | "-print0"
        | "-prune"
        | "-quit"
        | "-true"
        | "-false"
        | "-empty"
        | "-executable"
        | "-readable"
        | "-writable"
        | "-nouser"
        | "-nogroup"
        | "-depth"
        | "-daystart"
        | "-follow"
        | "-mount"
        | "-xdev"
        | "-noleaf"
        | "-nowarn"
        | "-warn"
        | "-ignore_readdir_race" => Primary::Test(0),
        "-name" | "-iname" | "-type" | "-xtype" | "-path" | "-ipath" | "-wholename"
        | "-iwholename" | "-regex" | "-iregex" | "-regextype" | "-lname" | "-ilname"
        | "-maxdepth" | "-mindepth" | "-size" | "-perm" | "-user" | "-group" | "-uid" | "-gid"
        | "-links" | "-inum" | "-fstype" | "-mtime" | "-mmin" | "-atime" | "-amin" | "-ctime"
        | "-cmin" | "-used" | "-newermt" | "-newerat" | "-newerct" | "-newerBt" => Primary::Test(1),
        "-newer" | "-anewer" | "-cnewer" | "-samefile" => Primary::Reference,
        "-ls" | "--version" | "-version" | "--help" | "-help" => Primary::Report(0),
        "-printf" => Primary::Report(1),
        "-fprint" | "-fprint0" | "-fls" => Primary::Write(1),
        "-fprintf" => Primary::Write(2),
        _ => return None,
    })
}

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let options = args
        .iter()
        .skip(1)
        .take_while(|arg| matches!(arg.literal(), Some("-H" | "-L" | "-P" | "-E")))
        .count();
    let args = &args[1 + options..];
    let starts_expression = |arg: &Value<'_>| {
        arg.literal().is_some_and(|text| text.starts_with('-') || matches!(text, "(" | "!"))
    };
    let (starts, mut rest) =
        args.split_at(args.iter().position(starts_expression).unwrap_or(args.len()));
    starts.iter().filter(|start| start.may_be_flag()).for_each(|start| doubt(call, start));
    for start in starts {
        call.touch(Action::Read, Extent::Tree, start);
    }
    if may_be_none(starts) {
        call.read_here(Extent::Tree);
    }

    let mut prints_names = true;
    let mut ends = [false; 2];
    while let [word, tail @ ..] = rest {
        rest = tail;
        let name = word.literal().unwrap_or_default();
        ends = [ends[0] || name == "-print", ends[1] || name == "-print0"];
        let Some(primary) = primary(name) else {
            prints_names = false;
            match name {
                "-delete" => {
                    call.command.needs_exact_rule = true;
                    found(starts).iter().for_each(|path| {
                        call.touch(Action::Remove, Extent::Tree, &path.clone().at(word))
                    });
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => rest = exec(call, word, tail, starts),
                _ => {
                    call.command.needs_exact_rule |= word.literal().is_none();
                    call.unproven(
                        word.span,
                        "is not a part of find's expression that is known to be read-only",
                    );
                }
            }
            continue;
        };
        let count = match primary {
            Primary::Test(count) | Primary::Report(count) | Primary::Write(count) => count,
            Primary::Reference => 1,
        };
        let values;
        (values, rest) = tail.split_at(count.min(tail.len()));
        values.iter().filter(|value| value.many || value.wild).for_each(|value| doubt(call, value));
        match (primary, values.first()) {
            (Primary::Reference, Some(path)) => call.touch(Action::Read, Extent::File, path),
            (Primary::Write(_), path) => {
                call.command.needs_exact_rule = true;
                call.touch(Action::Write, Extent::File, path.unwrap_or(word));
            }
            (Primary::Report(_), _) => prints_names = false,
            _ => {}
        }
    }
    call.outcome.output = None;
    call.outcome.answer = None;
    if prints_names && ends != [true, true] {
        let wild = |item: Value<'static>| Value { wild: item.wild || !ends[1], ..item };
        call.prints(|| Output {
            items: found(starts).into_iter().map(wild).collect(),
            is_nul_separated: ends[1],
        });
    }
}

/// A word that may become more of the expression.
fn doubt(call: &mut Call<'_>, word: &Value<'_>) {
    if word.shape != Shape::Pattern || word.wild || word.text.starts_with('-') {
        call.command.needs_exact_rule = true;
        call.unproven(word.span, COULD_BE_FLAG);
    } else if word.may_be_flag() {
        call.flag_glob(word);
        call.concern(ConcernKind::FlagGlob, word.span, "could match a file whose name is a flag");
    }
}

/// The paths that it may find.
fn found(starts: &[Value<'_>]) -> Vec<Value<'static>> {
    if starts.len() > MOST_STARTS {
        return vec![Value::unknown()];
    }
    let here = Value::exact(".");
    starts.iter().chain(may_be_none(starts).then_some(&here)).map(Value::tree).collect()
}

fn may_be_none(starts: &[Value<'_>]) -> bool {
    starts.iter().all(|start| start.many && start.shape != Shape::Pattern)
}

/// Judges the command of `-exec`, and gives the words after it.
fn exec<'s, 'v>(
    call: &mut Call<'_>,
    action: &Value<'_>,
    words: &'s [Value<'v>],
    starts: &[Value<'_>],
) -> &'s [Value<'v>] {
    let is_end = |at: &usize| {
        words[*at].is(";")
            || words[*at].is("+")
                && *at > 0
                && words[at - 1].is("{}")
                && action.text.starts_with("-exec")
    };
    let end = (0..words.len()).find(is_end).unwrap_or(words.len());
    let is_batch = words.get(end).is_some_and(|word| word.is("+"));
    call.command.needs_exact_rule = true;
    call.may_unwrap = false;
    call.input = None;
    let could_end = |word: &&Value<'_>| {
        word.shape != Shape::Exact && (word.may_start_with(";") || word.may_start_with("+"))
            || word.wild
            || word.is("+")
    };
    if let Some(word) = words[..end].iter().find(could_end) {
        call.unproven(
            word.span,
            "could end the command, after which more of the expression would follow",
        );
    }
    for mut path in found(starts) {
        // BSD's `-execdir` passes the bare name, which may start with a dash.
        path.wild |= action.text.ends_with("dir");
        let fill = |word: &Value<'v>| match word.text.find("{}") {
            _ if word.is("{}") => Value { many: is_batch, ..path.clone() }.at(word),
            Some(at) if word.shape == Shape::Exact => {
                Value { base: word.base, ..Value::new(Shape::Open, word.text[..at].to_owned()) }
                    .at(word)
            }
            Some(_) => Value::anything().at(word),
            None => word.clone(),
        };
        let command: Vec<_> = words[..end].iter().map(fill).collect();
        call.in_child(|call| {
            if action.text.ends_with("dir") {
                call.state.move_to(vec![Location::UNKNOWN]);
            }
            run_external(call, &command);
        });
    }
    words.get(end + 1..).unwrap_or_default()
}
