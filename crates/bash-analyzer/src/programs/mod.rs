//! What programs do with their arguments.

mod table;

pub use table::{Operands, Program};

pub(crate) fn tables<'a>() -> impl Iterator<Item = &'a Program> {
    [].iter()
}
