//! Tables for programs that read files.

use super::Operands::{Files, InputThenOutput, Trees};
use super::Program;
use super::table::{gnu, harmless};

const fn checksum(name: &'static str) -> Program {
    harmless(
        name,
        Files,
        "bctwz",
        "binary check ignore-missing quiet status strict tag text warn zero",
    )
}

const fn decompressor(name: &'static str) -> Program {
    Program::new(name, Files).short_flags("fq")
}

pub(super) const TABLES: &[Program] = &[
    harmless("head", Files, "#c=n=qvz", "bytes= lines= quiet silent verbose zero-terminated")
        .examples(&["head -20 a", "head -n \"$n\" \"$f\""], &["head a > b"]),
    harmless(
        "ls",
        Files,
        "1aAbBcCdDefFgGhHiI=klLmnNoOpqQrRsStT=uUvw=xXZ@",
        "all almost-all author block-size= classify? color? context dereference \
         dereference-command-line directory escape file-type format= full-time \
         group-directories-first hide= hide-control-chars human-readable hyperlink? ignore= \
         ignore-backups indicator-style= inode kibibytes literal no-group numeric-uid-gid \
         quote-name quoting-style= recursive reverse show-control-chars si size sort= tabsize= \
         time= time-style= width= zero",
    )
    .examples(&["ls -la src", "ls --col=never *"], &["./ls"]),
    harmless(
        "cat",
        Files,
        "AbeEnstTuv",
        "number number-nonblank show-all show-ends show-nonprinting show-tabs squeeze-blank",
    )
    .examples(&["cat -n a b"], &["cat < /dev/tcp/localhost/1"]),
    harmless(
        "tail",
        Files,
        "#c=fFn=qrs=vz",
        "bytes= follow? lines= max-unchanged-stats= pid= quiet retry silent sleep-interval= \
         verbose zero-terminated",
    )
    .examples(&["tail -n +5 a"], &[]),
    harmless("wc", Files, "clLmw", "bytes chars lines max-line-length total= words")
        .examples(&["wc -l *.rs"], &[]),
    harmless(
        "nl",
        Files,
        "b=d=f=h=i=l=n=ps=v=w=",
        "body-numbering= footer-numbering= header-numbering= join-blank-lines= line-increment= \
         no-renumber number-format= number-separator= number-width= section-delimiter= \
         starting-line-number=",
    )
    .examples(&["nl -ba a"], &[]),
    gnu(
        "sort",
        Files,
        "bcCdfghik=mMno>rRsS=t=uVz",
        "batch-size= buffer-size= check? compress-program! debug dictionary-order \
         field-separator= files0-from! general-numeric-sort human-numeric-sort ignore-case \
         ignore-leading-blanks ignore-nonprinting key= merge month-sort numeric-sort output> \
         parallel= random-sort random-source< reverse sort= stable temporary-directory! unique \
         version-sort zero-terminated",
    )
    .examples(
        &["sort -rnu a", "sort -to -k2 a", "sort --rev a"],
        &["sort -ro b a", "sort --o b a", "sort --compress=x a", "sort *"],
    ),
    gnu(
        "uniq",
        InputThenOutput,
        "cdDf=is=uw=z",
        "all-repeated? check-chars= count group? ignore-case repeated skip-chars= skip-fields= \
         unique zero-terminated",
    )
    .examples(&["uniq -c a"], &["uniq a b", "uniq src/*", "uniq a -c"]),
    harmless(
        "cut",
        Files,
        "b=c=d=f=nswz",
        "bytes= characters= complement delimiter= fields= only-delimited output-delimiter= \
         zero-terminated",
    )
    .examples(&["cut -d- -f1 a"], &[]),
    harmless(
        "diff",
        Files,
        "#abBcC=dD=eEF=iI=nNpPqrsS=tTuU=vwW=x=X<yZ",
        "brief changed-group-format= color? context? ed exclude= exclude-from< expand-tabs \
         from-file< ignore-all-space ignore-blank-lines ignore-case ignore-matching-lines= \
         ignore-space-change ignore-tab-expansion ignore-trailing-space initial-tab label= \
         left-column line-format= minimal new-file new-group-format= new-line-format= \
         no-dereference normal old-group-format= old-line-format= recursive \
         report-identical-files show-c-function show-function-line= side-by-side \
         speed-large-files strip-trailing-cr suppress-common-lines tabsize= text to-file< \
         unchanged-group-format= unchanged-line-format= unified? width=",
    )
    .examples(&["diff -ru a b", "diff <(sort a) <(sort b)"], &["diff a b | patch"]),
    harmless("cmp", Files, "bi=ln=s", "bytes= ignore-initial= print-bytes quiet silent verbose"),
    harmless(
        "comm",
        Files,
        "123iz",
        "check-order nocheck-order output-delimiter= total zero-terminated",
    ),
    harmless(
        "join",
        Files,
        "1=2=a=e=ij=o=t=v=z",
        "check-order header ignore-case nocheck-order zero-terminated",
    ),
    harmless("paste", Files, "d=sz", "delimiters= serial zero-terminated"),
    harmless("tac", Files, "brs=", "before regex separator="),
    harmless("rev", Files, "", ""),
    harmless("fold", Files, "#bsw=", "bytes spaces width="),
    harmless(
        "fmt",
        Files,
        "#cg=p=stuw=",
        "crown-margin goal= prefix= split-only tagged-paragraph uniform-spacing width=",
    ),
    harmless("expand", Files, "#it=", "initial tabs="),
    harmless("unexpand", Files, "#at=", "all first-only tabs="),
    harmless(
        "column",
        Files,
        "c=eJLnN=o=R=s=tx",
        "fillrows json output-separator= output-width= separator= table table-columns= \
         table-right=",
    ),
    harmless(
        "pr",
        Files,
        "#adFh=Jl=mn?o=rs?tTw=W=",
        "columns= header= length= merge omit-header width=",
    ),
    harmless("tsort", Files, "", ""),
    harmless(
        "od",
        Files,
        "A=abcdfhij=lN=osS=t=vw?x",
        "address-radix= endian= format= output-duplicates read-bytes= skip-bytes= strings? \
         width?",
    ),
    harmless("hexdump", Files, "bcCde=f<n=os=vx", "canonical format= length= no-squeezing skip="),
    harmless("strings", Files, "#ade=fn=ot=w", "all bytes= data encoding= print-file-name radix="),
    Program::new("xxd", InputThenOutput)
        .word_flags("a b c= cols= C d e E g= g1 g2 g4 i l= len= o= p plain ps r s= seek= u")
        .examples(&["xxd -l 64 a", "xxd -r -p"], &["xxd a b", "xxd -ps a b"]),
    gnu("base64", Files, "dDw=", "decode ignore-garbage wrap=")
        .examples(&["base64 -d a"], &["base64 -o b a"]),
    harmless("base32", Files, "diw=", "decode ignore-garbage wrap="),
    gnu(
        "shuf",
        Files,
        "i=n=o>rz",
        "head-count= input-range= output> random-source< repeat zero-terminated",
    )
    .examples(&["shuf -n1 a"], &["shuf -o b a"]),
    gnu("iconv", Files, "cf=lo>st=", "from-code= list output> silent to-code=")
        .examples(&["iconv -f latin1 -t utf8 a"], &["iconv -o b a"]),
    checksum("md5sum"),
    checksum("sha1sum"),
    checksum("sha224sum"),
    checksum("sha256sum").examples(&["sha256sum -c sums"], &[]),
    checksum("sha384sum"),
    checksum("sha512sum"),
    checksum("b2sum"),
    checksum("shasum").short_flags("a=bct"),
    checksum("cksum").short_flags("a=c"),
    harmless("sum", Files, "rs", "sysv"),
    harmless("md5", Files, "qr", ""),
    harmless("stat", Files, "c=f?Ltx", "cached= dereference file-system format= printf= terse")
        .examples(&["stat -c %s a"], &[]),
    gnu(
        "file",
        Files,
        "0bEF=hiIkLnNr",
        "brief compile! dereference extension keep-going mime mime-encoding mime-type \
         no-dereference no-pad print0 raw separator=",
    )
    .examples(&["file -b a", "file $(which ls)"], &["file -C -m magic", "file \"$f\""]),
    harmless(
        "du",
        Trees,
        "0aAbB=cd=DhHklLmPsSt=xX<",
        "all apparent-size block-size= bytes count-links dereference exclude= exclude-from< \
         human-readable inodes max-depth= null one-file-system separate-dirs si summarize \
         threshold= time? time-style= total",
    )
    .examples(&["du -sh *"], &[]),
    harmless(
        "realpath",
        Files,
        "eLmPqsz",
        "canonicalize-existing canonicalize-missing logical no-symlinks physical quiet \
         relative-base= relative-to= strip zero",
    ),
    harmless(
        "readlink",
        Files,
        "efmnqsvz",
        "canonicalize canonicalize-existing canonicalize-missing no-newline quiet silent \
         verbose zero",
    ),
    Program::new("tree", Trees)
        .short_flags("aAcCdDfFghiI=JlL=nNo>pP=qQrsStuUvxX")
        .long_flags(
            "charset= device dirsfirst du filelimit= filesfirst gitignore help ignore-case inodes \
         matchdirs noreport prune si sort= timefmt= version",
        )
        .examples(
            &["tree -a -L 2 -I 'target|.git' src"],
            &["tree -o out", "tree -Lo 2 out", "tree -R -H . -L 1"],
        ),
    Program::new("gofmt", Trees)
        .word_flags("d e l s")
        .examples(&["gofmt -l ."], &["gofmt -l -w .", "gofmt -cpuprofile=x ."]),
    Program::new("zipinfo", Files).short_flags("12hlmstTvz"),
    decompressor("zcat").examples(&["zcat a.gz"], &[]),
    decompressor("bzcat"),
    decompressor("xzcat"),
    decompressor("zstdcat").examples(&[], &["zstdcat -o b a.zst"]),
];
