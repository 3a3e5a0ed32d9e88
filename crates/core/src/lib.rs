//! The Tool trait and the types that join toolyard's layers.
