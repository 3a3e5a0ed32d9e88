//! Only the analyzer: decide which commands may run without asking.
//!
//! `cargo run -p toolyard-examples --example analyzer -- 'git diff | head' 'rm -fr build'`

use toolyard_bash_analyzer::{Action, analyze};

fn main() {
    for line in std::env::args().skip(1) {
        let analysis = analyze(&line);
        println!("{}: {line}", if analysis.is_read_only() { "run" } else { "ask" });

        for command in analysis.commands() {
            for path in command.operands().iter().chain(command.redirects()) {
                if path.action() != Action::Read {
                    println!("  changes {}", path.location());
                }
            }
        }
        for warning in analysis.warnings() {
            println!("  {}", warning.message());
        }
    }
}
