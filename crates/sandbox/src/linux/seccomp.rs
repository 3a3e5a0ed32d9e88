//! The system calls that would lead around the file and network rules.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Which internet sockets the command may open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Internet {
    None,
    /// Only what Landlock's port rules govern.
    OutgoingTcp,
    /// Any, since it has a network of its own.
    Isolated,
}

/// Which Unix sockets the command may open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UnixSockets {
    /// Only pairs of connected streams.
    None,
    /// Those that must call `connect`, which the supervisor answers. A datagram can name its own destination.
    Supervised,
    Any,
}

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: u64 = 0xf;

pub(super) fn filter(internet: Internet, unix: UnixSockets) -> io::Result<BpfProgram> {
    let calls = refused(internet, unix).map_err(io::Error::other)?;
    let mut program = compile(calls, SeccompAction::Errno(libc::EPERM as u32))?;
    if cfg!(target_arch = "x86_64") {
        program.splice(0..0, refuse_x32());
    }
    Ok(program)
}

/// A filter that takes `action` on a call if any of its rules matches, or if it has none, and allows all else.
pub(super) fn compile(
    calls: BTreeMap<i64, Vec<SeccompRule>>,
    action: SeccompAction,
) -> io::Result<BpfProgram> {
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, action, architecture);
    filter.and_then(BpfProgram::try_from).map_err(io::Error::other)
}

/// The x32 ABI passes for x86-64, but numbers its calls from bit 30 up.
fn refuse_x32() -> [seccompiler::sock_filter; 3] {
    let instruction =
        |code: u32, k, jf| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1 << 30, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ]
}

fn refused(
    internet: Internet,
    unix: UnixSockets,
) -> Result<BTreeMap<i64, Vec<SeccompRule>>, BackendError> {
    // io_uring opens sockets without a system call. Keyrings hold the user's secrets.
    let always =
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let mut calls: BTreeMap<_, _> = always.into_iter().map(|call| (call, Vec::new())).collect();
    // These type into a terminal, where a shell outside could run the text.
    calls.insert(
        libc::SYS_ioctl,
        vec![rule([(1, Eq, libc::TIOCSTI as i32)])?, rule([(1, Eq, libc::TIOCLINUX as i32)])?],
    );

    let mut families = match internet {
        Internet::None => vec![],
        Internet::OutgoingTcp => vec![libc::AF_INET],
        Internet::Isolated => vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK],
    };
    let mut socket = Vec::new();
    if unix != UnixSockets::None {
        families.push(libc::AF_UNIX);
    }
    if unix != UnixSockets::Any {
        let mut datagrams = Vec::new();
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            datagrams.push(rule([(0, Eq, libc::AF_UNIX), (1, MaskedEq(SOCKET_TYPE), kind)])?);
        }
        socket.extend(datagrams.clone());
        // Even one of a connected pair could be pointed at another socket.
        calls.insert(libc::SYS_socketpair, datagrams);
    }
    if unix == UnixSockets::Supervised {
        // Once our supervisor has gone, a supervisor of the command's own could let its connections through.
        let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        calls.insert(libc::SYS_seccomp, vec![rule([(1, MaskedEq(listener as _), listener as _)])?]);
    }
    if families.is_empty() {
        // A call with no rules is always refused.
        socket.clear();
    } else {
        socket.push(rule(families.into_iter().map(|family| (0, Ne, family)))?);
    }
    if internet == Internet::OutgoingTcp {
        let inet = || (0, Eq, libc::AF_INET);
        for bit in [2, 4, 8] {
            socket.push(rule([inet(), (1, MaskedEq(bit as u64), bit)])?);
        }
        socket.push(rule([inet(), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)])?);
        // Listening without a bind, and TCP Fast Open, pass Landlock by.
        calls.insert(libc::SYS_listen, Vec::new());
        for (call, flags) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            calls.insert(
                call,
                vec![rule([(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)])?],
            );
        }
    }
    calls.insert(libc::SYS_socket, socket);
    Ok(calls)
}

/// Compares only the low 32 bits of each argument, as the kernel does.
pub(super) fn rule(
    conditions: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>,
) -> Result<SeccompRule, BackendError> {
    let condition = |(index, operator, value)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value as u64)
    };
    SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)
}

pub(super) fn to_bytes(program: &BpfProgram) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(program.len() * 8);
    for instruction in program {
        bytes.extend(instruction.code.to_ne_bytes());
        bytes.extend([instruction.jt, instruction.jf]);
        bytes.extend(instruction.k.to_ne_bytes());
    }
    bytes
}
