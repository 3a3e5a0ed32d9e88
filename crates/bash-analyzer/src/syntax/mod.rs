//! Bash's grammar. One pass, a depth limit, and a doubt recorded wherever bash's own reading is
//! quirky or differs between versions.

mod ansi_c;
mod ast;
mod compound;
mod condition;
mod dollar;
mod list;
mod parser;
mod redirect;
mod word;

pub(crate) use ast::*;
pub(crate) use parser::{
    Error, MAX_DEPTH, Parsed, is_name, parse_heredoc, parse_script, parse_word,
};
