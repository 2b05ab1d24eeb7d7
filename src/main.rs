//! The `yurta` program: the command line, and the wiring of an agent.

mod agent;
mod bench;
mod config;
mod error;
mod logging;
mod memory;
mod signals;
mod simulate;
mod tls;
mod up;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use yurta_cli::Style;

use crate::error::Error;

/// A workload orchestrator that drops in for HashiCorp Nomad
#[derive(Parser)]
#[command(name = "yurta")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one job on a throwaway cluster, until Ctrl-C
    Up(up::Flags),
    /// Run a server, a node, or both
    Agent(Box<agent::Flags>),
    /// Work with an agent's configuration
    #[command(subcommand)]
    Config(config::Command),
    /// Make certificates for a cluster
    #[command(subcommand)]
    Tls(tls::Command),
    /// Print a script that makes a shell complete commands and flags
    Completions(yurta_cli::Completions),
    /// Print the man page
    Manual,
    /// Put load on a cluster, to plan its capacity
    #[command(subcommand)]
    Simulate(simulate::Command),
    /// Measure this program on this machine
    Bench(bench::Flags),
    #[command(flatten)]
    Client(yurta_cli::Command),
}

fn main() -> ExitCode {
    // A task's supervisor is this same program, and stays small by never getting further than here.
    yurta_driver::enter_supervisor_if_asked();
    obey_arguments()
}

/// Kept out of `main`, or each supervisor would hold its large stack frame.
#[inline(never)]
fn obey_arguments() -> ExitCode {
    match yurta_cli::parse::<Arguments>(std::env::args_os()).map(|arguments| arguments.command) {
        Ok(Command::Up(flags)) => run(up::run(flags)),
        Ok(Command::Agent(flags)) => run(agent::run(*flags)),
        Ok(Command::Config(command)) => config::run(command).map_or_else(fail, |()| ExitCode::SUCCESS),
        Ok(Command::Tls(command)) => tls::run(command).map_or_else(fail, |()| ExitCode::SUCCESS),
        Ok(Command::Completions(flags)) => flags.run(Arguments::command()),
        Ok(Command::Manual) => yurta_cli::print_manual(Arguments::command()),
        Ok(Command::Simulate(command)) => run(simulate::run(command)),
        Ok(Command::Bench(flags)) => run(bench::run(flags)),
        Ok(Command::Client(command)) => yurta_cli::run(command),
        Err(code) => code,
    }
}

fn run(command: impl Future<Output = Result<ExitCode, Error>>) -> ExitCode {
    let outcome = runtime().map_err(Error::Runtime).and_then(|runtime| {
        let outcome = runtime.block_on(Box::pin(command));
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(fail)
}

/// A burst of tasks starts a thread for each file operation. They soon give their memory back.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    memory::shorten_delay();
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_secs(1))
        .on_thread_park(memory::trim)
        .build()
}

fn fail(error: Error) -> ExitCode {
    // If standard error is closed too, the exit code still tells.
    let _ = writeln!(std::io::stderr(), "{}", error.report(style()));
    ExitCode::FAILURE
}

/// Each node has a connection, and the usual soft limit on open files is too low for a thousand.
fn raise_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If it fails, whatever runs out of files says so.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// How to render mistakes in files, which go to standard error.
fn style() -> Style {
    let refused = ["NO_COLOR", "NOMAD_CLI_NO_COLOR"].iter().any(|name| std::env::var_os(name).is_some());
    if std::io::stderr().is_terminal() && !refused { Style::Coloured } else { Style::Plain }
}

/// Prints a line for the person who started the agent. An agent goes on even if nobody can read it.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
