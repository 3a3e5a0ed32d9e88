//! Decides from accesses, rules and a mode whether a tool call may run.
