//! Which system calls the supervisor is told of.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use seccompiler::{BpfProgram, SeccompAction, SeccompCmpOp};

use super::writes::{Effect, WRITING_CALLS};
use crate::linux::seccomp::{compile, rule};

pub(in crate::linux) fn supervised_calls() -> io::Result<BpfProgram> {
    writing_calls_and(&[libc::SYS_connect, libc::SYS_listen])
}

pub(super) fn writing_calls_and(others: &[libc::c_long]) -> io::Result<BpfProgram> {
    let mut calls: BTreeMap<_, _> = others.iter().map(|number| (*number, Vec::new())).collect();
    for call in WRITING_CALLS {
        let mut rules = Vec::new();
        if let Effect::Open { flags } = call.effect {
            for flag in [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT] {
                let is_set = (flags, SeccompCmpOp::MaskedEq(flag as u64), flag);
                rules.push(rule([is_set]).map_err(io::Error::other)?);
            }
        }
        calls.insert(call.number, rules);
    }
    // seccompiler has no name for the action that notifies, so another takes its place for a moment.
    let mut program = compile(calls, SeccompAction::Log)?;
    for instruction in &mut program {
        let returns = u32::from(instruction.code) == libc::BPF_RET | libc::BPF_K;
        if returns && instruction.k == libc::SECCOMP_RET_LOG {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(program)
}

/// Runs in the child, and makes only system calls. Returns the descriptor that the notifications come from.
#[expect(unsafe_code)]
pub(in crate::linux) fn install(program: &BpfProgram) -> io::Result<OwnedFd> {
    rustix::thread::set_no_new_privs(true)?;
    let program =
        libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // With the first flag (Linux 5.19), a signal cannot interrupt a call that the supervisor has begun to carry out.
    for flag in [libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | flag;
        // SAFETY: the call only reads the program, whose instructions have the kernel's layout.
        let listener = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if listener >= 0 {
            // SAFETY: the call has just opened it, and nothing else owns it.
            return Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) });
        }
    }
    Err(io::Error::last_os_error())
}
