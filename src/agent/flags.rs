//! The flags of `yurta agent`.

use std::path::PathBuf;

use yurta_config::Overrides;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// A configuration file, or a folder of them; may be repeated, and later ones win
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// Be a server and a node on loopback, and stop all tasks on exit
    #[arg(long)]
    dev: bool,
    /// Be a server
    #[arg(long)]
    server: bool,
    /// Be a node that runs tasks
    #[arg(long)]
    client: bool,
    /// The agent's name [default: the host's]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// The agent's region [default: global]
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// The agent's datacenter [default: dc1]
    #[arg(long, value_name = "NAME")]
    dc: Option<String>,
    /// Where to keep state and allocations
    #[arg(long, value_name = "PATH")]
    data_dir: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS")]
    bind: Option<String>,
    /// TRACE, DEBUG, INFO, WARN, ERROR or OFF
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Log as lines of JSON
    #[arg(long)]
    log_json: bool,
    /// Log the source file and line of each message
    #[arg(long)]
    log_include_location: bool,
    /// How many servers the cluster starts with
    #[arg(long, value_name = "COUNT")]
    bootstrap_expect: Option<usize>,
    /// The servers that a node connects to, separated by commas
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',')]
    servers: Vec<String>,
    /// A server to join, which is tried until it answers; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    retry_join: Vec<String>,
    /// How often a server tries again before it exits [default: for ever]
    #[arg(long, value_name = "COUNT")]
    retry_max: Option<u64>,
    /// The longest pause between those attempts [default: 30s]
    #[arg(long, value_name = "DURATION")]
    retry_interval: Option<yurta_job::Duration>,
    /// A server that this server must reach in order to start; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    join: Vec<String>,
    /// Where a node keeps its own records
    #[arg(long, value_name = "PATH")]
    state_dir: Option<PathBuf>,
    /// Where a node keeps allocations' folders
    #[arg(long, value_name = "PATH")]
    alloc_dir: Option<PathBuf>,
    /// The node's class
    #[arg(long, value_name = "NAME")]
    node_class: Option<String>,
    /// The node's pool
    #[arg(long, value_name = "NAME")]
    node_pool: Option<String>,
    /// The interface whose addresses tasks get
    #[arg(long, value_name = "NAME")]
    network_interface: Option<String>,
    /// Which address tasks get if that interface has both kinds
    #[arg(long, value_name = "FAMILY", value_parser = ["ipv4", "ipv6"])]
    preferred_address_family: Option<String>,
    /// Metadata of the node; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    meta: Vec<(String, String)>,
    /// Turn on access control
    #[arg(long)]
    acl_enabled: bool,
    /// The management token with which a server copies from the authoritative region
    #[arg(long, value_name = "TOKEN")]
    acl_replication_token: Option<String>,
    /// The region that holds what all regions share [default: the agent's own]
    #[arg(long, value_name = "NAME")]
    authoritative_region: Option<String>,
    #[command(flatten)]
    blocks: super::block_flags::BlockFlags,
    #[command(flatten)]
    pub(super) inert: super::inert_flags::InertFlags,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("give it as KEY=VALUE")
}

impl Flags {
    /// The configuration files, and what wins over them.
    pub(super) fn into_settings(self) -> (Vec<PathBuf>, Overrides) {
        let overrides = Overrides {
            dev: self.dev,
            server: self.server,
            client: self.client,
            name: self.node,
            region: self.region,
            datacenter: self.dc,
            data_dir: self.data_dir,
            bind_addr: self.bind,
            log_level: self.log_level,
            log_json: self.log_json,
            log_include_location: self.log_include_location,
            bootstrap_expect: self.bootstrap_expect,
            servers: self.servers,
            retry_join: self.retry_join,
            start_join: self.join,
            retry_max: self.retry_max,
            retry_interval: self.retry_interval.map(yurta_job::Duration::to_std),
            state_dir: self.state_dir,
            alloc_dir: self.alloc_dir,
            node_class: self.node_class,
            node_pool: self.node_pool,
            network_interface: self.network_interface,
            prefers_ipv6: self.preferred_address_family.map(|family| family == "ipv6"),
            meta: self.meta,
            acl_enabled: self.acl_enabled,
            blocks: self.blocks.0,
            acl_replication_token: self.acl_replication_token.map(yurta_config::Sensitive),
            authoritative_region: self.authoritative_region,
            ..Overrides::default()
        };
        (self.config, overrides)
    }
}
