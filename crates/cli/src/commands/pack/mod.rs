//! `yurta pack`, with nomad-pack's commands and flags.

mod changes;
mod deploy;
mod deployed;
mod files;
mod host;
mod registry;
mod source;

use crate::error::Exit;
use crate::exit;
use crate::flags::Session;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Submit the jobs of a pack that have changed, and stop those that have left it
    Run(deploy::Run),
    /// Show what running a pack would change
    Plan(deploy::Plan),
    /// Print the files that a pack's templates give
    Render(files::Render),
    /// List the deployed packs, or the jobs of one
    Status(deployed::Status),
    /// Stop the jobs of a pack
    Stop(deployed::Stop),
    /// Stop the jobs of a pack and purge them
    Destroy(deployed::Removal),
    /// Describe a pack and its variables
    Info(files::Info),
    /// List the packs in the registries on this machine
    List(registry::List),
    /// Write a new pack, registry or variable file
    #[command(subcommand)]
    Generate(files::Generate),
    /// Fetch, list and delete git registries of packs
    #[command(subcommand)]
    Registry(registry::Registry),
    /// Manage the packs that a pack depends on
    #[command(subcommand)]
    Deps(registry::Deps),
}

impl Command {
    /// The exit code of an error.
    pub(super) fn failure_code(&self) -> u8 {
        if let Self::Plan(plan) = self { plan.exit_code_error } else { exit::FAILURE }
    }

    pub(super) async fn run(self, session: &Session) -> Exit {
        match self {
            Self::Run(args) => args.run(session).await,
            Self::Plan(args) => args.run(session).await,
            Self::Render(args) => args.run(session).await,
            Self::Status(args) => args.run(&session.client).await,
            Self::Stop(args) => args.removal.run(session, args.purge).await,
            Self::Destroy(args) => args.run(session, true).await,
            Self::Info(args) => args.run(session),
            Self::List(args) => args.run(),
            Self::Generate(command) => command.run(session),
            Self::Registry(command) => command.run(),
            Self::Deps(command) => command.run(session),
        }
    }
}
