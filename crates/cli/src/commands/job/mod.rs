//! `yurta job`.

mod change;
mod drift;
mod history;
mod init;
mod launch;
mod restart;
mod status;
mod submit;

pub(super) use change::{Start, Stop};
pub(super) use history::Inspect;
pub(super) use init::Init;
pub(super) use status::Status;
pub(super) use submit::{Plan, Run, Validate, client_for};

use crate::error::Exit;
use crate::flags::Session;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Create or update a job, and follow its rollout
    Run(Run),
    /// Show what running a job would change
    Plan(Plan),
    /// Check a job file
    Validate(Validate),
    /// Compare job files with the jobs in the cluster
    Drift(drift::Drift),
    /// List jobs, or describe one
    Status(Status),
    /// Print a job as it is stored, or as it was written
    Inspect(Inspect),
    /// List a job's versions
    History(history::History),
    /// List a job's allocations
    Allocs(status::Allocs),
    /// List a job's deployments
    Deployments(status::Deployments),
    /// Run an earlier version of a job again
    Revert(change::Revert),
    /// Change the count of a group
    Scale(change::Scale),
    /// List the recent changes to a job's counts
    ScalingEvents(status::ScalingEvents),
    /// Stop a job
    Stop(Stop),
    /// Start a stopped job
    Start(Start),
    /// Restart or replace a job's allocations, a few at a time
    Restart(restart::Restart),
    /// Run one of the commands that a job defines, inside a task
    Action(super::alloc::Action),
    /// Launch a child of a parameterized job
    Dispatch(launch::Dispatch),
    /// Act on periodic jobs
    #[command(subcommand)]
    Periodic(launch::Periodic),
    /// Have the scheduler look at a job again
    Eval(change::Eval),
    /// Promote the canaries of a job's latest deployment
    Promote(change::Promote),
    /// Write an example job file
    Init(Init),
    /// Name versions, which keeps them from being collected
    #[command(subcommand)]
    Tag(history::Tag),
}

impl Command {
    pub(super) async fn run(self, session: &Session) -> Exit {
        let client = &session.client;
        match self {
            Self::Run(args) => args.run(session).await,
            Self::Plan(args) => args.run(session).await,
            Self::Validate(args) => args.run(session).await,
            Self::Drift(args) => args.run(session).await,
            Self::Status(args) => args.run(client).await,
            Self::Inspect(args) => args.run(client).await,
            Self::History(args) => args.run(session).await,
            Self::Allocs(args) => args.run(client).await,
            Self::Deployments(args) => args.run(client).await,
            Self::Revert(args) => args.run(client).await,
            Self::Scale(args) => args.run(client).await,
            Self::ScalingEvents(args) => args.run(client).await,
            Self::Stop(args) => args.run(client).await,
            Self::Start(args) => args.run(client).await,
            Self::Restart(args) => args.run(client).await,
            Self::Action(args) => args.run(client).await,
            Self::Dispatch(args) => args.run(client).await,
            Self::Periodic(command) => command.run(client).await,
            Self::Eval(args) => args.run(client).await,
            Self::Promote(args) => args.run(client).await,
            Self::Init(args) => args.run(client).await,
            Self::Tag(command) => command.run(client).await,
        }
    }
}
