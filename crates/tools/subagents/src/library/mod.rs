//! Agent types, skills and workflows from the directories that the host names.

mod files;
pub(crate) mod frontmatter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toolyard_core::support::clip_to_line;

use self::files::Folder;
use crate::agent::built_in;
use crate::agent::definition::AgentType;
use crate::skill::definition::Skill;
use crate::workflow::definition::Workflow;

const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1_024;
/// What the descriptions in one tool's list share, since every request carries them.
const MAX_LIST_CHARS: usize = 16_000;

/// Whether a directory's files may grant anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Origin {
    /// They give only text and restrictions: no hooks, MCP servers, `allowed-tools` or inline
    /// commands. They replace no built-in or trusted definition, and their links must stay within
    /// the directory's parent.
    #[default]
    Untrusted,
    /// They may run programs.
    Trusted,
}

/// A file that is being read.
pub(crate) struct Source<'a> {
    pub(crate) path: &'a Path,
    pub(crate) is_trusted: bool,
    warnings: Vec<String>,
}

impl Source<'_> {
    pub(crate) fn warn(&mut self, warning: impl std::fmt::Display) {
        self.warnings.push(format!("{}: {warning}", self.path.display()));
    }

    /// Whether a part that grants something counts. Warns if it does not.
    pub(crate) fn may_grant(&mut self, part: &str) -> bool {
        if !self.is_trusted {
            self.warn(format!("{part} will not be used, because the folder is not trusted"));
        }
        self.is_trusted
    }
}

/// What a file defines.
pub(crate) trait Definition: Sized {
    fn parse(text: &str, source: &mut Source<'_>) -> Result<(String, Self), String>;
}

#[derive(Clone)]
pub(crate) struct Found<T> {
    pub(crate) definition: T,
    path: PathBuf,
    is_trusted: bool,
}

pub(crate) type Shelf<T> = BTreeMap<String, Found<T>>;

#[derive(Clone, Default)]
pub(crate) struct Library {
    pub(crate) agents: Shelf<AgentType>,
    pub(crate) skills: Shelf<Skill>,
    pub(crate) workflows: Shelf<Workflow>,
    pub(crate) warnings: Vec<String>,
}

impl Library {
    pub(crate) fn read(&mut self, path: &Path, origin: Origin) {
        let Some(folder) = Folder::open(path, origin == Origin::Trusted) else { return };
        let warnings = &mut self.warnings;
        let is_agent = |path: &Path| has_extension(path, &["md"]) && !is_named(path, "README.md");
        let found = folder.list("agents", 8, &is_agent, warnings);
        shelve(&mut self.agents, &folder, found, warnings);
        let found = folder.list("skills", 2, &|path| is_named(path, "SKILL.md"), warnings);
        shelve(&mut self.skills, &folder, found, warnings);
        let is_workflow = |path: &Path| has_extension(path, &["yaml", "yml", "json"]);
        let found = folder.list("workflows", 1, &is_workflow, warnings);
        shelve(&mut self.workflows, &folder, found, warnings);
    }

    /// The agent type of this name, in any letter case.
    pub(crate) fn agent(&self, name: &str, with_extras: bool) -> Option<AgentType> {
        let from_file = self.agents.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        from_file.map(|(_, found)| found.definition.clone()).or_else(|| {
            built_in::all(with_extras).into_iter().find(|it| it.name.eq_ignore_ascii_case(name))
        })
    }
}

fn shelve<T: Definition>(
    shelf: &mut Shelf<T>,
    folder: &Folder,
    files: Vec<PathBuf>,
    warnings: &mut Vec<String>,
) {
    for path in files {
        let is_trusted = folder.is_trusted;
        let mut source = Source { path: &path, is_trusted, warnings: Vec::new() };
        let parsed = folder.read(&path).and_then(|text| T::parse(&text, &mut source));
        let skipped = |path: &Path, why: &str| format!("{} is skipped: {why}", path.display());
        let (name, definition) = match parsed.and_then(with_legal_name) {
            Ok(parsed) => parsed,
            Err(why) => {
                warnings.push(skipped(&path, &why));
                continue;
            }
        };
        let taken = |by: &Path| format!("{} has the same name, `{name}`", by.display());
        // Or a twin in another letter case could pass for it, and escape the rules about it.
        let twin = shelf.keys().find(|own| own.eq_ignore_ascii_case(&name)).cloned();
        match twin.as_ref().and_then(|twin| shelf.get(twin)) {
            Some(other) if is_trusted && !other.is_trusted => {
                warnings.push(skipped(&other.path, &taken(&path)));
            }
            Some(other) => {
                // One trusted folder overriding another is what precedence is for.
                if other.is_trusted != is_trusted || folder.holds(&other.path) {
                    warnings.push(skipped(&path, &taken(&other.path)));
                }
                continue;
            }
            None => {}
        }
        warnings.append(&mut source.warnings);
        shelf.retain(|own, _| Some(own) != twin.as_ref());
        shelf.insert(name, Found { definition, path, is_trusted });
    }
}

/// A name goes into permission rules, where spaces and brackets mean something else.
fn with_legal_name<T>((name, definition): (String, T)) -> Result<(String, T), String> {
    let is_legal = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || name.chars().count() > MAX_NAME_CHARS || !name.chars().all(is_legal) {
        return Err(format!(
            "the name {:?} must be up to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`",
            clip_to_line(&name, 2 * MAX_NAME_CHARS)
        ));
    }
    Ok((name, definition))
}

/// A name as people write it in frontmatter, made into one word.
pub(crate) fn hyphenated(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join("-")
}

/// Names and descriptions as a list for a tool's description.
pub(crate) fn listing<'a>(items: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let items: Vec<_> = items.collect();
    let share = (MAX_LIST_CHARS / items.len().max(1)).min(MAX_DESCRIPTION_CHARS);
    let line = |(name, about): &(&str, &str)| format!("- {name}: {}", clip_to_line(about, share));
    if items.is_empty() {
        return "There are none.".to_owned();
    }
    items.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The error for a name that nothing has.
pub(crate) fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> toolyard_core::ToolError {
    let next = match known.collect::<Vec<_>>().join(", ") {
        all if all.is_empty() => "None is defined, so do the work another way.".to_owned(),
        all => format!("Use one of: {}.", clip_to_line(&all, 2_000)),
    };
    toolyard_core::ToolError::invalid(format!(
        "There is no {kind} named {:?}. {next}",
        clip_to_line(name, 100)
    ))
}

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn has_extension(path: &Path, any: &[&str]) -> bool {
    path.extension().is_some_and(|own| any.iter().any(|each| own.eq_ignore_ascii_case(each)))
}
