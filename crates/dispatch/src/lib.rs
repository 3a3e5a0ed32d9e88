//! The pipeline and scheduler that turn tool calls into results.
