//! The `-consul-*` flags of `yurta agent`. Each stands for the key of the same name in the `consul` block.

use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches};

const VALUES: &str = "address auth token ca_file cert_file key_file client_service_name client_http_check_name \
    client_failures_before_critical client_failures_before_warning server_service_name server_http_check_name \
    server_serf_check_name server_rpc_check_name server_failures_before_critical server_failures_before_warning";
const SWITCHES: &str = "ssl verify_ssl auto_advertise checks_use_advertise client_auto_join server_auto_join";

/// Each key that was given, and its value.
pub(super) struct ConsulFlags(pub(super) Vec<(&'static str, String)>);

fn flag(key: &str) -> String {
    format!("consul-{}", key.replace('_', "-"))
}

impl Args for ConsulFlags {
    fn augment_args(command: Command) -> Command {
        let arg = |key: &str| {
            Arg::new(flag(key)).long(flag(key)).help(format!("Sets `consul.{key}`")).help_heading("Consul")
        };
        let switch = |key| {
            arg(key).value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
        };
        let values = VALUES.split_whitespace().map(|key| arg(key).value_name("VALUE"));
        command.args(values.chain(SWITCHES.split_whitespace().map(switch)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ConsulFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let keys = VALUES.split_whitespace().chain(SWITCHES.split_whitespace());
        Ok(Self(keys.filter_map(|key| Some((key, matches.get_one::<String>(&flag(key))?.clone()))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}
