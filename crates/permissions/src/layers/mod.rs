//! The layers of one session's decision, and how their findings combine.

mod coverage;
mod safety;
mod wording;

use toolyard_core::{Access, Mode, Opinion, Verdict};

use self::wording::{Action, Cited, sentence};
use crate::lookup::Best;
use crate::scope::{PathUse, Scope};
use crate::tree::{Sighting, TreeSearch};
use crate::{Decision, Layer, Subject};

/// One call before one session's layers.
#[derive(Clone, Copy)]
pub(crate) struct Review<'a> {
    pub(crate) scope: Scope<'a>,
    pub(crate) subject: &'a Subject<'a>,
}

impl Review<'_> {
    pub(crate) fn decide(self) -> Decision {
        let hooks = self.hooks();
        let tool = self.tool();
        let saying = |verdict| {
            [&hooks, &tool]
                .into_iter()
                .flatten()
                .filter(move |found| found.verdict == verdict)
                .cloned()
        };

        let denial = (self.matching_rule(Verdict::Deny))
            .or_else(|| saying(Verdict::Deny).next())
            .or_else(|| self.credentials())
            .or_else(|| self.confinement())
            .or_else(|| self.forbidden_change());
        if let Some(denial) = denial {
            return denial;
        }

        let asks =
            self.ask_rules().into_iter().chain(saying(Verdict::Ask)).chain(self.safety_checks());
        if let Some(ask) = asks.reduce(Decision::stricter) {
            return ask;
        }

        saying(Verdict::Allow).next().unwrap_or_else(|| self.coverage())
    }

    /// What each layer says on its own.
    pub(crate) fn findings(self) -> [(Layer, Option<Decision>); 7] {
        let coverage = self.coverage();
        let (by_mode, by_rules) = match coverage.layer {
            Layer::AllowRules => (None, Some(coverage)),
            _ => (Some(coverage), None),
        };
        let safety =
            self.credentials().or_else(|| self.confinement()).or_else(|| self.safety_checks());
        [
            (Layer::DenyRules, self.matching_rule(Verdict::Deny)),
            (Layer::AskRules, self.ask_rules()),
            (Layer::Hooks, self.hooks()),
            (Layer::Tool, self.tool()),
            (Layer::Safety, safety),
            (Layer::Mode, self.forbidden_change().or(by_mode)),
            (Layer::AllowRules, by_rules),
        ]
    }

    pub(crate) fn walks_a_tree(self) -> bool {
        let search = |access, verdict| TreeSearch::new(self.scope.rules(verdict), access);
        let either =
            |access| search(access, Verdict::Deny).or_else(|| search(access, Verdict::Ask));
        self.subject.find(either).is_some() || self.tree_around_credentials().is_some()
    }

    fn mode(self) -> Mode {
        self.scope.permissions.mode
    }

    /// The deny or the ask rule of the highest priority that matches any part of the call.
    fn matching_rule(self, verdict: Verdict) -> Option<Decision> {
        let rules = self.scope.rules(verdict);
        let subject = self.subject;
        // A bare ask rule for the shell yields to the sandbox's auto-allow.
        let yielding = subject.find(|access| match access {
            Access::Run(run) if verdict == Verdict::Ask => Some(run.shell.as_str()),
            _ => None,
        });
        let yielding = yielding.filter(|_| subject.is_auto_allowed());

        let mut best = Best(rules.tool(subject.tool, yielding));
        best.offer(rules.param(subject));
        let mut matched = &Access::Unknown;
        subject.each(|access| {
            let yields = matches!(access, Access::Run(run) if yielding == Some(&run.shell));
            let by_kind = !yields && best.offer(rules.kind(access));
            if best.offer(rules.access(access, subject.tool)) || by_kind {
                matched = access;
            }
        });

        let entry = best.0?;
        let action = Action(matched, subject.tool);
        let (layer, reason) = match verdict {
            Verdict::Ask => (Layer::AskRules, format!("The {} matches {action}.", Cited(entry))),
            _ => (Layer::DenyRules, format!("The {} forbids {action}.", Cited(entry))),
        };
        Some(Decision::new(layer, verdict, reason).by_rule(entry))
    }

    fn ask_rules(self) -> Option<Decision> {
        self.matching_rule(Verdict::Ask).or_else(|| {
            self.subject.find(|access| {
                let rules = self.scope.rules(Verdict::Ask);
                let sighting = TreeSearch::new(rules, access)?.run()?;
                Some(self.tree_decision(Layer::AskRules, access, sighting))
            })
        })
    }

    fn tree_decision(self, layer: Layer, access: &Access, sighting: Sighting<'_>) -> Decision {
        let action = Action(access, self.subject.tool);
        let rule = Cited(sighting.entry);
        // The file goes unnamed: a `Read` deny rule hides its name too.
        let reason = if sighting.is_certain {
            format!("{action} takes in a file that the {rule} matches; name a narrower path")
        } else {
            format!(
                "{action} takes in too many files to check against the {rule}; name a narrower path"
            )
        };
        Decision::new(layer, Verdict::Ask, sentence(reason)).by_rule(sighting.entry)
    }

    fn hooks(self) -> Option<Decision> {
        opinion(Layer::Hooks, "A hook", &self.subject.hook_opinion)
    }

    fn tool(self) -> Option<Decision> {
        let found = opinion(Layer::Tool, "The tool", &self.subject.tool_opinion)?;
        let is_lifted = self.mode() == Mode::BypassPermissions
            && found.verdict == Verdict::Ask
            && !found.needs_person;
        (!is_lifted).then_some(found)
    }

    /// A change, in plan mode or by a read-only agent.
    fn forbidden_change(self) -> Option<Decision> {
        let (state, advice) = if self.scope.permissions.read_only {
            ("This agent is read-only", "Report what should change instead.")
        } else if self.mode() == Mode::Plan {
            ("Plan mode is on", "Only read until the user has approved a plan.")
        } else {
            return None;
        };
        let subject = self.subject;
        let change = subject.find(|access| {
            let changes = match access {
                Access::Run(run) => !run.read_only,
                _ => matches!(PathUse::of(access), Some((PathUse::Change, _))),
            };
            changes.then_some(access)
        });
        let is_harmless = subject.read_only || subject.accesses.is_empty();
        let action = Action(change.or((!is_harmless).then_some(&Access::Unknown))?, subject.tool);
        let reason = format!("{state}, and {action} may change something. {advice}");
        Some(Decision::new(Layer::Mode, Verdict::Deny, reason))
    }
}

fn opinion(layer: Layer, whose: &str, opinion: &Opinion) -> Option<Decision> {
    let verdict = opinion.verdict?;
    let reason = match (opinion.reason.trim(), verdict) {
        ("", Verdict::Allow) => format!("{whose} allows this call."),
        ("", Verdict::Ask) => format!("{whose} wants this call confirmed."),
        ("", _) => format!("{whose} forbids this call."),
        (reason, _) => reason.to_owned(),
    };
    let decision = Decision::new(layer, verdict, reason);
    Some(if verdict == Verdict::Ask && opinion.needs_person {
        decision.for_a_person()
    } else {
        decision
    })
}
