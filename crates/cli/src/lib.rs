//! The toolyard binary.
