//! Both tools, run through the real pipeline on real files.
#![allow(clippy::unwrap_used, clippy::panic)]

mod glob;
mod grep;
mod paging;
mod project;
mod unicode;
mod walking;
