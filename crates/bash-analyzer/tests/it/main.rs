//! The analyzer, through its public API.

mod forms;
mod generator;
mod limits;
mod paths;
mod read_only;
mod real_bash;
mod reports;
mod sed_edit;
