//! How bash and zsh are started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use toolyard_core::ToolError;

use crate::run::{Launch, Syntax};

/// Linux takes no single argument over 128 KiB.
const LONGEST_ARGUMENT: usize = 100 << 10;

/// Reads the command from stdin, runs it, and reports where it ended: on `exit`, and afterwards in
/// case the command set a trap of its own. It is one line, so that errors count the command's lines.
static WRAPPER: LazyLock<String> =
    LazyLock::new(|| include_str!("wrapper.sh").lines().collect::<Vec<_>>().join("; "));

/// The signal that a dying host sends spares the first process of a PID namespace, so bubblewrap may
/// still go on to start the shell. The writing end of a pipe counts as readable only when its reader
/// has gone.
const EXIT_IF_THE_HOST_IS_GONE: &str = "builtin read -t 0 <&1 && builtin exit 1; ";

#[derive(Debug, Clone)]
pub(super) struct Shell {
    pub(super) is_zsh: bool,
    pub(super) program: Option<PathBuf>,
}

impl Shell {
    pub(super) fn name(&self) -> &'static str {
        if self.is_zsh { "zsh" } else { "bash" }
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
        let no_start_up_files = if self.is_zsh { "-f" } else { "--norc" };
        let mut args: Vec<OsString> = vec![no_start_up_files.into(), "-c".into(), "--".into()];
        let check = if is_wrapped && !self.is_zsh { EXIT_IF_THE_HOST_IS_GONE } else { "" };
        if report.is_none() && check.is_empty() && command.len() <= LONGEST_ARGUMENT {
            args.extend([command.into(), name.into()]);
            return Ok(Launch { program, args, stdin: None });
        }
        let script = format!("{check}{}", *WRAPPER);
        args.extend([script.into(), name.into(), report.unwrap_or(Path::new("")).into()]);
        Ok(Launch { program, args, stdin: Some([command.as_bytes(), b"\0"].concat()) })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_wrapped_shell_runs_nothing_once_its_host_is_gone() -> std::io::Result<()> {
        let shell = Shell { is_zsh: false, program: Some("bash".into()) };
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
