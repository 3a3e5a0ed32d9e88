//! A streaming agent loop over toolyard's pipeline.
