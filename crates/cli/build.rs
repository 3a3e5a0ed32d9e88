//! Has the linker pack a release binary's relocations, where the system can load them so.
//!
//! Unpacked they take over a megabyte of the file, and every start reads all of it into memory.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_release = variable("PROFILE") == "release";
    // With another target, linker or flags, the binary may be meant for an older system.
    let is_for_this_system = variable("TARGET") == variable("HOST")
        && variable("RUSTC_LINKER").is_empty()
        && variable("CARGO_ENCODED_RUSTFLAGS").is_empty();
    let uses_glibc = variable("TARGET").ends_with("-linux-gnu");
    if is_release && is_for_this_system && uses_glibc && glibc_version() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
