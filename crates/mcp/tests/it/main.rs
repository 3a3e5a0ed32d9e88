//! The client and the server: against scripts, each other, and real counterparts.
#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic)]

mod approval;
mod auth;
mod both_ends;
mod by_hand;
mod client;
mod config;
mod conformance;
mod content;
mod http;
mod http_faults;
mod lifetime;
mod odd_json;
mod offers;
mod outages;
mod prompts;
mod questions;
mod real_servers;
mod served_clients;
mod served_tools;
mod server;
mod sign_in;
mod support;
