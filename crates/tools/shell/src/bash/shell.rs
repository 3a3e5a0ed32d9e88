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
    fn launch(&self, command: &str, report: Option<&Path>) -> Result<Launch, ToolError> {
        let name = self.name();
        let program = self.program.clone().ok_or_else(|| {
            ToolError::failed(format!(
                "The command was not run: {name} is not on PATH. Tell the user."
            ))
        })?;
        // No start-up files: they could give any name another meaning.
        let no_start_up_files = if self.is_zsh { "-f" } else { "--norc" };
        let mut args: Vec<OsString> = vec![no_start_up_files.into(), "-c".into(), "--".into()];
        if report.is_none() && command.len() <= LONGEST_ARGUMENT {
            args.extend([command.into(), name.into()]);
            return Ok(Launch { program, args, stdin: None });
        }
        args.extend([WRAPPER.as_str().into(), name.into(), report.unwrap_or(Path::new("")).into()]);
        Ok(Launch { program, args, stdin: Some([command.as_bytes(), b"\0"].concat()) })
    }
}
