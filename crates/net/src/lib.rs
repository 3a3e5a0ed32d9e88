//! Classifies network addresses and pins a name to the one that was checked.
