//! Tools in a container or over SSH, with policy and keys at home.

#[allow(dead_code)]
mod endpoint;
mod error;
#[allow(dead_code, unused_imports)]
mod link;

pub use endpoint::Endpoint;
pub use error::Error;
