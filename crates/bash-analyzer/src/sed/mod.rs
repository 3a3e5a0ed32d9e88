//! Sed's language: what a script does, and the result of a simple substitution.

mod edit;
mod regex;
pub(crate) mod script;

pub use edit::SedEdit;
