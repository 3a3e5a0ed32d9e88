//! Tests of address classification, and of the HTTP client and the proxy against loopback listeners.
#![cfg(test)]

mod address;
mod http;
mod proxy;
