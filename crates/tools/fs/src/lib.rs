//! The Read, Edit, Write and NotebookEdit tools.
