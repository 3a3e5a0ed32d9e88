//! Makes a history fit for the API that it goes to, whichever model wrote it.

mod calls;
mod filter;

pub(crate) use calls::{Demands, mended};
pub(crate) use filter::Filter;
