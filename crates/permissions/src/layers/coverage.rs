//! The last step: whether the directories, the mode or an allow rule covers each access.

use toolyard_core::{Access, Extent, Mode, Verdict};

use super::Review;
use super::wording::{Action, Cited, sentence};
use crate::lookup::Best;
use crate::scope::is_known;
use crate::{Decision, Layer};

/// What covers a call's accesses, and what is left over.
#[derive(Default)]
struct Tally<'a> {
    rule: Best<'a>,
    accepts_edits: bool,
    gaps: Vec<Gap<'a>>,
}

/// An access that nothing covers.
pub(crate) struct Gap<'a> {
    pub(crate) access: &'a Access,
    /// A rule for the command that it is an operand of would cover it.
    pub(crate) follows_its_command: bool,
}

impl<'a> Review<'a> {
    pub(super) fn coverage(self) -> Decision {
        let by_mode = |reason| Decision::new(Layer::Mode, Verdict::Allow, reason);
        if self.subject.accesses.is_empty() {
            return by_mode("The call touches nothing outside the conversation.");
        }
        if self.mode() == Mode::BypassPermissions {
            return by_mode("The mode is bypassPermissions.");
        }
        let tally = self.tally();
        if let Some(gap) = tally.gaps.first() {
            let reason = self.describe(gap.access, tally.gaps.len() - 1);
            // A classifier reads the same text, so it can see no further.
            let classifiable =
                self.mode() == Mode::Auto && !tally.gaps.iter().any(|gap| is_unclear(gap.access));
            return Decision { classifiable, ..Decision::new(Layer::Mode, Verdict::Ask, reason) };
        }
        match tally.rule.0 {
            Some(entry) => {
                let reason = ["The ", Cited(entry).as_str(), " covers it."].concat();
                Decision::new(Layer::AllowRules, Verdict::Allow, reason).by_rule(entry)
            }
            None if self.subject.is_auto_allowed() => by_mode("The sandbox confines it fully."),
            None if tally.accepts_edits => {
                by_mode("acceptEdits covers changes in the working directories.")
            }
            None => by_mode("It only reads, in folders that this session may read."),
        }
    }

    pub(crate) fn gaps(self) -> Vec<Gap<'a>> {
        if self.mode() == Mode::BypassPermissions { Vec::new() } else { self.tally().gaps }
    }

    fn tally(self) -> Tally<'a> {
        let mut tally = Tally::default();
        let is_auto_allowed = self.subject.is_auto_allowed();
        for access in self.subject.accesses {
            let is_sandboxed = matches!(access, Access::Run(_)) || access.path().is_some();
            if !(is_auto_allowed && is_sandboxed) {
                self.cover(access, false, &mut tally);
            }
        }
        if !tally.gaps.is_empty()
            && let Some(entry) = self.scope.rules(Verdict::Allow).tool(self.subject.tool, None)
        {
            tally.gaps.clear();
            tally.rule = Best(Some(entry));
        }
        tally
    }

    fn cover(self, access: &'a Access, follows_its_command: bool, tally: &mut Tally<'a>) {
        let accepts_edits = self.mode() == Mode::AcceptEdits;
        let is_inside =
            |access: &Access| access.path().is_some_and(|path| self.scope.is_inside(path));
        // Writing all over a working directory, as `cp -r x/. .` does, could reach protected paths.
        let is_sweeping = |access: &Access| matches!(access, Access::Write(path) if path.extent() == Extent::Tree && self.holds_a_home(path.resolved()));
        let (is_free, is_edit) = match access {
            Access::Read(path) => (
                is_inside(access) || is_known(path) && self.scope.reads_freely(path.resolved()),
                false,
            ),
            Access::Run(run) if run.opaque => (false, false),
            Access::Run(run) => {
                (run.read_only, run.edits_operands_only && !run.operands.iter().any(is_sweeping))
            }
            _ => (false, accepts_edits && is_inside(access) && !is_sweeping(access)),
        };
        let mut rule = None;
        if !is_free && accepts_edits && is_edit {
            tally.accepts_edits = true;
        } else if !is_free {
            let allowing = self.scope.rules(Verdict::Allow);
            rule = allowing.access(access, self.subject.tool).filter(|_| !is_unclear(access));
            tally.rule.offer(rule);
            if rule.is_none() {
                tally.gaps.push(Gap { access, follows_its_command });
            }
        }
        if let Access::Run(run) = access {
            for operand in &run.operands {
                if rule.is_none() || !is_inside(operand) {
                    self.cover(operand, !is_free && is_inside(operand), tally);
                }
            }
        }
    }

    fn describe(self, access: &Access, others: usize) -> String {
        let action = Action(access, self.subject.tool);
        let first = match (access, access.path()) {
            (Access::Run(run), _) if run.opaque => {
                format!("it is not clear from the text what {action} would do")
            }
            (_, Some(path)) if !is_known(path) => {
                format!("the path is not known in advance for {action}")
            }
            (_, Some(path)) if !self.scope.is_inside(path) => {
                format!("no rule allows {action}, which is outside the working directories")
            }
            _ => format!("no rule allows {action}"),
        };
        sentence(match others {
            0 => first,
            _ => format!("{first} ({others} more of the call's actions would need a rule too)"),
        })
    }
}

/// Whether it is an opaque command or an unknown path.
fn is_unclear(access: &Access) -> bool {
    matches!(access, Access::Run(run) if run.opaque)
        || access.path().is_some_and(|path| !is_known(path))
}
