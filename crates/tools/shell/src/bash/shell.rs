//! How bash, zsh and sh are started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use toolyard_core::ToolError;

use crate::run::{Launch, Syntax};

/// Linux takes no single argument over 128 KiB.
const LONGEST_ARGUMENT: usize = 100 << 10;

/// Reads the command from stdin, runs it, and reports where it ended: on `exit`, and afterwards in
/// case the command set a trap of its own. It is one line, so that errors count the command's lines.
static WRAPPER: LazyLock<String> = LazyLock::new(|| one_line(include_str!("wrapper.sh")));
/// The same with nothing but POSIX's syntax.
static SH_WRAPPER: LazyLock<String> = LazyLock::new(|| one_line(include_str!("sh_wrapper.sh")));

fn one_line(script: &str) -> String {
    script.lines().collect::<Vec<_>>().join("; ")
}

/// The signal that a dying host sends spares the first process of a PID namespace, so bubblewrap may
/// still go on to start the shell. The writing end of a pipe counts as readable only when its reader
/// has gone.
const EXIT_IF_THE_HOST_IS_GONE: &str = "builtin read -t 0 <&1 && builtin exit 1; ";

#[derive(Debug, Clone)]
pub(super) struct Shell {
    pub(super) kind: Kind,
    pub(super) program: Option<PathBuf>,
    /// The host named the program, which may be a wrapper that enters a container.
    pub(super) is_hosts_choice: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Bash,
    Zsh,
    Sh,
}

impl Shell {
    pub(super) fn find(kind: Kind) -> Self {
        let mut shell = Self { kind, program: None, is_hosts_choice: false };
        shell.program = crate::find_program(shell.name());
        shell
    }

    pub(super) fn name(&self) -> &'static str {
        match self.kind {
            Kind::Bash => "bash",
            Kind::Zsh => "zsh",
            Kind::Sh => "sh",
        }
    }
}

impl Syntax for Shell {
    fn launch(
        &self,
        command: &str,
        report: Option<&Path>,
        is_wrapped: bool,
    ) -> Result<Launch, ToolError> {
        let name = self.name();
        let program = self.program.clone().ok_or_else(|| {
            ToolError::failed(format!(
                "The command was not run: {name} is not on PATH. Tell the user."
            ))
        })?;
        // No start-up files: they could give any name another meaning.
        let mut args: Vec<OsString> = match self.kind {
            Kind::Bash => vec!["--norc".into()],
            Kind::Zsh => vec!["-f".into()],
            Kind::Sh => Vec::new(),
        };
        args.extend(["-c".into(), "--".into()]);
        let can_check = is_wrapped && self.kind == Kind::Bash;
        let check = if can_check { EXIT_IF_THE_HOST_IS_GONE } else { "" };
        if report.is_none() && check.is_empty() && command.len() <= LONGEST_ARGUMENT {
            args.extend([command.into(), name.into()]);
            return Ok(Launch { program, args, stdin: None });
        }
        let (wrapper, end) =
            if self.kind == Kind::Sh { (&*SH_WRAPPER, b"\n") } else { (&*WRAPPER, b"\0") };
        let script = format!("{check}{wrapper}");
        args.extend([script.into(), name.into(), report.unwrap_or(Path::new("")).into()]);
        if self.kind == Kind::Sh {
            // Its wrapper puts the command's lines together again, and has no way to spell a newline.
            args.push("\n".into());
        }
        Ok(Launch { program, args, stdin: Some([command.as_bytes(), end].concat()) })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_wrapped_shell_runs_nothing_once_its_host_is_gone() -> std::io::Result<()> {
        let shell = Shell::find(Kind::Bash);
        for is_host_alive in [true, false] {
            let launch = shell.launch("exit 7", None, true);
            let launch = launch.map_err(|error| std::io::Error::other(error.message()))?;
            let (stdin, mut feeder) = std::io::pipe()?;
            feeder.write_all(&launch.stdin.unwrap_or_default())?;
            let (reader, stdout) = std::io::pipe()?;
            let _reader = is_host_alive.then_some(reader);
            let mut bash = Command::new(launch.program);
            let status = bash.args(launch.args).stdin(stdin).stdout(stdout).status()?;
            assert_eq!(status.code(), Some(if is_host_alive { 7 } else { 1 }));
        }
        Ok(())
    }
}
