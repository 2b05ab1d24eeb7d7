//! Tells the servers which network modes and host volumes the node has.

use tokio::sync::watch;
use yurta_config::ClientConfig;
use yurta_model::{HostVolume, Node, NodeNetwork};
use yurta_network::Offer;

/// Adds to `node` the volumes that it can offer, and logs why it cannot offer the rest.
pub(crate) fn offer_volumes(config: &ClientConfig, node: &mut Node) {
    volumes(config, node).iter().for_each(|sentence| tracing::warn!("{sentence}"));
}

/// The same for network modes. It runs every CNI plugin, which takes longer than all the rest of an agent's start.
pub(crate) async fn offer_networks(config: &ClientConfig, is_root: bool, node: &watch::Sender<Node>) {
    if !is_root {
        return tracing::info!(
            "Without root, no network namespace can be made, so `host` is the only network mode."
        );
    }
    let offer = Offer::find(config).await;
    node.send_modify(|node| {
        networks(config, offer, node).iter().for_each(|sentence| tracing::warn!("{sentence}"))
    });
}

fn volumes(config: &ClientConfig, node: &mut Node) -> Vec<String> {
    let mut limitations = Vec::new();
    for (name, volume) in &config.host_volumes {
        let path = volume.path.display().to_string();
        match volume.path.metadata() {
            Ok(_) => {
                let offered = HostVolume { name: name.clone(), path, read_only: volume.read_only };
                node.host_volumes.insert(name.clone(), offered);
            }
            Err(error) => {
                limitations.push(format!("The host volume {name:?} is not offered: {path}: {error}."))
            }
        }
    }
    limitations
}

fn networks(config: &ClientConfig, offer: Offer, node: &mut Node) -> Vec<String> {
    let allows = |name| config.options.allows_fingerprint(name);
    if allows("plugins_cni") {
        let attribute = |(name, version)| (format!("plugins.cni.version.{name}"), version);
        node.attributes.extend(offer.versions.into_iter().map(attribute));
    }
    for mode in offer.modes {
        let mut network = NodeNetwork { mode, ..NodeNetwork::default() };
        match network.mode.as_str() {
            "bridge" if allows("bridge") => {
                let hairpin = config.bridge_network_hairpin_mode.to_string();
                node.attributes.insert("nomad.bridge.hairpin_mode".into(), hairpin);
                network.device = config.bridge_network_name.clone();
            }
            "none" => {}
            mode if mode.starts_with("cni/") && allows("cni") => {}
            _ => continue,
        }
        node.node_resources.node_networks.push(network);
    }
    offer.limitations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn without_root_there_are_volumes_but_no_modes() {
        let volume = |path: &str| yurta_config::HostVolume { path: path.into(), read_only: true };
        let host_volumes = [("root".into(), volume("/")), ("gone".into(), volume("/dev/null/gone"))].into();
        let config = ClientConfig { host_volumes, ..ClientConfig::default() };
        let node = watch::Sender::new(Node::default());
        node.send_modify(|node| offer_volumes(&config, node));
        offer_networks(&config, false, &node).await;
        let node = node.borrow();
        assert_eq!(node.host_volumes.keys().collect::<Vec<_>>(), ["root"]);
        assert!(node.host_volumes["root"].read_only && node.node_resources.node_networks.is_empty());
    }

    #[test]
    fn a_denied_fingerprinter_withholds_its_modes() {
        let (mut config, mut node) = (ClientConfig::default(), Node::default());
        config.options.fingerprint_denylist = vec!["cni".into()];
        let offer = Offer {
            modes: ["none", "bridge", "cni/lab"].map(String::from).into(),
            versions: [("bridge".into(), "v1.5.1".into())].into(),
            limitations: Vec::new(),
        };
        networks(&config, offer, &mut node);
        let modes: Vec<_> = node.node_resources.node_networks.iter().map(|it| it.mode.as_str()).collect();
        assert_eq!(
            (modes, &*node.attributes["plugins.cni.version.bridge"]),
            (vec!["none", "bridge"], "v1.5.1")
        );
    }
}
