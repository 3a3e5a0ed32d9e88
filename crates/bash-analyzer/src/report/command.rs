use super::{Action, Glob, Location, PathUse, Span};

/// One simple command, together with its wrappers: `timeout 5 cargo test` is one command, and so is
/// `find . -exec rm {} +`.
///
/// Commands inside it that are shell code (substitutions, the script of `bash -c`) are listed on
/// their own and judged on their own. Shell syntax with an effect but no program (an assignment, a
/// loop's redirect, arithmetic on unknown values) is listed as a command too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub(crate) span: Span,
    pub(crate) text: String,
    pub(crate) allow_forms: Vec<String>,
    pub(crate) deny_forms: Vec<String>,
    pub(crate) needs_exact_rule: bool,
    pub(crate) suggested_prefix: Option<String>,
    pub(crate) file_command: bool,
    pub(crate) concerns: Vec<Concern>,
    pub(crate) operands: Vec<PathUse>,
    pub(crate) redirects: Vec<PathUse>,
    pub(crate) flag_globs: Vec<Glob>,
    pub(crate) git_directories: Vec<Location>,
    pub(crate) programs: Vec<String>,
}

impl Command {
    /// Where it stands in the line.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Its assignments and words as typed, with one space between them and without redirects.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The texts that an allow rule may match: [`text`](Self::text), then what is left as its safe
    /// variables (`LANG=C`) and each safe wrapper (`timeout 5`) come off the front.
    pub fn allow_forms(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.text).chain(&self.allow_forms).map(String::as_str)
    }

    /// Further texts that only deny and ask rules should see: behind any variable or wrapper
    /// (`env`, `sudo`, `xargs -n1`, `find -exec`), without the program's directory or git's global
    /// options, and with quotes removed and known variables filled in.
    pub fn deny_forms(&self) -> impl Iterator<Item = &str> {
        self.deny_forms.iter().map(String::as_str)
    }

    /// Whether a rule with a wildcard must not allow it, because its arguments run another command
    /// or delete files (`watch`, `setsid`, `ionice`, `flock`, `find -exec`, `find -delete`).
    pub fn needs_exact_rule(&self) -> bool {
        self.needs_exact_rule
    }

    /// The first words of an allow form, for a narrow rule: `cargo test`. `None` where only the
    /// exact text is narrow enough (`python -c …`, `sudo …`), and where the program is read-only.
    pub fn suggested_prefix(&self) -> Option<&str> {
        self.suggested_prefix.as_deref()
    }

    /// Whether the text alone shows it to be read-only, redirects included.
    pub fn is_read_only(&self) -> bool {
        self.concerns.is_empty() && self.redirects.iter().all(|path| path.action == Action::Read)
    }

    /// Whether it is read-only apart from two things that the caller must then check: where its
    /// [`redirects`](Self::redirects) write, and that none of its
    /// [`flag_globs`](Self::flag_globs) matches a name that starts with a dash.
    pub fn program_is_read_only(&self) -> bool {
        self.concerns.iter().all(|concern| concern.kind == ConcernKind::FlagGlob)
    }

    /// Whether the text does not tell what would run: `"$tool" x`, `eval "$code"`, `… | sh`.
    pub fn is_opaque(&self) -> bool {
        self.has(ConcernKind::Opaque)
    }

    /// Whether it is a plain `mkdir`, `touch`, `rm`, `rmdir`, `mv`, `cp` or `sed` that does nothing
    /// but what its [`operands`](Self::operands) say, given that its flag globs match no flag.
    pub fn is_file_command(&self) -> bool {
        self.file_command
    }

    /// Why it is not read-only, apart from redirects that write.
    pub fn concerns(&self) -> &[Concern] {
        &self.concerns
    }

    /// The paths that the program is known to touch. One that runs code can touch any other.
    ///
    /// Where the text leaves a choice, each possibility is listed: `cd a; cat x` reads `a/x` or, if
    /// `cd` fails, `x`, and `cp a b` writes `b` or `b/a`.
    pub fn operands(&self) -> &[PathUse] {
        &self.operands
    }

    /// The files that the shell opens for it, and those that `tee` writes. `/dev/null` and the
    /// standard streams are left out.
    pub fn redirects(&self) -> &[PathUse] {
        &self.redirects
    }

    /// Unquoted globs that would turn into flags if the directory held a name such as `-o.txt`.
    /// See [`Glob::matches_flag`].
    pub fn flag_globs(&self) -> &[Glob] {
        &self.flag_globs
    }

    /// If it runs git: each directory from which git might look for a repository (after `cd` and
    /// `-C`), and any that `--git-dir` or `--work-tree` names. Otherwise empty.
    pub fn git_directories(&self) -> &[Location] {
        &self.git_directories
    }

    /// The programs that it is known to start, wrappers included, by name or by path as they are
    /// given. The shell's own commands are left out.
    #[doc(hidden)] // For `toolyard-shell`, which checks where `PATH` leads.
    pub fn programs(&self) -> &[String] {
        &self.programs
    }

    pub(crate) fn has(&self, kind: ConcernKind) -> bool {
        self.concerns.iter().any(|concern| concern.kind == kind)
    }

    /// Whether both are the same text, seen with different values of a loop's variable.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        (self.span, &self.text, &self.allow_forms) == (other.span, &other.text, &other.allow_forms)
    }

    pub(crate) fn absorb(&mut self, twin: Self) {
        fn add<T: PartialEq>(items: &mut Vec<T>, mut more: Vec<T>) {
            // What does not depend on the variable is already among the first few.
            more.retain(|item| !items.iter().take(32).any(|known| known == item));
            items.append(&mut more);
        }
        self.needs_exact_rule |= twin.needs_exact_rule;
        self.file_command &= twin.file_command;
        add(&mut self.deny_forms, twin.deny_forms);
        add(&mut self.concerns, twin.concerns);
        add(&mut self.operands, twin.operands);
        add(&mut self.redirects, twin.redirects);
        add(&mut self.flag_globs, twin.flag_globs);
        add(&mut self.git_directories, twin.git_directories);
        add(&mut self.programs, twin.programs);
    }

    /// Shell syntax that is listed only for the sake of one concern.
    pub(crate) fn of_concern(text: &str, concern: Concern) -> Self {
        Self {
            span: concern.span,
            text: text.to_owned(),
            concerns: vec![concern],
            ..Self::default()
        }
    }
}

/// One reason why a command is not read-only.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Concern {
    pub(crate) kind: ConcernKind,
    pub(crate) span: Span,
    pub(crate) message: &'static str,
}

impl Concern {
    /// What sort of reason it is.
    pub fn kind(&self) -> ConcernKind {
        self.kind
    }

    /// The text at fault.
    pub fn span(&self) -> Span {
        self.span
    }

    /// The reason in words, to follow the text at fault: "is not a known read-only flag".
    pub fn message(&self) -> &str {
        self.message
    }
}

/// The sorts of [`Concern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConcernKind {
    /// It writes or removes files.
    Writes,
    /// It uses the network.
    Network,
    /// It runs a program or script whose effects are not known.
    RunsCode,
    /// It changes how later commands behave.
    ChangesShell,
    /// The program is known, but a flag or a value is not.
    Unproven,
    /// A glob could expand to a flag with which the program does more.
    FlagGlob,
    /// The text does not tell what would run.
    Opaque,
}
