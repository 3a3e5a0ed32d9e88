//! sed's arguments.

use super::flags::{Scan, scan};
use super::readers::read_all;
use super::table::gnu;
use super::{Call, Operands, Program};
use crate::sed::script;
use crate::value::{HOLE, Shape, Value};
use crate::{Action, Anchor, ConcernKind, Extent, SedEdit};

pub(super) const SED: Program = gnu(
    "sed",
    Operands::Files,
    "e=Ef<i?nrsuz",
    "debug expression= file< follow-symlinks in-place? line-length= null-data posix quiet \
         regexp-extended sandbox separate silent unbuffered",
)
.examples(
    &[
        "sed -n '1,20p' a",
        "sed -E -e 's|a+|w|g' -e 2d a",
        "sed 's/[^/]*$//;/w x/d' a",
        "n=$((1+1)); sed -n \"${n}p\" a",
    ],
    &[
        "sed -ni 1p a",
        "sed --i=.bak s/a/b/ a",
        "sed 's/a/b/w out' a",
        "sed 's/a/b/e' a",
        "sed '1e id' a",
        "sed -f script a",
        "sed \"$s\" a",
    ],
);

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let scan = scan(call, &SED, &args[1..]);
    let mut scripts: Vec<&Value<'_>> = scan.values(&["e", "expression"]).collect();
    let mut files = &*scan.operands;
    if let Some(flag) = scan.flags.iter().find(|flag| matches!(flag.name, "f" | "file")) {
        call.concern(ConcernKind::RunsCode, flag.word.span, "runs a script from a file");
    } else if let ([], [script, rest @ ..]) = (&*scripts, files) {
        // BSD sed takes the backup suffix as a word of its own.
        let is_suffix = script.is("") && scan.has(&["i"]) && !rest.is_empty();
        (scripts, files) =
            if is_suffix { (vec![rest[0]], &rest[1..]) } else { (vec![*script], rest) };
        if is_suffix && rest[0].literal().is_none_or(|text| script::parse(text).is_none()) {
            files = rest;
        }
    } else if scan
        .flags
        .iter()
        .any(|flag| matches!(flag.name, "e" | "expression") && flag.follows_operand)
    {
        call.unproven(
            files[0].span,
            "comes before the script, so some versions take it for the script",
        );
    }
    for script in &scripts {
        judge_script(call, script);
    }
    // GNU sed joins the scripts, so one may run on into the next.
    if scripts.len() > 1 && scripts.iter().any(|script| script.text.ends_with('\\')) {
        call.unproven(scripts[0].span, "is a script that runs on into the next");
    }
    if scan.has(&["i", "in-place"]) {
        in_place(call, &scan, files);
        if let ([script], [file]) = (&*scripts, files) {
            call.report.sed_edit = simple_edit(call, &scan, script, file).map(Box::new);
        }
    } else {
        read_all(call, Extent::File, files);
    }
}

fn judge_script(call: &mut Call<'_>, word: &Value<'_>) {
    // Whatever numbers fill in a script of addresses, it can only print.
    if word.shape == Shape::Numbered
        && !word.many
        && word.text.chars().all(|c| c == HOLE || "0123456789,;+~$pqd= ".contains(c))
    {
        return;
    }
    let Some(script) = word.literal().filter(|_| !word.many).and_then(script::parse) else {
        return call.unproven(word.span, "is a sed script that could not be read");
    };
    if script.executes {
        call.concern(ConcernKind::Opaque, word.span, "is a sed script that runs commands");
    }
    for (action, paths) in [(Action::Read, script.reads), (Action::Write, script.writes)] {
        // Sed itself stands in for these two.
        let files =
            paths.into_iter().filter(|path| !matches!(*path, "/dev/stdout" | "/dev/stderr"));
        for path in files {
            call.touch(action, Extent::File, &Value::exact(path).at(word));
        }
    }
}

fn in_place(call: &mut Call<'_>, scan: &Scan<'_>, files: &[&Value<'_>]) {
    call.concern(ConcernKind::Writes, call.command.span, "edits files in place");
    call.command.file_command = true;
    let suffix = scan.values(&["i", "in-place"]).last();
    for file in files {
        call.touch(Action::Write, Extent::File, file);
        if let Some(suffix) = suffix {
            // With `*` or a slash, the suffix names a file anywhere.
            let backup = match suffix
                .literal()
                .filter(|text| text.len() < 256 && !text.contains(['*', '/']))
            {
                Some(text) if file.shape == Shape::Exact => {
                    Value { text: format!("{}{text}", file.text).into(), ..(*file).clone() }
                }
                Some(_) => file.tree().at(file),
                None => Value::unknown().at(suffix),
            };
            call.touch(Action::Write, Extent::File, &backup);
        }
    }
}

fn simple_edit(
    call: &Call<'_>,
    scan: &Scan<'_>,
    script: &Value<'_>,
    file: &Value<'_>,
) -> Option<SedEdit> {
    let is_plain = call.programs == 1
        && scan.has_only(&["i", "in-place", "e", "expression", "E", "r", "regexp-extended"])
        && scan.values(&["i", "in-place"]).next().is_none()
        && scan.operands.len() == 2 - usize::from(scan.has(&["e", "expression"]))
        && call.command.concerns.iter().all(|concern| concern.kind == ConcernKind::Writes)
        && file.shape == Shape::Exact
        && !file.text.ends_with(['/', '.'])
        && !file.is("-");
    // GNU sed compiles a script as soon as it meets it, before any later `-E`.
    let is_ordered = scan
        .flags
        .iter()
        .skip_while(|flag| flag.value.is_none())
        .all(|flag| !matches!(flag.name, "E" | "r" | "regexp-extended"));
    let [written] = &*call.command.operands else { return None };
    (is_plain && is_ordered && written.location.anchor != Anchor::Unknown).then_some(())?;
    let substitution = script::parse(script.literal()?)?.only_substitution?;
    SedEdit::new(written.location.clone(), &substitution, scan.has(&["E", "r", "regexp-extended"]))
}
