//! In-process and command hooks around tool calls.
