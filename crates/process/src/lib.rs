//! Runs a child process in its own group, with a deadline and bounded output.
