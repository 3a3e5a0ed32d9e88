//! Both tools, run through the real pipeline on real files.
#![allow(clippy::unwrap_used, clippy::panic)]

mod glob;
mod grep;
#[cfg(unix)]
mod ignore_files;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod index;
mod paging;
mod project;
#[cfg(unix)]
mod random_files;
mod unicode;
mod walking;
