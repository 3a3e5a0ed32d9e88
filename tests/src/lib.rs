//! toolyard's tests.
