//! Decides from accesses, rules and a mode whether a tool call may run. It never prompts.
//!
//! A [`RuleSet`] is compiled once and shared. [`Permissions`] is one session's view of any number
//! of them, with its mode and directories. Give it a [`Subject`], which is a call and what that
//! call will touch, and get a [`Decision`].
//!
//! ```
//! use std::sync::Arc;
//!
//! use toolyard_core::{Access, Directories, Prepared, RunAccess, Verdict};
//! use toolyard_permissions::{Origin, Permissions, RuleSet, Source, Subject, ToolName};
//!
//! let mut rules = RuleSet::default();
//! rules.add(Verdict::Allow, "Bash(git *)", &Origin::new(Source::Project))?;
//! rules.add(Verdict::Deny, "Bash(git push *)", &Origin::new(Source::User))?;
//!
//! let mut permissions = Permissions::new(Directories::new("/project"));
//! permissions.rules.push(Arc::new(rules));
//!
//! let (tool, input) = (ToolName::new("Bash"), serde_json::json!({"command": "git push"}));
//! let prepared = Prepared::new([Access::Run(RunAccess::new("Bash", "git push"))]);
//! let decision = permissions.decide(&Subject::new(&tool, &input, &prepared));
//!
//! assert_eq!(decision.verdict, Verdict::Deny);
//! assert_eq!(decision.rule.as_deref(), Some("Bash(git push *)"));
//! # Ok::<(), toolyard_permissions::RuleError>(())
//! ```
//!
//! In `auto` mode, a decision marked [`classifiable`](Decision::classifiable) goes on to a
//! [`Classifier`].

mod classifier;
mod credentials;
mod decision;
mod far;
mod layers;
mod limits;
#[doc(hidden)] // For `toolyard-subagents`, which fills variables into rules.
pub mod literal;
mod lookup;
mod pattern;
mod permissions;
mod policy;
mod protected;
mod rules;
mod scope;
mod subject;
mod suggest;
mod tree;
mod worktrees;

pub use classifier::model::ModelClassifier;
pub use classifier::{Classification, Classifier, ClassifierRequest};
pub use decision::{Decision, Explanation, Finding, Layer};
#[doc(hidden)] // For remote workspaces.
pub use far::PermissionsForm;
pub use permissions::Permissions;
pub use rules::RuleSet;
pub use rules::origin::{Origin, Source};
pub use rules::rule::{Rule, RuleError};
pub use subject::{Subject, ToolName};
