//! grep, rg and fd.

use super::flags::{Scan, scan};
use super::readers::{after_patterns, numbered_line, read_all, read_or_here};
use super::table::harmless;
use super::{Call, Operands, Program};
use crate::value::{Output, Shape, Value};
use crate::{Action, Extent};

pub(super) const GREP: Program = harmless(
    "grep",
    Operands::Files,
    "#aA=bB=cC=d=D=e=Ef<FGhHiIlLm=noPqrRsTUvVwxyzZ",
    "include= exclude= exclude-dir= after-context= basic-regexp before-context= binary \
         binary-files= byte-offset color? colour? context= count dereference-recursive devices= \
         directories= exclude-from< extended-regexp file< files-with-matches \
         files-without-match fixed-strings group-separator= ignore-case initial-tab \
         invert-match label= line-buffered line-number line-regexp max-count= no-filename \
         no-group-separator no-ignore-case no-messages null null-data only-matching perl-regexp \
         quiet recursive regexp= silent text with-filename word-regexp",
)
.examples(&["grep -rn --include=*.rs -e -x src", "grep \"$p\" $files"], &["grep x a > b"]);

/// zgrep is a shell script that evaluates its flags.
const ZGREP: Program = Program { harmless: false, ..GREP };

pub(super) const RG: Program = Program::new("rg", Operands::Trees)
    .short_flags("0.aA=bB=cC=d=e=E=f<Fg=hHiIj=lLm=M=nNopPqr=sSt=T=uUvVwx")
    .long_flags(
        "files glob= hidden type= after-context= before-context= binary block-buffered \
         byte-offset case-sensitive color= colors= column context= context-separator= count \
         count-matches crlf debug dfa-size-limit= encoding= engine= field-context-separator= \
         field-match-separator= file< files-with-matches files-without-match fixed-strings \
         follow glob-case-insensitive heading help iglob= ignore-case ignore-file< include-zero \
         invert-match json line-buffered line-number line-regexp max-columns= \
         max-columns-preview max-count= max-depth= maxdepth= max-filesize= mmap multiline \
         multiline-dotall no-column no-config no-context-separator no-filename no-follow \
         no-heading no-hidden no-ignore no-ignore-dot no-ignore-exclude no-ignore-files \
         no-ignore-global no-ignore-parent no-ignore-vcs no-line-number no-messages no-mmap \
         no-pcre2 no-require-git no-stats no-unicode null null-data one-file-system only-matching passthru \
         passthrough path-separator= pcre2 pcre2-version pretty quiet regex-size-limit= regexp= \
         replace= smart-case sort= sort-files sortr= stats stop-on-nonmatch text threads= trim \
         type-add= type-clear= type-list type-not= unrestricted version vimgrep with-filename \
         word-regexp",
    )
    .examples(
        &["rg -n -g '*.rs' -e -x src", "rg --files", "rg -- \"$p\""],
        &["rg --pre ./x a", "rg -z a", "rg --hostname-bin=x a", "rg \"$p\""],
    );

pub(super) const FD: Program = Program::new("fd", Operands::Trees)
    .short_flags("01ac=d=e=E=FghHiIj=Lo=pqsS=t=uV")
    .long_flags(
        "absolute-path and= case-sensitive changed-before= changed-within= color= exact-depth= \
         exclude= extension= fixed-strings follow format= full-path glob help hidden \
         ignore-case ignore-file< max-depth= max-results= min-depth= no-ignore no-ignore-parent \
         no-ignore-vcs one-file-system owner= print0 prune quiet regex search-path= show-errors \
         size= strip-cwd-prefix? threads= type= unrestricted version",
    )
    .examples(&["fd -H -e rs main src"], &["fd -x rm", "fd -HX rm", "fd --exec-batch=rm"]);

