//! Answers some of a command's system calls from outside its sandbox, through seccomp's notifications.
//!
//! It has two jobs. It makes each connection itself, so that only the right Unix sockets are reached. And it notes what
//! the mounts are about to refuse, since a program may not say so. The second job is no defence: the command can change
//! a path after it was looked at, and only the mounts decide.

mod branch_settings;
mod call;
mod connections;
mod filter;
pub(crate) mod interception;
mod own_sockets;
mod writes;

pub(super) use call::Notifications;
pub(super) use connections::Connections;
pub(super) use filter::{install, supervised_calls};
pub(super) use own_sockets::OwnSockets;
pub(super) use writes::Writes;

pub(super) struct Supervisor {
    pub(super) connections: Connections,
    pub(super) writes: Writes,
}

impl Supervisor {
    pub(super) fn answer_next(&mut self, notifications: &Notifications) {
        // It fails if a signal has interrupted the call, which then comes again.
        let Ok(call) = notifications.receive() else { return };
        match call.number() {
            libc::SYS_connect => self.connections.connect(call),
            libc::SYS_listen => self.connections.listen(call),
            _ => {
                let answer = self.writes.observe(&call);
                call.answer(answer);
            }
        }
    }
}

/// Whether this kernel lets us read the memory and take the descriptors of a child.
pub(super) fn can_inspect(child: u32) -> bool {
    call::descriptor_of(child, 0).is_ok()
}
