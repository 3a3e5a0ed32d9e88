//! toolyard's examples.
