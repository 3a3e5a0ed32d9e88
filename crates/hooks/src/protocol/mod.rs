//! What a hook outside this process is sent, and what its answer means.

pub(crate) mod input;
pub(crate) mod output;
mod printed;
pub(crate) mod response;
pub(crate) mod transcript;