pub(super) fn grep(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let is_rg = name == "rg";
    let scan = scan(
        call,
        if is_rg {
            &RG
        } else if name == "zgrep" {
            &ZGREP
        } else {
            &GREP
        },
        &args[1..],
    );
    let has_no_pattern = scan.has(&["e", "regexp", "f", "file", "files", "type-list"]);
    let patterns = usize::from(!has_no_pattern);
    let paths = after_patterns(&scan, patterns);
    // To rg, `-f=list` is `-f list`.
    for list in scan.values(&["f"]).filter(|_| is_rg) {
        if let Some(path) = list.text.strip_prefix('=') {
            call.touch(Action::Read, Extent::File, &Value { text: path.into(), ..list.clone() });
        }
    }
    let recurses =
        is_rg || scan.has(&["r", "R", "recursive", "dereference-recursive", "d", "directories"]);
    let is_query = scan.has(&["help", "version", "V", "type-list"]);
    let is_filter = is_rg
        && paths.is_empty()
        && call.is_input_piped
        && call.programs == 1
        && !scan.has(&["files", "f", "file"]);
    if recurses && !is_query && !is_filter {
        read_or_here(call, Extent::Tree, &scan, patterns);
    } else {
        read_all(call, Extent::File, paths);
    }
    if !scan.has_unlisted_flag {
        call.outcome.answer = Some("No matches found");
    }
    if call.is_output_used {
        call.outcome.output = output(call, &scan, patterns, recurses);
    }
}

fn output(call: &Call<'_>, scan: &Scan<'_>, patterns: usize, recurses: bool) -> Option<Output> {
    const MATCHING: [&str; 9] = ["e", "E", "F", "P", "i", "v", "w", "x", "s"];
    const CHOOSING: [&str; 15] = [
        "l",
        "L",
        "files",
        "files-with-matches",
        "r",
        "R",
        "I",
        "g",
        "glob",
        "t",
        "type",
        "hidden",
        "include",
        "exclude",
        "exclude-dir",
    ];
    let paths = after_patterns(scan, patterns);
    let has_only = |more: &[&str]| {
        !scan.is_unsure
            && scan
                .flags
                .iter()
                .all(|flag| MATCHING.contains(&flag.name) || more.contains(&flag.name))
    };
    if scan.has(&["l", "files", "files-with-matches"]) && has_only(&CHOOSING) && paths.len() <= 8 {
        let here = Value::exact(".");
        let trees = paths.iter().copied().chain(scan.may_end_after(patterns).then_some(&here));
        return Some(Output {
            items: trees.map(|tree| Value { wild: true, ..tree.tree() }).collect(),
            is_nul_separated: false,
        });
    }
    // The message about a binary file holds its name, which must not turn into a flag.
    let is_inert = |path: &&Value<'_>| {
        !path.may_be_flag() && !path.text.contains([' ', '\t', '\n', '*', '?', '['])
    };
    match paths {
        _ if recurses => None,
        [] | [Value { shape: Shape::Exact, wild: false, .. }]
            if scan.has(&["c"]) && has_only(&["c"]) =>
        {
            Some(Output::lines_of(Value { many: true, ..Value::number() }))
        }
        [] | [Value { shape: Shape::Exact, wild: false, .. }]
            if scan.has(&["n"]) && has_only(&["n", "m"]) && paths.iter().all(is_inert) =>
        {
            Some(Output::lines_of(numbered_line()))
        }
        [] if has_only(&[]) => call
            .input
            .filter(|input| {
                !input.is_nul_separated && input.items.iter().all(|item| item.shape == Shape::Under)
            })
            .cloned(),
        _ => None,
    }
}

pub(super) fn fd(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let runs =
        |arg: &Value<'_>| matches!(arg.literal(), Some("-x" | "-X" | "--exec" | "--exec-batch"));
    let (own, inner) = args.split_at(args.iter().position(runs).unwrap_or(args.len()));
    let scan = scan(call, &FD, own.get(1..).unwrap_or_default());
    read_or_here(call, Extent::Tree, &scan, 1);
    for path in scan.values(&["search-path"]) {
        call.touch(Action::Read, Extent::Tree, path);
    }
    call.command.needs_exact_rule |= scan.has_unlisted_flag || !inner.is_empty();
    if let [flag, command @ ..] = inner {
        call.unproven(flag.span, "runs a command for the files that it finds");
        call.may_unwrap = false;
        let fill = |arg: &Value<'_>| arg.text.contains('{');
        let mut command: Vec<_> = command
            .iter()
            .map(|arg| if fill(arg) { Value::unknown().at(arg) } else { arg.clone() })
            .collect();
        command.push(Value { span: flag.span, ..Value::anything() });
        super::run_external(call, &command);
        call.outcome.answer = None;
    }
    call.outcome.output = None;
}
