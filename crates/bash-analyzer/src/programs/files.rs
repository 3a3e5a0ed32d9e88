//! Programs that write or remove the files that they are given.

use super::Operands::Files;
use super::flags::{Scan, scan};
use super::table::gnu;
use super::{Call, Handler, Program};
use crate::value::{Base, Shape, Value};
use crate::{Action, ConcernKind, Extent};

pub(super) const TABLES: &[Program] = &[
    gnu(
        "rm",
        Files,
        "dfiIrRv",
        "dir force interactive? no-preserve-root one-file-system preserve-root? recursive \
         verbose",
    )
    .examples(&[], &["rm a"]),
    gnu("rmdir", Files, "pv", "ignore-fail-on-non-empty parents verbose"),
    gnu("mkdir", Files, "m=pv", "mode= parents verbose"),
    gnu("touch", Files, "acd=fhmr<t=", "date= no-create no-dereference reference< time="),
    gnu(
        "cp",
        Files,
        "adfHiLnpPrRt=Tuvx",
        "archive dereference force interactive no-clobber no-dereference no-preserve= \
         no-target-directory one-file-system preserve? recursive reflink? remove-destination \
         sparse= target-directory= update? verbose",
    ),
    gnu(
        "mv",
        Files,
        "fint=Tuv",
        "force interactive no-clobber no-target-directory target-directory= update? verbose",
    ),
    gnu(
        "ln",
        Files,
        "finrst=Tv",
        "force no-dereference no-target-directory relative symbolic target-directory= verbose",
    ),
    gnu("tee", Files, "aip", "append ignore-interrupts output-error?")
        .examples(&["ls | tee /dev/null", "ls | tee >(wc -l)"], &["ls | tee -a log"]),
    gnu("chmod", Files, "cfRvrwxXst", "changes quiet recursive silent verbose"),
    gnu("chown", Files, "cfhRv", "changes no-dereference quiet recursive silent verbose"),
    gnu("chgrp", Files, "cfhRv", "changes no-dereference quiet recursive silent verbose"),
    gnu("truncate", Files, "cr<s=", "no-create reference< size="),
    gnu("shred", Files, "fn=s=uvxz", "exact force iterations= remove? size= verbose zero"),
    gnu("unlink", Files, "", ""),
];

pub(super) fn handler(name: &str) -> Option<Handler> {
    if name == "dd" {
        Some(dd)
    } else {
        TABLES.iter().any(|program| program.name == name).then_some(judge)
    }
}

fn judge(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let Some(program) = TABLES.iter().find(|program| program.name == name) else { return };
    let scan = scan(call, program, &args[1..]);
    if scan.operands.is_empty() && !scan.flags.is_empty() && scan.has_only(&["help", "version"]) {
        return;
    }
    if name == "tee" {
        return tee(call, &scan);
    }
    call.concern(ConcernKind::Writes, args[0].span, "changes files");
    call.command.file_command = matches!(name, "rm" | "rmdir" | "mkdir" | "touch" | "cp" | "mv");
    let recurses = scan.has_unlisted_flag
        || scan.has(&["R", "recursive"])
        || matches!(name, "rm" | "cp") && scan.has(&["r", "a", "archive"]);
    // A word of unknown value could be `-r`; the caller checks the globs.
    let may_recurse = recurses || scan.is_unsure && call.command.has(ConcernKind::Unproven);
    let extent = if may_recurse || name == "mv" { Extent::Tree } else { Extent::File };
    match name {
        "cp" | "mv" | "ln" => transfer(call, name, &scan, extent),
        "rm" | "unlink" | "shred" => {
            scan.operands.iter().for_each(|path| call.touch(Action::Remove, extent, path))
        }
        "rmdir" => {
            let with_parents = scan.has(&["p", "parents"]);
            for path in &scan.operands {
                remove_directory(call, path, with_parents);
            }
        }
        "chmod" | "chown" | "chgrp" => {
            // `chmod -x file` has its mode among the flags.
            let has_mode = !scan.has(&["r", "w", "x", "X", "s", "t"]) && !scan.is_unsure;
            scan.operands
                .iter()
                .skip(usize::from(has_mode))
                .for_each(|path| call.touch(Action::Write, extent, path));
        }
        _ => scan.operands.iter().for_each(|path| call.touch(Action::Write, Extent::File, path)),
    }
    if scan.has_unlisted_flag && matches!(name, "cp" | "mv" | "ln") {
        call.touch(Action::Write, Extent::File, &Value::unknown().at(&args[0]));
    }
}

