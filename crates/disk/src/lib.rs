//! Atomic, locked file replacement, the record of files read, and checkpoints.
