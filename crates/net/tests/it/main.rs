//! Tests of address classification, and of the proxy against loopback listeners.
#![cfg(test)]

mod address;
mod proxy;