/// What tee writes is checked as a redirect is.
fn tee(call: &mut Call<'_>, scan: &Scan<'_>) {
    for path in &scan.operands {
        call.redirect(Action::Write, path);
    }
}

fn remove_directory(call: &mut Call<'_>, path: &Value<'_>, with_parents: bool) {
    call.touch(Action::Remove, Extent::File, path);
    match path.literal() {
        _ if !with_parents => {}
        Some(text) if text.len() <= 1024 => {
            for (slash, _) in
                text.trim_end_matches('/').rmatch_indices('/').filter(|(slash, _)| *slash > 0)
            {
                call.touch(Action::Remove, Extent::File, &Value::exact(&text[..slash]).at(path));
            }
        }
        _ => call.touch(Action::Remove, Extent::File, &Value::unknown().at(path)),
    }
}

fn transfer(call: &mut Call<'_>, name: &str, scan: &Scan<'_>, extent: Extent) {
    let here = Value { span: call.command.span, ..Value::exact(".") };
    let named = scan.values(&["t", "target-directory"]).last();
    let (sources, target) = match (named, &*scan.operands) {
        (Some(directory), sources) => (sources, directory),
        (None, only @ [_]) if name == "ln" => (only, &here),
        // A last word that is several holds sources too.
        (None, all @ [.., last]) if last.many => (all, *last),
        (None, [sources @ .., target]) => (sources, *target),
        (None, []) => return,
    };
    // No path is this long, and each source would copy it.
    let target = if target.text.len() > 4096 { &Value::unknown().at(target) } else { target };
    let is_file = scan.has(&["T", "no-target-directory"]);
    let last_name = target.text.rsplit('/').next().unwrap_or_default();
    let is_directory = !is_file
        && (named.is_some()
            || sources.len() > 1
            || matches!(last_name, "." | "..")
            || last_name.is_empty() && extent == Extent::File
            || target.text.is_empty());
    if !is_directory || target.shape != Shape::Exact {
        call.touch(
            Action::Write,
            if target.shape == Shape::Exact { extent } else { Extent::Tree },
            target,
        );
    }
    let is_symbolic = name == "ln" && scan.has(&["s", "symbolic"]);
    for source in sources {
        if !is_symbolic {
            call.touch(Action::Read, extent, source);
        }
        if name == "mv" {
            call.touch(Action::Remove, extent, source);
        }
        if is_file || target.shape != Shape::Exact {
            continue;
        }
        let entry = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        // A source such as `dir/.` or `~` lands in the target itself, or under a name not in the
        // text.
        let written = if source.shape == Shape::Exact && !matches!(entry, "" | "." | "..") {
            let separator =
                if target.text.is_empty() && target.base == Base::None { "" } else { "/" };
            Value { text: format!("{}{separator}{entry}", target.text).into(), ..target.clone() }
        } else {
            target.tree().at(target)
        };
        call.touch(Action::Write, extent, &written);
    }
}

fn dd(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    for arg in &args[1..] {
        let Some((key, _)) = arg.prefix().split_once('=').filter(|_| !arg.wild) else {
            call.touch(Action::Write, Extent::File, &Value::unknown().at(arg));
            continue;
        };
        let path = arg
            .literal()
            .map_or_else(Value::unknown, |text| Value::exact(&text[key.len() + 1..]))
            .at(arg);
        match key {
            "if" => call.touch(Action::Read, Extent::File, &path),
            "of" => call.output_file(&path),
            "bs" | "count" | "skip" | "status" if !arg.many => {}
            _ => call.unproven(arg.span, "is not an operand that is known to be read-only"),
        }
    }
}
