//! The tree of commands.

mod acl;
mod alloc;
mod api;
mod cluster;
mod deployment;
mod eval;
mod fmt;
mod job;
mod keyring;
mod migrate;
mod namespace;
mod node;
mod observe;
mod pack;
mod pool;
mod revocation;
mod scaling;
mod scheduler;
mod servers;
mod service;
mod snapshot;
mod status;
mod ui;
mod var;

use clap::{FromArgMatches, Subcommand};

use crate::error::Exit;
use crate::flags::{Group, Leaf};
use crate::{console, exit};

/// Any command that talks to an agent. Flatten it into a binary's own subcommands.
#[derive(Debug)]
pub struct Command(Box<Tree>);

#[derive(Debug, Subcommand)]
enum Tree {
    /// Run, inspect and change jobs
    Job(Group<job::Command>),
    /// Render and deploy packs of jobs
    Pack(Group<pack::Command>),
    /// Report on a Nomad cluster, and copy what it holds
    Migrate(Box<Leaf<migrate::Migrate>>),
    /// Lay out job and configuration files, and rewrite HCL1 as HCL2
    Fmt(fmt::Fmt),
    /// Look into allocations and act on them
    Alloc(Group<alloc::Command>),
    /// Watch and steer rollouts
    Deployment(Group<deployment::Command>),
    /// See what the scheduler decided
    Eval(Group<eval::Command>),
    /// Inspect nodes and node pools
    Node(Group<node::Command>),
    /// Manage namespaces
    Namespace(Group<namespace::Command>),
    /// See which services are registered, and where
    Service(Group<service::Command>),
    /// See the policies that an autoscaler follows
    Scaling(Group<scaling::Command>),
    /// Manage variables
    Var(Group<var::Command>),
    /// Manage policies, tokens, roles and ways to log in
    Acl(Group<acl::Command>),
    /// Get a token by logging in
    Login(Leaf<acl::Login>),
    /// List, join and remove servers
    Server(Group<cluster::Server>),
    /// Tools for a cluster's operators
    Operator(Group<cluster::Operator>),
    /// Maintain the cluster
    System(Group<cluster::System>),
    /// Show an agent's statistics
    AgentInfo(Leaf<cluster::AgentInfo>),
    /// Stream an agent's log
    Monitor(Leaf<observe::Monitor>),
    /// Describe whatever an ID or its prefix names
    Status(Leaf<status::Status>),
    /// Open the web UI
    Ui(Leaf<ui::Ui>),
    /// Short for `job run`
    Run(Leaf<job::Run>),
    /// Short for `job plan`
    Plan(Leaf<job::Plan>),
    /// Short for `job stop`
    Stop(Leaf<job::Stop>),
    /// Short for `job start`
    Start(Leaf<job::Start>),
    /// Short for `job validate`
    Validate(Leaf<job::Validate>),
    /// Short for `job inspect`
    Inspect(Leaf<job::Inspect>),
    /// Short for `job init`
    Init(Leaf<job::Init>),
    /// Short for `job action`
    Action(Leaf<alloc::Action>),
    /// Short for `alloc logs`
    Logs(Leaf<alloc::Logs>),
    /// Short for `alloc exec`
    Exec(Leaf<alloc::Exec>),
    /// Short for `alloc fs`
    Fs(Leaf<alloc::Fs>),
    /// Print the version
    Version,
}

impl Command {
    /// The exit code of an error.
    pub(crate) fn failure_code(&self) -> u8 {
        match *self.0 {
            Tree::Plan(_) | Tree::Job(Group { command: job::Command::Plan(_), .. }) => exit::PLAN_FAILED,
            Tree::Pack(Group { ref command, .. }) => command.failure_code(),
            _ => exit::FAILURE,
        }
    }

    pub(crate) async fn run(self) -> Exit {
        match *self.0 {
            Tree::Job(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Pack(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Migrate(leaf) => leaf.args.run(&leaf.general.session()?).await,
            Tree::Fmt(args) => args.run(),
            Tree::Alloc(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Deployment(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Eval(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Node(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Namespace(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Scaling(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Service(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Var(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Acl(Group { command, general }) => command.run(&general.session()?).await,
            Tree::Login(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Server(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::Operator(Group { command, general }) => command.run(&general.session()?).await,
            Tree::System(Group { command, general }) => command.run(&general.session()?.client).await,
            Tree::AgentInfo(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Status(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Ui(Leaf { args, general }) => args.run(&general.session()?).await,
            Tree::Run(Leaf { args, general }) => args.run(&general.session()?).await,
            Tree::Plan(Leaf { args, general }) => args.run(&general.session()?).await,
            Tree::Stop(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Start(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Validate(Leaf { args, general }) => args.run(&general.session()?).await,
            Tree::Inspect(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Init(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Monitor(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Action(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Logs(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Exec(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Fs(Leaf { args, general }) => args.run(&general.session()?.client).await,
            Tree::Version => console::finish(concat!("Yurta v", env!("CARGO_PKG_VERSION"))),
        }
    }
}

// These two keep every command's flags private to the crate.
impl FromArgMatches for Command {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        FromArgMatches::from_arg_matches(matches).map(Self)
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        self.0.update_from_arg_matches(matches)
    }
}

impl Subcommand for Command {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        Tree::augment_subcommands(command)
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Tree::augment_subcommands_for_update(command)
    }

    fn has_subcommand(name: &str) -> bool {
        Tree::has_subcommand(name)
    }
}

/// `word` as a shell must be given it, for commands that are printed to be pasted.
fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_quoted_only_if_a_shell_would_change_it() {
        assert_eq!(["-var=a=b", "it's $x", ""].map(shell_word), ["-var=a=b", r"'it'\''s $x'", "''"]);
    }
}
