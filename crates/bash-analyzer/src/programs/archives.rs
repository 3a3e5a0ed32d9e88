//! Archivers and compressors, which are read-only when they list, test or print.

use super::flags::scan;
use super::readers::read_all;
use super::{Call, Operands, Program};
use crate::value::Value;
use crate::{Action, ConcernKind, Extent};

const TAR: Program = Program::new("tar", Operands::Text)
    .short_flags("af=jJOtvxz")
    .long_flags(
        "bzip2 exclude= extract file= full-time gunzip gzip list numeric-owner \
         strip-components= to-stdout verbose version wildcards xz zstd",
    )
    .examples(
        &["tar -tzf a.tgz", "tar tvf a.tar src", "tar -xOf a.tar README"],
        &["tar -xf a.tar", "tar cf a.tar src", "tar -tf host:a.tar", "tar -t -I ./x -f a"],
    );

const UNZIP: Program =
    Program::new("unzip", Operands::Text).short_flags("1clpqtvZ").ordered().examples(
        &["unzip -l a.zip", "unzip -p a.zip README"],
        &["unzip a.zip", "unzip a.zip -l", "unzip -l --l a.zip"],
    );

const COMPRESSOR: Program = Program::new("gzip", Operands::Files)
    .short_flags("#cdfklqtv")
    .long_flags("decompress list stdout test verbose version")
    .ordered()
    .examples(
        &["gzip -dc a.gz", "xz -l a.xz"],
        &["gzip a", "gunzip a.gz", "xz -l -d a.xz", "zstd -c a -o b"],
    );

pub(super) const TABLES: &[Program] = &[TAR, UNZIP, COMPRESSOR];

pub(super) fn judge(call: &mut Call<'_>, name: &str, args: &[Value<'_>]) {
    let only_reads = match name {
        "tar" => tar(call, &args[1..]),
        "unzip" => {
            let scan = scan(call, &UNZIP, &args[1..]);
            if let Some(&archive) = scan.operands.first() {
                // It matches wildcards in the archive's name itself.
                let is_pattern =
                    archive.literal().is_some_and(|path| path.contains(['*', '?', '[']));
                let unknown = Value::unknown().at(archive);
                read_all(call, Extent::File, &[if is_pattern { &unknown } else { archive }]);
            }
            no_late_flags(call, &scan.operands);
            scan.has(&["l", "v", "t", "p", "c", "Z"])
        }
        _ => {
            let scan = scan(call, &COMPRESSOR, &args[1..]);
            read_all(call, Extent::File, &scan.operands);
            no_late_flags(call, &scan.operands);
            // The last mode wins, so a listing must not be mixed with `-d`.
            let inspects = scan.has(&["l", "list", "t", "test"]) && !scan.has(&["d", "decompress"]);
            scan.has(&["c", "stdout"]) || inspects || scan.operands.is_empty()
        }
    };
    if !only_reads {
        call.concern(ConcernKind::Writes, args[0].span, "packs or unpacks files");
    }
}

fn no_late_flags(call: &mut Call<'_>, operands: &[&Value<'_>]) {
    if let Some(operand) = operands.iter().find(|operand| operand.may_be_flag()) {
        call.unproven(operand.span, super::flags::COULD_BE_FLAG);
    }
}

fn tar(call: &mut Call<'_>, args: &[Value<'_>]) -> bool {
    // In the old style, `tfv a` is `-tvf a`.
    let mut args = args.to_vec();
    if let Some(first) = args.first_mut().filter(|first| !first.may_be_flag()) {
        let Some(letters) = first
            .literal()
            .filter(|letters| letters.matches('f').count() <= 1 && !letters.contains('-'))
        else {
            return false;
        };
        first.text = format!(
            "-{}{}",
            letters.replace('f', ""),
            if letters.contains('f') { "f" } else { "" }
        )
        .into();
    }
    let scan = scan(call, &TAR, &args);
    let reads = scan.has(&["t", "list", "x", "extract"]);
    for archive in scan.values(&["f", "file"]).filter(|archive| !archive.is("-")) {
        let is_local = archive.base != crate::value::Base::None
            || archive.prefix().split(':').next().is_some_and(|start| start.contains('/'));
        if !is_local && archive.literal().is_none_or(|path| path.contains(':')) {
            call.unproven(archive.span, "could name an archive on another host");
        }
        if reads {
            call.touch(Action::Read, Extent::File, archive);
        }
    }
    if scan.has(&["x", "extract"]) {
        // To BSD's tar, a flag after a member's name is another name.
        scan.flags
            .iter()
            .any(|flag| matches!(flag.name, "O" | "to-stdout") && !flag.follows_operand)
    } else {
        scan.has(&["t", "list", "version"])
    }
}
