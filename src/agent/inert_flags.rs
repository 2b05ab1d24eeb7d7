//! The flags of `nomad agent` whose keys have no effect in Yurta. A unit file that has them still starts an agent.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};

const VALUES: [&str; 7] = [
    "client-intro-token",
    "encrypt",
    "host-volume-plugin-dir",
    "host-volumes-dir",
    "network-speed",
    "plugin-dir",
    "raft-protocol",
];
const SWITCHES: [&str; 2] = ["rejoin", "vault-allow-unauthenticated"];

/// The names of those that were given.
pub(super) struct InertFlags(pub(super) Vec<&'static str>);

impl Args for InertFlags {
    fn augment_args(command: Command) -> Command {
        let arg = |name: &'static str| Arg::new(name).long(name).hide(true);
        command.args(VALUES.map(arg)).args(SWITCHES.map(|name| arg(name).action(ArgAction::SetTrue)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for InertFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let values = VALUES.into_iter().filter(|name| matches.contains_id(name));
        Ok(Self(values.chain(SWITCHES.into_iter().filter(|name| matches.get_flag(name))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}
