use std::fmt;

use serde::{Deserialize, Serialize};
use toolyard_core::{Mode, Verdict};

use crate::Source;
use crate::rules::Entry;

/// A part of a decision. They are consulted, and reported, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    /// Deny rules.
    DenyRules,
    /// Ask rules.
    AskRules,
    /// The hooks' opinion.
    Hooks,
    /// The tool's own check.
    Tool,
    /// Confinement, protected paths, and what might be hiding from a rule.
    Safety,
    /// The mode, the working directories and the sandbox's auto-allow.
    Mode,
    /// Allow rules.
    AllowRules,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::DenyRules => "deny rules",
            Self::AskRules => "ask rules",
            Self::Hooks => "hooks",
            Self::Tool => "tool's check",
            Self::Safety => "safety checks",
            Self::Mode => "mode",
            Self::AllowRules => "allow rules",
        })
    }
}

/// Whether a call may run, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The answer.
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    /// Why, in whole sentences for the model. It does not repeat the verdict.
    pub reason: String,
    /// The layer that decided.
    pub layer: Layer,
    /// The rule that decided, if one did.
    pub rule: Option<String>,
    /// That rule's source.
    pub source: Option<Source>,
    /// Only a person can answer this ask.
    pub needs_person: bool,
    /// Nothing settled the call in `auto` mode, so a [`Classifier`](crate::Classifier) may allow it.
    pub classifiable: bool,
    /// A hook may approve this ask in a person's place.
    pub hook_may_approve: bool,
}

impl Decision {
    pub(crate) fn new(layer: Layer, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: reason.into(),
            layer,
            rule: None,
            source: None,
            needs_person: false,
            classifiable: false,
            hook_may_approve: verdict == Verdict::Ask
                && !matches!(layer, Layer::AskRules | Layer::Safety),
        }
    }

    /// A refusal by a safety check.
    #[doc(hidden)] // For toolyard-dispatch.
    pub fn refusal(reason: impl Into<String>) -> Self {
        Self::new(Layer::Safety, Verdict::Deny, reason)
    }

    /// Whatever another machine has said, it is at least an ask, and no classifier may settle it.
    pub(crate) fn only_restricting(self) -> Self {
        Self { verdict: self.verdict.max(Verdict::Ask), classifiable: false, ..self }
    }

    pub(crate) fn by_rule(self, entry: &Entry) -> Self {
        Self { rule: Some(entry.text.clone()), source: Some(entry.origin.source), ..self }
    }

    pub(crate) fn for_a_person(self) -> Self {
        Self { needs_person: true, hook_may_approve: false, ..self }
    }

    /// The stricter of two. Of equals the first is reported, and the conditions of both hold.
    pub(crate) fn stricter(self, other: Self) -> Self {
        match self.verdict.cmp(&other.verdict) {
            std::cmp::Ordering::Greater => self,
            std::cmp::Ordering::Less => other,
            std::cmp::Ordering::Equal => Self {
                needs_person: self.needs_person || other.needs_person,
                classifiable: self.classifiable && other.classifiable,
                hook_may_approve: self.hook_may_approve && other.hook_may_approve,
                // An ask for want of a rule says less than one with a cause.
                ..if self.is_for_want_of_a_rule() { other } else { self }
            },
        }
    }

    pub(crate) fn is_for_want_of_a_rule(&self) -> bool {
        self.verdict == Verdict::Ask && self.layer == Layer::Mode
    }
}

/// What one layer makes of a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whose layer it is: 0 for the session's own, 1 for its parent's, and so on.
    pub depth: usize,
    /// The layer.
    pub layer: Layer,
    /// `None` if it leaves the call to the others.
    pub verdict: Option<Verdict>,
    /// Why; empty if it has no verdict.
    pub reason: String,
    /// The rule that it found, if any.
    pub rule: Option<String>,
    /// That rule's source.
    pub source: Option<Source>,
}

impl Finding {
    pub(crate) fn new(depth: usize, layer: Layer, found: Option<Decision>) -> Self {
        let (verdict, reason, rule, source) = match found {
            Some(found) => (Some(found.verdict), found.reason, found.rule, found.source),
            None => Default::default(),
        };
        Self { depth, layer, verdict, reason, rule, source }
    }
}

/// A decision, layer by layer. As JSON, the decision's fields are at the top level.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The outcome.
    #[serde(flatten)]
    pub decision: Decision,
    /// The session's mode.
    pub mode: Mode,
    /// Every layer's finding, in order.
    pub layers: Vec<Finding>,
    /// Allow rules that together would let the call run.
    pub suggested_rules: Vec<String>,
    /// Whether an undo could take the call back. Only a session knows that.
    #[serde(default)]
    pub undoable: toolyard_core::Undoable,
}

fn word(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        None => "-",
        Some(Verdict::Allow) => "allow",
        Some(Verdict::Ask) => "ask",
        Some(_) => "deny",
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", word(Some(self.decision.verdict)), self.decision.reason)?;
        for finding in &self.layers {
            if finding.layer == Layer::DenyRules {
                match finding.depth {
                    0 => write!(f, "\n\nLayers, in {} mode:", self.mode)?,
                    depth => write!(f, "\n\nLayers of the parent, {depth} up:")?,
                }
            }
            let row =
                format!("{:13}  {:5}  {}", finding.layer, word(finding.verdict), finding.reason);
            write!(f, "\n  {}", row.trim_end())?;
        }
        if !self.suggested_rules.is_empty() {
            write!(f, "\n\nRules that would allow it:\n  {}", self.suggested_rules.join("\n  "))?;
        }
        Ok(())
    }
}
