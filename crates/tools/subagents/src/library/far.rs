//! A remote workspace's definitions. The worker reads the files, and the host parses their texts.
//!
//! They belong to a session, since one runtime serves many workspaces. Nothing that the worker
//! sends is trusted: no path in it is opened here, and the host decides what may grant anything.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolyard_core::support::{any_path, clip_to_line};
use toolyard_core::{ChildKind, Extension, Inherit, SessionState};
use toolyard_dispatch::SessionBuilder;

use super::files::MAX_FILE_BYTES;
use super::source::{File, Kind, Order, Place, Switches};
use super::{Library, Origin, PluginParts};
use crate::Subagents;
use crate::skill::person::ForPerson;

/// For all of a workspace's files together, with their paths.
const MAX_BYTES: usize = 16 << 20;
/// About what a parsed file takes besides its text.
const BYTES_OF_A_FILE: usize = 2_000;
/// For a file's path, with its plugin's paths and options.
const MAX_VALUE_BYTES: usize = 8_000;
/// A file with longer ones counts several times.
const USUAL_VALUE_BYTES: usize = 400;
const MAX_WARNINGS: usize = 200;
const MAX_WARNING_CHARS: usize = 1_000;

/// The agents, skills, commands and workflows of a remote workspace's project, as they were read.
#[doc(hidden)] // For the facade.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Definitions {
    places: Vec<PlaceForm>,
    warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct PlaceForm {
    #[serde(with = "any_path::optional")]
    real_path: Option<PathBuf>,
    is_trusted: bool,
    plugin: Option<PluginForm>,
    subfolder: Option<String>,
    files: Vec<FileForm>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct PluginForm {
    name: String,
    #[serde(with = "any_path")]
    root: PathBuf,
    #[serde(with = "any_path")]
    data: PathBuf,
    options: Vec<(String, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct FileForm {
    kind: Kind,
    #[serde(with = "any_path")]
    path: PathBuf,
    subfolders: Vec<String>,
    #[serde(with = "any_path::optional")]
    real_folder: Option<PathBuf>,
    text: Result<String, String>,
}

/// The host's library with the workspace's definitions among its own.
struct SessionLibrary(Arc<Library>);

impl Extension for SessionLibrary {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

impl Subagents {
    /// In a worker: the files that have been read, for its host.
    #[doc(hidden)] // For the facade.
    pub fn for_host(&self) -> Definitions {
        let mut places = Vec::new();
        for files in self.library.files.chunk_by(|a, b| Arc::ptr_eq(&a.place, &b.place)) {
            places.extend(files.first().map(|first| PlaceForm::new(&first.place, files)));
        }
        Definitions { places, warnings: self.library.folder_warnings.clone() }.bounded()
    }

    /// The definitions that a session has.
    pub(crate) fn library_in(&self, session: &SessionState) -> Arc<Library> {
        own_library(session).unwrap_or_else(|| self.library.clone())
    }
}

/// A session's definitions, if they are not its runtime's.
pub(crate) fn own_library(session: &SessionState) -> Option<Arc<Library>> {
    Some(session.extensions.get::<SessionLibrary>()?.0.clone())
}

impl Definitions {
    /// On the host: gives them to a session, beside its runtime's, and returns their warnings.
    /// `origin` is the host's trust in the project, and nothing gets more. What `limits` has
    /// turned off is turned off for them too. It blocks.
    pub fn add_to_session(
        self,
        session: SessionBuilder,
        origin: Origin,
        limits: &Subagents,
    ) -> (SessionBuilder, Vec<String>) {
        let Self { places, mut warnings } = self.bounded();
        let Some(family) = ForPerson::family_of(session.state()) else {
            return (session, Vec::new());
        };
        let limits = &limits.library.switches;
        if places.is_empty() && !limits.no_commands {
            return (session, warnings);
        }
        let mut library = Library::clone(&family.library);
        library.take_on(limits);
        // A workspace on the host's own machine may have the user's folder as its project's.
        let hosts: HashSet<_> =
            family.library.files.iter().map(|it| (&it.path, &it.text)).collect();
        let before = library.before_workspace.unwrap_or(library.places);
        for (number, place) in places.into_iter().enumerate() {
            for file in place.into_files(Order(before, number), origin) {
                if !hosts.contains(&(&file.path, &file.text)) {
                    library.shelve(Arc::new(file));
                }
            }
        }
        library.settle();

        let mut own = std::mem::take(&mut library.warnings);
        own.retain(|warning| !family.library.warnings.contains(warning));
        warnings.extend(shortened(own));
        (session.extension(SessionLibrary(Arc::new(library))), warnings)
    }

    /// Leaves out the files that are over the limit, with a warning.
    fn bounded(mut self) -> Self {
        self.warnings = shortened(self.warnings);
        let mut bytes = 0_usize;
        let mut skipped = 0;
        for place in &mut self.places {
            skipped += place.files.len();
            let shared = place.size();
            place.files.retain(|file| {
                // These are put in wherever its text names them, and into its hooks and warnings.
                let values = shared + size_of_path(Some(&file.path));
                if values > MAX_VALUE_BYTES {
                    return false;
                }
                bytes = bytes.saturating_add(file.size() * (1 + values / USUAL_VALUE_BYTES));
                bytes <= MAX_BYTES
            });
            skipped -= place.files.len();
        }
        self.places.retain(|place| !place.files.is_empty());
        if skipped > 0 {
            let warning = format!(
                "{skipped} of the workspace's definitions are skipped: the limits are {} MiB for \
                 all, and {MAX_VALUE_BYTES} bytes for the paths and options of one",
                MAX_BYTES >> 20
            );
            self.warnings.insert(0, warning);
        }
        self
    }
}

impl Library {
    /// Skills' commands run in the workspace, so its settings may turn all of them off. Its other
    /// limits bind only the files that come later, since the host's hooks may be guards.
    fn take_on(&mut self, limits: &Switches) {
        if limits.no_commands && !self.switches.no_commands {
            self.switch(|switches| switches.no_commands = true);
        }
        let own = &mut self.switches;
        // Each session has an allowance of its own.
        own.far_pattern_bytes = Arc::default();
        own.no_hooks |= limits.no_hooks;
        own.no_grants |= limits.no_grants;
        own.hook_urls = own.hook_urls.take().or(limits.hook_urls.clone());
        own.hook_variables = own.hook_variables.take().or(limits.hook_variables.clone());
    }
}

fn shortened(warnings: Vec<String>) -> Vec<String> {
    warnings.iter().take(MAX_WARNINGS).map(|it| clip_to_line(it, MAX_WARNING_CHARS)).collect()
}

impl PlaceForm {
    fn new(place: &Place, files: &[Arc<File>]) -> Self {
        let plugin = place.plugin.clone().map(|plugin| PluginForm {
            name: plugin.name,
            root: plugin.root,
            data: plugin.data,
            options: plugin.options,
        });
        let form = |file: &Arc<File>| FileForm {
            kind: file.kind,
            path: file.path.clone(),
            subfolders: file.subfolders.clone(),
            real_folder: file.real_folder.clone(),
            text: file.text.clone(),
        };
        Self {
            real_path: place.real_path.clone(),
            is_trusted: place.is_trusted,
            plugin,
            subfolder: place.subfolder.clone(),
            files: files.iter().map(form).collect(),
        }
    }

    fn into_files(self, number: Order, origin: Origin) -> Vec<File> {
        let plugin = self.plugin.map(|PluginForm { name, root, data, options }| PluginParts {
            name,
            root,
            data,
            options,
            ..PluginParts::default()
        });
        let place = Arc::new(Place {
            number,
            real_path: self.real_path,
            is_far: true,
            is_trusted: self.is_trusted && origin == Origin::Trusted,
            plugin,
            subfolder: self.subfolder,
        });
        let mut files = Vec::new();
        for FileForm { kind, path, subfolders, real_folder, mut text } in self.files {
            // A file of the largest size grows by up to three times when it is decoded.
            if text.as_ref().is_ok_and(|text| text.len() as u64 > 3 * MAX_FILE_BYTES) {
                text = Err(format!("it is larger than {} KiB", MAX_FILE_BYTES / 1024));
            }
            files.push(File { kind, path, subfolders, real_folder, place: place.clone(), text });
        }
        files
    }

    /// Without its files.
    fn size(&self) -> usize {
        let mut size = size_of_path(self.real_path.as_ref());
        size += self.subfolder.as_ref().map_or(0, String::len);
        if let Some(PluginForm { name, root, data, options }) = &self.plugin {
            size += name.len() + size_of_path(Some(root)) + size_of_path(Some(data));
            for (key, value) in options {
                size += size_of::<(String, String)>() + key.len() + value.len();
            }
        }
        size
    }
}

impl FileForm {
    fn size(&self) -> usize {
        let (Ok(text) | Err(text)) = &self.text;
        let names: usize = self.subfolders.iter().map(|it| size_of::<String>() + it.len()).sum();
        let paths = size_of_path(Some(&self.path)) + size_of_path(self.real_folder.as_ref());
        BYTES_OF_A_FILE + text.len() + names + paths
    }
}

fn size_of_path(path: Option<&PathBuf>) -> usize {
    path.map_or(0, |path| path.as_os_str().len())
}
