//! How servers are described, and those that are well known.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use toolyard_core::{Context, RunAccess};
use toolyard_process::find_program;

/// Each one's command line and extensions.
const WELL_KNOWN: &[(&str, &str)] = &[
    ("pyright-langserver --stdio", "py pyi"),
    ("pylsp", "py pyi"),
    ("clangd", "c h cc cpp cxx hh hpp hxx"),
    ("rust-analyzer", "rs"),
    ("gopls", "go"),
    ("tsc --lsp --stdio", TYPESCRIPT),
    ("typescript-language-server --stdio", TYPESCRIPT),
];
const TYPESCRIPT: &str = "ts tsx mts cts js jsx mjs cjs";
/// The servers that are known to change no file, and to need no network.
const READERS: [&str; 4] = ["pyright-langserver", "basedpyright-langserver", "tsc", "tsgo"];

/// The protocol's names for languages, where they differ from the extension.
const LANGUAGES: &[(&str, &str)] = &[
    ("c", "h"),
    ("cpp", "cc cxx hh hpp hxx"),
    ("csharp", "cs"),
    ("elixir", "ex exs"),
    ("haskell", "hs"),
    ("javascript", "js mjs cjs"),
    ("javascriptreact", "jsx"),
    ("kotlin", "kt kts"),
    ("markdown", "md"),
    ("ocaml", "ml mli"),
    ("python", "py pyi"),
    ("ruby", "rb"),
    ("rust", "rs"),
    ("shellscript", "sh bash"),
    ("typescript", "ts mts cts"),
    ("typescriptreact", "tsx"),
    ("yaml", "yml"),
];

/// A program that speaks the Language Server Protocol on its standard streams, and the files that
/// it serves. It deserialises from an entry of the `lsp` section of a settings file.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct LanguageServer {
    pub(crate) command: PathBuf,
    #[serde(default)]
    pub(crate) args: Vec<String>,
    extensions: Vec<String>,
    language_id: Option<String>,
    #[serde(default)]
    pub(crate) initialization_options: Value,
    #[serde(default)]
    pub(crate) settings: Value,
}

impl LanguageServer {
    /// `command` is a name on `PATH`, or a path. An extension may have its dot or not.
    pub fn new(
        command: impl Into<PathBuf>,
        extensions: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            command: command.into(),
            args: Vec::new(),
            extensions: extensions.into_iter().map(Into::into).collect(),
            language_id: None,
            initialization_options: Value::Null,
            settings: Value::Null,
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the protocol's name for the language. By default it follows from the extension.
    pub fn language_id(mut self, id: impl Into<String>) -> Self {
        self.language_id = Some(id.into());
        self
    }

    /// Sets the options that the server gets when it starts.
    pub fn initialization_options(mut self, options: Value) -> Self {
        self.initialization_options = options;
        self
    }

    /// Sets the configuration that the server may ask for, as nested objects.
    pub fn settings(mut self, settings: Value) -> Self {
        self.settings = settings;
        self
    }

    /// The first well-known server for `file` that is on a child's `PATH`. Blocks on the file system.
    pub(crate) fn well_known(file: &Path, cx: &Context) -> Option<Self> {
        let mut variables = cx.child_env().into_iter();
        let (_, search_path) = variables.find(|(name, _)| name.eq_ignore_ascii_case("PATH"))?;
        let mut servers = WELL_KNOWN.iter().filter_map(|(line, extensions)| {
            let mut words = line.split(' ');
            Some(Self::new(words.next()?, extensions.split(' ')).args(words))
        });
        let is_installed = |server: &Self| {
            let Some(program) = find_program(&server.command, &search_path) else { return false };
            server.command != Path::new("tsc") || typescript_version(&program) >= Some(7)
        };
        servers.find(|each| each.serves(file) && is_installed(each))
    }

    pub(crate) fn serves_typescript(&self) -> bool {
        TYPESCRIPT
            .split(' ')
            .any(|extension| self.serves(&Path::new("a").with_extension(extension)))
    }

    pub(crate) fn serves(&self, file: &Path) -> bool {
        file.extension().is_some_and(|found| {
            self.extensions
                .iter()
                .any(|own| found.eq_ignore_ascii_case(own.trim_start_matches('.')))
        })
    }

    pub(crate) fn language_of(&self, file: &Path) -> String {
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let known = LANGUAGES.iter().find(|(_, all)| all.split(' ').any(|each| each == extension));
        self.language_id.clone().or(known.map(|(id, _)| (*id).into())).unwrap_or(extension)
    }

    pub(crate) fn name(&self) -> String {
        self.command.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether it may need to build the project, or keep an index in it.
    pub(crate) fn writes(&self) -> bool {
        !READERS.contains(&self.name().as_str())
    }

    /// Starting it, as rules see that.
    pub(crate) fn start_access(&self) -> RunAccess {
        let line = |program| [std::slice::from_ref(&program), &self.args].concat().join(" ");
        let mut run = RunAccess::new("Bash", line(self.command.to_string_lossy().into_owned()));
        run.hidden_forms.push(line(self.name()));
        run
    }
}

/// The major version of this `tsc`, which is a language server only from 7 on. Its package is read,
/// because nothing may be run before the call is approved.
fn typescript_version(tsc: &Path) -> Option<u64> {
    let real = tsc.canonicalize().ok()?;
    // `tsc` is in the package, or is a script in `node_modules/.bin` or beside `node_modules`.
    ["..", "../typescript", "node_modules/typescript"].into_iter().find_map(|package| {
        let manifest = real.parent()?.join(package).join("package.json").canonicalize().ok()?;
        let manifest: Value = serde_json::from_str(&crate::source::read(&manifest).ok()?).ok()?;
        let version = manifest["version"].as_str().filter(|_| manifest["name"] == "typescript")?;
        version.split('.').next()?.parse().ok()
    })
}

// Options and settings may hold secrets.
impl std::fmt::Debug for LanguageServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LanguageServer")
            .field("command", &self.command)
            .field("extensions", &self.extensions)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_of_tsc_is_that_of_the_typescript_package() -> std::io::Result<()> {
        let folder = tempfile::tempdir()?;
        for (path, text) in [
            ("package.json", r#"{"name": "app", "version": "9.0.0"}"#),
            ("typescript/package.json", r#"{"name": "typescript", "version": "5.9.2"}"#),
            ("typescript/bin/tsc", ""),
            (".bin/tsc", ""),
            ("tsc", ""),
        ] {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.with_file_name(""))?;
            std::fs::write(path, text)?;
        }
        let version = |tsc| typescript_version(&folder.path().join(tsc));
        assert_eq!(
            ["typescript/bin/tsc", ".bin/tsc", "tsc"].map(version),
            [Some(5), Some(5), None]
        );
        Ok(())
    }
}
