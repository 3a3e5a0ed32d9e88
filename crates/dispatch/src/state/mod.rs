//! What the calls of one session, and of one turn, share while they run.

mod changes;
pub(crate) mod clock;
pub(crate) mod controls;
pub(crate) mod course;
pub(crate) mod session;
pub(crate) mod side_work;
pub(crate) mod signals;
pub(crate) mod slots;
pub(crate) mod touched;
pub(crate) mod turn;
