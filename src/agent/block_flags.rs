//! The `-consul-*` and `-vault-*` flags of `yurta agent`. Each stands for the key of the same name in that block.

use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches};

const CONSUL_VALUES: &str = "address auth token ca_file cert_file key_file client_service_name client_http_check_name \
    client_failures_before_critical client_failures_before_warning server_service_name server_http_check_name \
    server_serf_check_name server_rpc_check_name server_failures_before_critical server_failures_before_warning";
const CONSUL_SWITCHES: &str =
    "ssl verify_ssl auto_advertise checks_use_advertise client_auto_join server_auto_join";
const VAULT_VALUES: &str =
    "address namespace create_from_role ca_file ca_path cert_file key_file tls_server_name token";
/// Each block, its heading in the help, the keys that take a value, and the switches.
const BLOCKS: [(&str, &str, &str, &str); 2] = [
    ("consul", "Consul", CONSUL_VALUES, CONSUL_SWITCHES),
    ("vault", "Vault", VAULT_VALUES, "enabled tls_skip_verify"),
];

/// The block, the key and the value of each flag that was given.
pub(super) struct BlockFlags(pub(super) Vec<(&'static str, &'static str, String)>);

fn flag(block: &str, key: &str) -> String {
    format!("{block}-{}", key.replace('_', "-"))
}

impl Args for BlockFlags {
    fn augment_args(command: Command) -> Command {
        BLOCKS.into_iter().fold(command, |command, (block, heading, values, switches)| {
            let arg = |key: &str| {
                let name = flag(block, key);
                Arg::new(name.clone()).long(name).help(format!("Sets `{block}.{key}`")).help_heading(heading)
            };
            let switch = |key| {
                arg(key).value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
            };
            let values = values.split_whitespace().map(|key| arg(key).value_name("VALUE"));
            command.args(values.chain(switches.split_whitespace().map(switch)))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for BlockFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let keys = BLOCKS.into_iter().flat_map(|(block, _, values, switches)| {
            values.split_whitespace().chain(switches.split_whitespace()).map(move |key| (block, key))
        });
        let given = |(block, key)| Some((block, key, matches.get_one::<String>(&flag(block, key))?.clone()));
        Ok(Self(keys.filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|more| self.0.extend(more.0))
    }
}
