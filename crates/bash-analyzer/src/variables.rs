//! Which variables may be set without changing what runs.

use crate::value::Value;

/// Whether `name=value` in a program's environment changes no more than how it reports.
pub(crate) fn is_safe_to_export(name: &str, value: &Value<'_>) -> bool {
    let literal = value.literal();
    match name {
        "TZ"
        | "NO_COLOR"
        | "FORCE_COLOR"
        | "CLICOLOR"
        | "CLICOLOR_FORCE"
        | "COLORTERM"
        | "COLUMNS"
        | "LINES"
        | "LS_COLORS"
        | "LSCOLORS"
        | "GREP_COLOR"
        | "GREP_COLORS"
        | "TIME_STYLE"
        | "QUOTING_STYLE"
        | "BLOCK_SIZE"
        | "BLOCKSIZE"
        | "CI"
        | "NODE_ENV"
        | "RUST_LOG"
        | "RUST_BACKTRACE"
        | "CARGO_TERM_COLOR"
        | "GOOS"
        | "GOARCH"
        | "CGO_ENABLED"
        | "GO111MODULE"
        | "PYTHONUNBUFFERED"
        | "PYTHONDONTWRITEBYTECODE"
        | "GIT_OPTIONAL_LOCKS"
        | "GIT_TERMINAL_PROMPT"
        | "TERM" => true,
        "PAGER" | "GIT_PAGER" => matches!(literal, Some("" | "cat")),
        // In some encodings a backslash can be half of a character, and then quotes end elsewhere.
        "LANG" | "LANGUAGE" | "LC_ALL" | "LC_COLLATE" | "LC_CTYPE" | "LC_MESSAGES"
        | "LC_NUMERIC" | "LC_TIME" => literal.is_some_and(|locale| {
            matches!(locale, "" | "C" | "POSIX")
                || !locale.contains(['/', '@'])
                    && locale.matches('.').count() == 1
                    && [".UTF-8", ".utf8", ".utf-8"].iter().any(|end| locale.ends_with(end))
        }),
        _ => false,
    }
}

/// Whether the line may find the name already set, by the shell or the environment. The text of
/// `OSTYPE` is harmless, but arithmetic on it evaluates `linux`, which the line could set.
pub(crate) fn may_be_inherited(name: &str) -> bool {
    name == "_" || name.len() > 1 && !name.contains(|c: char| c.is_ascii_lowercase())
}

/// Whether the shell gives the name a meaning, or the programs that are judged read-only would
/// heed it if it were already exported. Even a plain assignment to one of these is unsafe.
pub(crate) fn is_special(name: &str) -> bool {
    const STARTS: [&str; 27] = [
        "BASH",
        "LD_",
        "DYLD_",
        "GIT_",
        "XDG_",
        "LC_",
        "COMP_",
        "HIST",
        "LESS",
        "AWK",
        "GAWK",
        "PERL",
        "PYTHON",
        "RUBY",
        "NODE_",
        "NPM_",
        "npm_",
        "PIP_",
        "JAVA",
        "_JAVA",
        "JDK_",
        "SSH_",
        "MALLOC_",
        "GLIBC_",
        "TEXTDOMAIN",
        "READLINE_",
        "ZSTD",
    ];
    const ENDS: [&str; 11] = [
        "PAGER",
        "EDITOR",
        "OPTS",
        "OPTIONS",
        "_OPT",
        "_HOME",
        "_CONFIG",
        "CONFIG_PATH",
        "LIBRARY_PATH",
        "_PROXY",
        "_proxy",
    ];
    match name {
        "PATH"
        | "CDPATH"
        | "FPATH"
        | "GCONV_PATH"
        | "LOCPATH"
        | "NLSPATH"
        | "CLASSPATH"
        | "MAILPATH"
        | "HOME"
        | "PWD"
        | "OLDPWD"
        | "IFS"
        | "ENV"
        | "SHELL"
        | "ZDOTDIR"
        | "VISUAL"
        | "BROWSER"
        | "LANG"
        | "LANGUAGE"
        | "TMPDIR"
        | "GLOBIGNORE"
        | "GLOBSORT"
        | "EXECIGNORE"
        | "POSIXLY_CORRECT"
        | "PROMPT_COMMAND"
        | "PS0"
        | "PS1"
        | "PS2"
        | "PS3"
        | "PS4"
        | "_"
        | "RANDOM"
        | "SRANDOM"
        | "SECONDS"
        | "EPOCHSECONDS"
        | "EPOCHREALTIME"
        | "LINENO"
        | "OPTIND"
        | "OPTERR"
        | "MAILCHECK"
        | "UID"
        | "EUID"
        | "PPID"
        | "GROUPS"
        | "SHLVL"
        | "FUNCNAME"
        | "FUNCNEST"
        | "DIRSTACK"
        | "PIPESTATUS"
        | "TMOUT"
        | "TAPE"
        | "GZIP"
        | "BZIP"
        | "BZIP2"
        | "XZ_DEFAULTS"
        | "UNZIP"
        | "UNZIPOPT"
        | "ZIPINFO"
        | "GREP"
        | "MAGIC"
        | "NULLCMD"
        | "READNULLCMD"
        | "VERSION_CONTROL"
        | "SIMPLE_BACKUP_SUFFIX"
        | "_POSIX2_VERSION" => true,
        _ => {
            STARTS.iter().any(|start| name.starts_with(start))
                || ENDS.iter().any(|end| name.ends_with(end))
        }
    }
}
