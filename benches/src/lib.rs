//! toolyard's benches.
