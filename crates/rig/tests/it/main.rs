//! Both directions, with rig's own agent and a scripted model.
#![allow(clippy::unwrap_used)]

mod export;
mod import;
