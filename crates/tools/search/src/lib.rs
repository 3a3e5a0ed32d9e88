//! The Grep and Glob tools.
