//! The official conformance suite, in both protocol versions.
//!
//! Every scenario that the suite lists is run, unless `docs/mcp-conformance.md` leaves it out.
//! `SCENARIO=text` runs only those whose names hold the text.

mod client;
mod left_out;
mod server;
mod sign_in;
mod suite;
