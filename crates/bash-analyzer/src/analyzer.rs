use crate::{Analysis, Program, programs, variables, walk};

/// Analyses a bash command line with the built-in knowledge of programs.
pub fn analyze(line: &str) -> Analysis {
    Analyzer::new().analyze(line)
}

/// The shell that will run the line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shell {
    /// Bash, not interactive, with its default options.
    #[default]
    Bash,
    /// Zsh. The line is still parsed as bash, and whatever zsh reads differently (variables, most
    /// builtins, `=name`, `**`) is not read-only.
    Zsh,
}

/// An analyzer with settings. Making one costs nothing.
///
/// ```
/// use toolyard_bash_analyzer::{Analyzer, Operands, Program};
///
/// const TOKEI: Program = Program::new("tokei", Operands::Trees)
///     .short_flags("ft=")
///     .long_flags("files types=")
///     .examples(&["tokei -f -t Rust src"], &["tokei --unheard-of"]);
///
/// let analyzer = Analyzer::new().program(TOKEI);
/// assert!(analyzer.analyze("tokei --files | head").is_read_only());
/// assert!(analyzer.failing_examples().is_empty());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Analyzer {
    pub(crate) shell: Shell,
    pub(crate) programs: Vec<Program>,
    pub(crate) inherited: Vec<String>,
}

impl Analyzer {
    /// An analyzer for bash with the built-in knowledge of programs.
    pub const fn new() -> Self {
        Self { shell: Shell::Bash, programs: Vec::new(), inherited: Vec::new() }
    }

    /// Sets the shell that will run the lines.
    #[must_use]
    pub fn shell(mut self, shell: Shell) -> Self {
        self.shell = shell;
        self
    }

    /// Adds a read-only program. It takes the place of a built-in table with the same name.
    #[must_use]
    pub fn program(mut self, program: Program) -> Self {
        self.programs.push(program);
        self
    }

    /// Names variables that the shell inherits, which need not be in upper case. They were set for
    /// its programs, so even a plain assignment to one changes what those do.
    #[doc(hidden)] // For `toolyard-shell`.
    #[must_use]
    pub fn inheriting(mut self, names: Vec<String>) -> Self {
        self.inherited = names;
        self
    }

    /// Whether setting this shell variable can change what runs.
    pub(crate) fn is_special(&self, name: &str) -> bool {
        variables::is_special(name) || self.inherited.iter().any(|each| each == name)
    }

    /// Says what the line would do.
    pub fn analyze(&self, line: &str) -> Analysis {
        walk::analyze(self, line)
    }

    /// The [examples](Program::examples) of all tables, built in or added, that get the wrong
    /// verdict.
    pub fn failing_examples(&self) -> Vec<&'static str> {
        let examples = self.programs.iter().chain(programs::tables()).flat_map(Program::verdicts);
        examples
            .filter(|(line, read_only)| self.analyze(line).is_read_only() != *read_only)
            .map(|(line, _)| line)
            .collect()
    }
}
