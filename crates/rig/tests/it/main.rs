//! Both directions, with rig's own agent and a scripted model.
#![cfg(feature = "rig-0-44")]
#![allow(clippy::unwrap_used)]

mod export;
mod import;
