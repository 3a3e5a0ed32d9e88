//! The tool runtime for LLM agents.
