//! Permissions for a session whose files are on another machine.
//!
//! The host decides, and looks at no file. The worker gets a copy of the rules. It does what needs
//! its disk, such as following links and walking trees, and sends back only an objection.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolyard_core::support::any_path;
use toolyard_core::{Access, Directories, Mode, Opinion, Secrets, Verdict};

use crate::{Decision, Origin, Permissions, RuleError, RuleSet, Source, Subject};

const MAX_LINKS: usize = 64;
const MAX_LINK_BYTES: usize = 1_024;
/// The bytes of a call's accesses that are matched on an async thread.
const QUICK_BYTES: usize = 1_024;
const BYTES_OF_AN_ACCESS: usize = 32;

impl Permissions {
    /// This machine's links such as `/tmp`, which an allow rule may start with. It blocks.
    #[doc(hidden)] // For toolyard-dispatch, in a worker.
    pub fn top_level_links() -> Vec<(String, String)> {
        let mut links = Vec::new();
        for entry in Path::new("/").read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && let Some(name) = entry.file_name().to_str()
                && let Some(target) = crate::pattern::real(&entry.path()).to_str()
            {
                links.push((name.to_owned(), target.to_owned()));
            }
        }
        links
    }

    /// Says that the paths are another machine's, which has these
    /// [`links`](Self::top_level_links). `host_home` is this machine's, whose tokens stay closed to
    /// the tools that run here.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn move_elsewhere(&mut self, links: &[(String, String)], host_home: Option<&Path>) {
        self.is_elsewhere = true;
        for (name, target) in links.iter().take(MAX_LINKS) {
            if name.len() + target.len() <= MAX_LINK_BYTES {
                self.far_links.push((name.clone(), target.into()));
            }
        }
        self.credentials = crate::credentials::folders_in(host_home);
    }

    /// The view of a tool that runs on the host although the session is elsewhere.
    #[doc(hidden)] // For toolyard-dispatch.
    #[must_use]
    pub fn for_host_tool(&self) -> Self {
        let parent = self.parent.as_ref().map(|parent| Arc::new(parent.for_host_tool()));
        Self { distrusts_workspace: true, parent, ..self.clone() }
    }

    /// Why the call must ask or be denied, whatever a hook, its tool or an allow rule may say. It
    /// touches the file system only if [`may_block`](Self::may_block).
    #[doc(hidden)] // For toolyard-dispatch, in a worker.
    pub fn objection(&self, subject: &Subject<'_>) -> Option<Decision> {
        let mut favoured = subject.clone();
        favoured.tool_opinion = Opinion::none();
        favoured.hook_opinion = Opinion::allow("");
        Some(self.weigh(&favoured)).filter(|decision| decision.verdict != Verdict::Allow)
    }

    /// A quick test of whether a worker's copy of `other` will do for these.
    #[doc(hidden)] // For toolyard-remote.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let has_same_rules = self.rules.len() == other.rules.len()
            && self.rules.iter().zip(&other.rules).all(|(a, b)| Arc::ptr_eq(a, b));
        let has_same_parent = match (&self.parent, &other.parent) {
            (Some(a), Some(b)) => a.is_same_as(b),
            (a, b) => a.is_none() && b.is_none(),
        };
        // Nothing else changes while a session lives.
        has_same_rules
            && has_same_parent
            && self.mode == other.mode
            && self.directories == other.directories
    }
}

/// A worker chooses both the accesses and many of the rules, and the work is their product.
pub(crate) fn is_slow_to_match(subject: &Subject<'_>) -> bool {
    let mut bytes = 0;
    subject.each(|access| {
        bytes += BYTES_OF_AN_ACCESS;
        bytes += match (access, access.path()) {
            (_, Some(path)) => path.typed().as_os_str().len() + path.resolved().as_os_str().len(),
            (Access::Run(run), _) => {
                let forms = run.forms.iter().chain(&run.hidden_forms);
                run.text.len() + forms.map(|form| 1 + form.len()).sum::<usize>()
            }
            (Access::Host(host), _) => host.host.len(),
            (Access::Named(named), _) => named.name.len(),
            _ => 0,
        };
    });
    bytes > QUICK_BYTES
}

