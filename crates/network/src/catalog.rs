//! The networks that a node can connect to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yurta_config::ClientConfig;

use crate::Error;
use crate::error::unless_missing;
use crate::iptables::ADMIN_CHAIN;
use crate::plugin::{self, Settings};

/// A list of plugins and their settings, as in a `.conflist` file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Network {
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) cni_version: String,
    pub(crate) plugins: Vec<Settings>,
    /// Set for the built-in network.
    #[serde(skip)]
    pub(crate) bridge: Option<Bridge>,
}

#[derive(Clone, Debug)]
pub(crate) struct Bridge {
    pub(crate) name: String,
    pub(crate) subnets: Vec<IpNet>,
}

impl Network {
    /// The network for the mode `bridge` or `cni/NAME`, as it is configured now.
    pub fn of(config: &ClientConfig, mode: &str) -> Result<Self, Error> {
        let folder = &config.cni_config_dir;
        let found = match mode.strip_prefix("cni/") {
            Some(name) => defined_in(folder, &mut Vec::new()).remove(name),
            None => (mode == "bridge").then(|| Self::bridge(config)),
        };
        found.ok_or_else(|| Error::NoNetwork { mode: mode.to_owned(), folder: folder.clone() })
    }

    fn bridge(config: &ClientConfig) -> Self {
        let name = config.bridge_network_name.clone();
        let subnets: Vec<_> =
            [config.bridge_network_subnet].into_iter().chain(config.bridge_network_subnet_ipv6).collect();
        let route =
            |subnet: &IpNet| json!({ "dst": if subnet.addr().is_ipv4() { "0.0.0.0/0" } else { "::/0" } });
        let plugins = [
            json!({
                "type": "bridge",
                "bridge": name,
                "isGateway": true,
                "forceAddress": true,
                "ipMasq": true,
                "hairpinMode": config.bridge_network_hairpin_mode,
                "ipam": {
                    "type": "host-local",
                    "ranges": subnets.iter().map(|subnet| json!([{ "subnet": subnet.to_string() }])).collect::<Value>(),
                    "routes": subnets.iter().map(route).collect::<Value>(),
                    // Where Nomad keeps its leases, so that the two never give out one address.
                    "dataDir": "/var/run/cni",
                },
            }),
            json!({ "type": "firewall", "backend": "iptables", "iptablesAdminChainName": ADMIN_CHAIN }),
            json!({ "type": "portmap", "capabilities": { "portMappings": true }, "snat": true }),
        ];
        Self {
            name: name.clone(),
            // Every release of the plugins since 0.8 speaks it.
            cni_version: "0.4.0".into(),
            plugins: plugins.iter().filter_map(Value::as_object).cloned().collect(),
            bridge: Some(Bridge { name, subnets }),
        }
    }

    /// Fails for the first plugin that is not installed.
    pub(crate) fn require_plugins(&self, search_path: &[PathBuf]) -> Result<(), Error> {
        let allocators = self.plugins.iter().filter_map(|settings| settings.get("ipam")?["type"].as_str());
        let mut names = self.plugins.iter().map(plugin::name).chain(allocators);
        names.try_for_each(|name| plugin::find(search_path, name).map(drop))
    }

    pub(crate) fn forwards_ports(&self) -> bool {
        self.plugins.iter().filter_map(|it| it.get("capabilities")).any(|it| it["portMappings"] == true)
    }

    pub(crate) fn writes_nat_rules(&self) -> bool {
        self.plugins
            .iter()
            .any(|it| plugin::name(it) == "portmap" || it.get("ipMasq") == Some(&Value::Bool(true)))
    }
}

/// What a node that runs as root can offer.
#[derive(Debug, Default)]
pub struct Offer {
    /// The modes apart from `host`.
    pub modes: Vec<String>,
    /// The version of each plugin, as in `v1.5.1`.
    pub versions: BTreeMap<String, String>,
    /// A sentence for each mode or file that cannot be used.
    pub limitations: Vec<String>,
}

impl Offer {
    /// Looks at the node's plugins and network files.
    pub async fn find(config: &ClientConfig) -> Self {
        let versions = plugin::versions(&config.cni_path).await;
        let mut offer = Self { modes: vec!["none".into()], versions, limitations: Vec::new() };
        let defined = defined_in(&config.cni_config_dir, &mut offer.limitations);
        let defined = defined.into_iter().map(|(name, network)| (format!("cni/{name}"), network));
        for (mode, network) in [("bridge".to_owned(), Network::bridge(config))].into_iter().chain(defined) {
            match network.require_plugins(&config.cni_path) {
                Ok(()) => offer.modes.push(mode),
                Err(error) => {
                    offer.limitations.push(format!("The network mode `{mode}` is not offered: {error}."))
                }
            }
        }
        offer
    }
}

/// The networks that the files in `folder` define. Of two with one name, the first file's wins.
fn defined_in(folder: &Path, problems: &mut Vec<String>) -> BTreeMap<String, Network> {
    let entries = unless_missing(fs::read_dir(folder)).unwrap_or_else(|error| {
        problems.push(format!("No network is read from {}: {error}.", folder.display()));
        None
    });
    let mut files: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "conflist" || end == "conf" || end == "json")
    });
    files.sort();
    let mut networks = BTreeMap::new();
    for file in files {
        let problem = match read(&file) {
            Ok(network) if networks.contains_key(&network.name) => {
                format!("an earlier file defines {:?}", network.name)
            }
            Ok(network) => {
                networks.insert(network.name.clone(), network);
                continue;
            }
            Err(error) => error.to_string(),
        };
        problems.push(format!("The network in {} is not offered: {problem}.", file.display()));
    }
    networks
}

fn read(file: &Path) -> std::io::Result<Network> {
    let mut settings: Settings = serde_json::from_slice(&fs::read(file)?)?;
    if settings.contains_key("type") && !settings.contains_key("plugins") {
        settings.insert("plugins".into(), json!([settings]));
    }
    let network: Network = serde_json::from_value(settings.into())?;
    if network.name.is_empty() || network.plugins.is_empty() {
        return Err(std::io::Error::other("it needs a `name` and at least one plugin"));
    }
    Ok(network)
}
