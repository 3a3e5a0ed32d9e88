use std::path::PathBuf;
use std::sync::Arc;

use toolyard_core::{Access, Directories, Mode, Policy, Verdict};

use crate::layers::Review;
use crate::policy::CallPolicy;
use crate::rules::kind;
use crate::scope::Scope;
use crate::{Decision, Explanation, Finding, Origin, Rule, RuleSet, Source, Subject, ToolName};

/// One session's view of the rules. It is cheap to build and to clone.
///
/// Every path in it must be absolute, with its links resolved.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Permissions {
    /// The rules, such as a runtime's and then the conversation's own.
    pub rules: Vec<Arc<RuleSet>>,
    /// The mode.
    pub mode: Mode,
    /// The working directories.
    pub directories: Arc<Directories>,
    /// Where the session began. Relative rules bind there as well as in the current directory.
    pub project_dir: PathBuf,
    /// Where `~/x` patterns start. Without it they match nothing.
    pub home: Option<PathBuf>,
    /// Folders that need no rule to be read, even when confined, such as that of stored results.
    pub freely_readable: Vec<PathBuf>,
    /// Every path outside these roots is denied, and so is every command outside a sandbox and
    /// every call that does not say what it touches.
    pub confined_to: Option<Vec<PathBuf>>,
    /// Tools that do not say what they touch, and that the host knows to stay within the roots. They
    /// still need permission.
    pub stay_confined: Vec<String>,
    /// Whether the host trusts the project's own configuration.
    pub trusts_project: bool,
    /// A decision is the stricter of this session's and its parent's. The parent counts this
    /// session's current directory as one of its own, so that a child can work in a worktree.
    pub parent: Option<Arc<Permissions>>,
    /// Changes are denied in every mode.
    pub read_only: bool,
    /// An allow rule counts only if it comes from managed settings, so none is suggested.
    #[doc(hidden)] // For toolyard-dispatch.
    pub only_managed_allow_rules: bool,
    /// The paths are another machine's, so no file is looked at. That machine's
    /// [objection](Self::objection) comes with each call.
    #[doc(hidden)] // For toolyard-dispatch.
    pub is_elsewhere: bool,
    /// Set for a tool of the host's in a remote session. See [`RuleSet::from_workspace`].
    pub(crate) distrusts_workspace: bool,
    /// The links at the top of that machine's file system, by name, with where they lead.
    pub(crate) far_links: Vec<(String, PathBuf)>,
    pub(crate) linked_rules: Vec<Arc<RuleSet>>,
    /// The folder of toolyard's own tokens: first where it really is.
    pub(crate) credentials: Vec<PathBuf>,
}

impl Permissions {
    /// No rules, in the default mode.
    pub fn new(directories: impl Into<Arc<Directories>>) -> Self {
        let directories = directories.into();
        Self {
            rules: Vec::new(),
            mode: Mode::Default,
            project_dir: directories.cwd.clone(),
            directories,
            home: None,
            freely_readable: Vec::new(),
            confined_to: None,
            stay_confined: Vec::new(),
            trusts_project: false,
            parent: None,
            read_only: false,
            only_managed_allow_rules: false,
            is_elsewhere: false,
            distrusts_workspace: false,
            far_links: Vec::new(),
            linked_rules: Vec::new(),
            credentials: Vec::new(),
        }
    }

    /// Makes deny and ask rules hold where links in their patterns lead: if `~/.ssh` is a link,
    /// `Read(~/.ssh/**)` then covers its target too. It blocks on the file system. Call it once the
    /// rules and folders are set, and again when they change. It also finds the folder of
    /// toolyard's own tokens, which is closed to every call.
    pub fn follow_links(&mut self) {
        if self.is_elsewhere {
            return;
        }
        let moved = self.rules.iter().filter_map(|set| set.through_links(self.own_scope()));
        self.linked_rules = moved.map(Arc::new).collect();
        self.credentials = crate::credentials::folders_in(self.home.as_deref());
    }

    /// Decides on a call. It touches the file system only if [`may_block`](Self::may_block).
    pub fn decide(&self, subject: &Subject<'_>) -> Decision {
        let decision = self.weigh(subject);
        if decision.verdict != Verdict::Ask || !self.any_in_mode(Mode::DontAsk) {
            return decision;
        }
        Decision {
            verdict: Verdict::Deny,
            reason: format!("{} In dontAsk mode nobody is asked.", decision.reason),
            needs_person: false,
            classifiable: false,
            hook_may_approve: false,
            ..decision
        }
    }