/// [`Permissions`] as they are sent to a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct PermissionsForm {
    rules: Vec<Vec<RuleForm>>,
    mode: Mode,
    #[serde(with = "any_path")]
    cwd: PathBuf,
    #[serde(with = "any_path::list")]
    additional: Vec<PathBuf>,
    #[serde(with = "any_path")]
    project_dir: PathBuf,
    #[serde(with = "any_path::optional")]
    home: Option<PathBuf>,
    #[serde(with = "any_path::list")]
    freely_readable: Vec<PathBuf>,
    confined_to: Option<Roots>,
    stay_confined: Vec<String>,
    trusts_project: bool,
    read_only: bool,
    only_managed_allow_rules: bool,
    parent: Option<Box<PermissionsForm>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Roots(#[serde(with = "any_path::list")] Vec<PathBuf>);

#[derive(Debug, Serialize, Deserialize)]
struct RuleForm {
    verdict: Verdict,
    text: String,
    #[serde(with = "OriginForm")]
    origin: Origin,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
struct OriginForm {
    source: Source,
    #[serde(with = "any_path::optional")]
    file: Option<PathBuf>,
    #[serde(with = "any_path::optional")]
    root: Option<PathBuf>,
    #[serde(with = "any_path::optional")]
    other_root: Option<PathBuf>,
    #[serde(with = "any_path::optional")]
    other_start: Option<PathBuf>,
}

impl PermissionsForm {
    /// A rule may quote a secret, which the worker must not learn.
    pub fn new(permissions: &Permissions, secrets: &Secrets) -> Self {
        let mut rules = Vec::new();
        for set in &permissions.rules {
            let mut forms = Vec::new();
            for entry in &set.entries {
                let mut text = entry.text.clone();
                secrets.mask(&mut text);
                let origin = Origin::clone(&entry.origin);
                forms.push(RuleForm { verdict: entry.verdict, text, origin });
            }
            rules.push(forms);
        }
        Self {
            rules,
            mode: permissions.mode,
            cwd: permissions.directories.cwd.clone(),
            additional: permissions.directories.additional.clone(),
            project_dir: permissions.project_dir.clone(),
            home: permissions.home.clone(),
            freely_readable: permissions.freely_readable.clone(),
            confined_to: permissions.confined_to.clone().map(Roots),
            stay_confined: permissions.stay_confined.clone(),
            trusts_project: permissions.trusts_project,
            read_only: permissions.read_only,
            only_managed_allow_rules: permissions.only_managed_allow_rules,
            parent: permissions.parent.as_ref().map(|parent| Box::new(Self::new(parent, secrets))),
        }
    }

    /// Compiles the rules for this machine, with the worker's `own`. Blocks on the file system.
    pub fn compile(self, own: &Arc<RuleSet>) -> Result<Permissions, RuleError> {
        let mut directories = Directories::new(self.cwd);
        directories.additional = self.additional;
        let mut permissions = Permissions::new(directories);
        for forms in self.rules {
            let mut set = RuleSet::default();
            for rule in forms {
                set.add(rule.verdict, &rule.text, &rule.origin)?;
            }
            permissions.rules.push(Arc::new(set));
        }
        permissions.rules.push(own.clone());
        permissions.mode = self.mode;
        permissions.project_dir = self.project_dir;
        permissions.home = self.home;
        permissions.freely_readable = self.freely_readable;
        permissions.confined_to = self.confined_to.map(|roots| roots.0);
        permissions.stay_confined = self.stay_confined;
        permissions.trusts_project = self.trusts_project;
        permissions.read_only = self.read_only;
        permissions.only_managed_allow_rules = self.only_managed_allow_rules;
        if let Some(parent) = self.parent {
            permissions.parent = Some(Arc::new(parent.compile(own)?));
        }
        permissions.follow_links();
        Ok(permissions)
    }
}
