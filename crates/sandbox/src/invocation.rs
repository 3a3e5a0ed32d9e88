use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program to confine, with its arguments, its directory and its whole environment. Nothing is inherited.
#[derive(Clone)]
#[must_use]
pub struct Invocation {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) directory: PathBuf,
    pub(crate) env: BTreeMap<OsString, OsString>,
}

impl Invocation {
    /// Runs `program` in `directory`, an absolute path. A bare name is looked up on the `PATH` given to [`Self::envs`].
    pub fn new(program: impl Into<OsString>, directory: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            directory: directory.into(),
            env: BTreeMap::new(),
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds environment variables. The sandbox sets `TMPDIR` and the proxy variables itself.
    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Whether `text` is part of an argument or of the directory.
    pub(crate) fn mentions(&self, text: &[u8]) -> bool {
        let mut places =
            self.args.iter().map(OsString::as_os_str).chain([self.directory.as_os_str()]);
        places.any(|place| contains(place.as_encoded_bytes(), text))
    }

    /// A command for a program that confines this one. That program is not confined itself, so it must not load code
    /// from where the environment says: such variables are returned, for it to set afterwards.
    pub(crate) fn wrapper(&self, program: &Path) -> (Command, Vec<(&OsString, &OsString)>) {
        let (withheld, harmless): (Vec<_>, Vec<_>) = self.env.iter().partition(|(name, _)| {
            ["LD_", "DYLD_", "GCONV_"]
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        });
        let mut command = Command::new(program);
        command.env_clear().envs(harmless).current_dir(&self.directory);
        (command, withheld)
    }
}

pub(crate) fn contains(whole: &[u8], part: &[u8]) -> bool {
    !part.is_empty() && whole.windows(part.len()).any(|window| window == part)
}

// Variables and arguments may hold secrets.
impl fmt::Debug for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Invocation")
            .field("program", &self.program)
            .field("directory", &self.directory)
            .finish_non_exhaustive()
    }
}
