//! The commands that talk to an agent, with Nomad's names, flags and exit codes.
//!
//! A binary flattens [`Command`] into its own subcommands, reads the command line with [`parse`], and hands
//! the result to [`run`]. Each module of `commands` makes the calls, and `render` turns the replies into text.

mod arguments;
mod attend;
mod commands;
mod completions;
mod console;
mod error;
mod exit;
mod flags;
mod input;
mod job_file;
mod lookup;
mod manual;
mod missing;
mod monitor;
mod regions;
mod render;
mod spec;
mod template;

use std::io::ErrorKind;
use std::process::ExitCode;

pub use arguments::parse;
pub use attend::attend;
pub use commands::Command;
pub use completions::Completions;
pub use error::Error;
pub use job_file::{JobFile, JobFileArgs};
pub use manual::print_manual;
pub use yurta_hcl::Style;

/// Runs a command on a runtime of its own, and prints its error if it fails.
pub fn run(command: Command) -> ExitCode {
    let failure = command.failure_code();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(Box::pin(command.run()));
        // A read of standard input cannot be cancelled, and must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    ExitCode::from(match outcome {
        Ok(code) => code,
        Err(Error::Console(error)) if error.kind() == ErrorKind::BrokenPipe => exit::CLOSED_PIPE,
        Err(error) => {
            console::note(error.report());
            failure
        }
    })
}