    /// Whether deciding on this call, explaining it or suggesting rules for it would walk a tree.
    pub fn may_block(&self, subject: &Subject<'_>) -> bool {
        self.is_elsewhere && crate::far::is_slow_to_match(subject)
            || self.scopes().any(|scope| Review { scope, subject }.walks_a_tree())
    }

    /// Narrow allow rules that together would let the call run. There are none if it may run
    /// already, or if no narrow rule could make it.
    pub fn suggest(&self, subject: &Subject<'_>) -> Vec<String> {
        crate::suggest::rules_for(self, subject)
    }

    /// The decision, with what each layer found.
    pub fn explain(&self, subject: &Subject<'_>) -> Explanation {
        let layers = self.scopes().enumerate().flat_map(|(depth, scope)| {
            let findings = Review { scope, subject }.findings();
            findings.map(|(layer, found)| Finding::new(depth, layer, found))
        });
        let mut layers: Vec<_> = layers.collect();
        if let Some(objection) = &subject.objection
            && let Some(finding) = layers.iter_mut().find(|it| it.layer == objection.layer)
            && finding.verdict < Some(objection.verdict)
        {
            *finding = Finding::new(0, objection.layer, Some(objection.clone()));
        }
        Explanation {
            decision: self.decide(subject),
            mode: self.mode,
            layers,
            suggested_rules: self.suggest(subject),
            undoable: toolyard_core::Undoable::Unknown,
        }
    }

    /// Whether a bare deny rule takes the tool out of the pool.
    pub fn removes_tool(&self, tool: &ToolName) -> bool {
        self.scopes().any(|scope| scope.rules(Verdict::Deny).tool(tool, None).is_some())
    }

    /// The view of a call that runs once these accesses are approved. A search of a folder that an
    /// ask rule matches then sees the files in it.
    #[doc(hidden)] // For toolyard-dispatch, which makes a call's context.
    pub fn policy(&self, tool: ToolName, approved: &[Access]) -> Arc<dyn Policy> {
        Arc::new(CallPolicy::new(self.clone(), tool, approved))
    }

    /// Whether a call meets a hook's `if`. The rule is matched as an ask rule is, and a call that
    /// cannot be seen through meets it, so that it cannot slip past the hook. It touches no file.
    #[doc(hidden)] // For toolyard-dispatch, which runs hooks.
    pub fn matches(&self, rule: &Rule, subject: &Subject<'_>) -> bool {
        let mut rules = RuleSet::default();
        let origin = Origin::new(Source::Conversation);
        // Here `Write(*.rs)` is of use, though as a permission rule it never matches.
        let as_path_rule = kind::meant_by(rule.name())
            .filter(|_| {
                rule.specifier().is_some() && subject.tool.names().any(|name| name == rule.name())
            })
            .map(|name| Rule { name: name.to_owned(), ..rule.clone() });
        for rule in std::iter::once(rule).chain(&as_path_rule) {
            if rules.insert(Verdict::Ask, rule, &origin, false).is_err() {
                return true;
            }
        }
        let permissions =
            Self { rules: vec![Arc::new(rules)], linked_rules: Vec::new(), ..self.clone() };
        let lookup = permissions.own_scope().rules(Verdict::Ask).within_each_shell();
        let by_access = |access| {
            let hiding = || lookup.might_hide_from(access);
            lookup.kind(access).or_else(|| lookup.access(access, subject.tool)).or_else(hiding)
        };
        let by_tool = lookup.tool(subject.tool, None).or_else(|| lookup.param(subject));
        by_tool.or_else(|| subject.find(by_access)).is_some()
    }

    /// The decision before `dontAsk` has its say.
    pub(crate) fn weigh(&self, subject: &Subject<'_>) -> Decision {
        let mut decision = Review { scope: self.own_scope(), subject }.decide();
        for scope in self.scopes().skip(1) {
            if decision.verdict != Verdict::Deny {
                decision = decision.stricter(Review { scope, subject }.decide());
            }
        }
        match &subject.objection {
            Some(objection) => decision.stricter(objection.clone().only_restricting()),
            None => decision,
        }
    }

    pub(crate) fn any_in_mode(&self, mode: Mode) -> bool {
        self.lineage().any(|each| each.mode == mode)
    }

    /// This session, its parent, and so on.
    pub(crate) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |each| each.parent.as_deref())
    }

    pub(crate) fn own_scope(&self) -> Scope<'_> {
        Scope { permissions: self, caller_cwd: &self.directories.cwd }
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        self.lineage().map(|permissions| Scope { permissions, ..self.own_scope() })
    }
}
