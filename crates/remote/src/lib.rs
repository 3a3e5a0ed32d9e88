//! Tools in a container or over SSH, with policy and keys at home.
