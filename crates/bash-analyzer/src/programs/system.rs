//! Tables for programs that work on text or report on the machine.

use super::Operands::{Files, None, Text};
use super::Program;
use super::table::{gnu, harmless};

pub(super) const TABLES: &[Program] = &[
    harmless("tr", Text, "cCdst", "complement delete squeeze-repeats truncate-set1")
        .ordered()
        .examples(&["tr -d '\\r'", "tr _ -x"], &[]),
    harmless("sleep", Text, "", "").examples(&["sleep 0.5"], &[]),
    harmless("which", Text, "as", "all").examples(&["which -a cargo"], &[]),
    harmless("basename", Text, "as=z", "multiple suffix= zero").ordered(),
    harmless("dirname", Text, "z", "zero"),
    harmless("seq", Text, "#f=s=w", "equal-width format= separator="),
    harmless("expr", Text, "#", "").ordered(),
    harmless("factor", Text, "", ""),
    harmless("yes", Text, "", ""),
    harmless(
        "numfmt",
        Text,
        "d=z",
        "delimiter= field= format= from= from-unit= grouping header? padding= round= suffix= \
         to= to-unit=",
    ),
    Program::new("bc", None).short_flags("lq"),
    gnu(
        "date",
        Text,
        "d=f<I?r<Ru",
        "date= debug file< iso-8601? reference< resolution rfc-3339= rfc-email set! universal \
         utc",
    )
    .examples(&["date -u +%F", "date -d '-1 day' +%s"], &["date -s tomorrow", "date 01010000"]),
    harmless("cal", Text, "13hjmy", ""),
    harmless("printenv", Text, "0", "null"),
    harmless("whereis", Text, "bms", ""),
    harmless("whoami", Text, "", ""),
    gnu("who", None, "abHq", "all boot count heading").examples(&["who"], &["who --lookup"]),
    gnu("lsb_release", None, "acdirs", "all codename description id release short"),
    gnu("lsblk", None, "abdfJlo=p", "all bytes fs json list nodeps output= paths"),
    Program::new("mount", None).examples(&["mount"], &["mount -a", "mount a"]),
    harmless("logname", Text, "", ""),
    harmless("id", Text, "gGnruz", "group groups name real user"),
    harmless("groups", Text, "", ""),
    harmless(
        "uname",
        Text,
        "aimnoprsv",
        "all kernel-name kernel-release kernel-version machine nodename operating-system \
         processor",
    ),
    // On macOS, `arch` runs its operand.
    gnu("arch", None, "", ""),
    gnu("hostname", None, "Is", "short")
        .examples(&["hostname"], &["hostname other", "hostname -F name"]),
    harmless("nproc", Text, "", "all ignore="),
    harmless("tty", Text, "s", ""),
    harmless("uptime", Text, "ps", "pretty since"),
    harmless("free", Text, "bghklmtw", "bytes giga human mega si total wide"),
    harmless(
        "df",
        Text,
        "aB=ghHiklmPt=Tx=",
        "all block-size= exclude-type= human-readable inodes local output? portability \
         print-type si total type=",
    ),
    harmless(
        "ps",
        Text,
        "#aAcC=defFg=G=hHjlLmMo=O=p=q=rs=t=Tu?U=vwx",
        "cols= forest format= no-header no-headers pid= ppid= sort= user=",
    )
    .examples(&["ps aux", "ps -eo pid,cmd --sort=-rss"], &[]),
    gnu(
        "pgrep",
        Text,
        "acd=fg=ilnoP=u=U=vx",
        "count exact full ignore-case list-full list-name newest oldest parent=",
    ),
    Program::new("ss", None)
        .short_flags("46aHlnpstuwx")
        .examples(&["ss -tlnp"], &["ss -K", "ss -D out"]),
    Program::new("lsof", Files)
        .short_flags("ai?nPp=s?t")
        .examples(&["lsof -nP -iTCP -sTCP:LISTEN", "lsof -ti :80"], &["lsof -i", "lsof -ni @host"]),
    Program::new("netstat", None)
        .short_flags("46alnptu")
        .examples(&["netstat -tlnp"], &["netstat -a"]),
    harmless("getconf", Text, "a", ""),
    harmless("locale", Text, "ackm", ""),
    gnu("lscpu", None, "J", "json"),
    Program::new("sw_vers", None).word_flags("buildVersion productName productVersion"),
];
