use yurta_job::Volume;
use yurta_model::HostVolume;

use super::*;

fn offering(number: u128, name: &str, read_only: bool) -> Node {
    Node {
        host_volumes: [(name.into(), HostVolume { read_only, ..HostVolume::default() })].into(),
        ..node(number)
    }
}

fn mounting(count: u32, volume: Volume) -> Job {
    service(count)
        .with(|group| group.volumes = [("data".into(), Volume { source: "disk".into(), ..volume })].into())
}

#[test]
fn a_node_needs_the_volume_and_must_allow_writing_if_the_group_writes() {
    let nodes = || [node(1), offering(2, "disk", true)];
    let mut cluster = Cluster::of(nodes());
    let decision = cluster.run(&mounting(1, Volume::default()));
    assert_eq!(decision.failure().constraint_filtered, counts([("missing compatible host volumes", 2)]));

    let mut cluster = Cluster::of(nodes());
    cluster.run(&mounting(2, Volume { read_only: true, ..Volume::default() }));
    assert_eq!(cluster.per_node(), [0, 2]);
}

#[test]
fn each_allocation_goes_where_its_own_volume_is() {
    let mut cluster = Cluster::of([offering(1, "disk[2]", false), offering(2, "disk[0]", false)]);
    let decision = cluster.run(&mounting(3, Volume { per_alloc: true, ..Volume::default() }));
    let mut placed: Vec<_> = cluster.live().iter().map(|alloc| (alloc.name_index(), alloc.node_id)).collect();
    placed.sort();
    assert_eq!(placed, [(0, NodeId::from_u128(2)), (2, NodeId::from_u128(1))]);
    assert_eq!(decision.failure().constraint_filtered, counts([("missing compatible host volumes", 2)]));
}

#[test]
fn a_node_needs_the_mode_and_maps_a_port_once_however_many_addresses_it_has() {
    let mut bridged = node(2);
    let networks = &mut bridged.node_resources.node_networks;
    networks[0].addresses.push(address("default", "fd00::2"));
    networks.push(NodeNetwork { mode: "bridge".into(), ..NodeNetwork::default() });
    let mut cluster = Cluster::of([node(1), bridged]);
    let decision = cluster.run(
        &service(2).with(|group| group.networks = vec![Network { mode: "bridge".into(), ..network(80) }]),
    );
    assert_eq!(cluster.per_node(), [0, 1]);
    assert_eq!(decision.failure().constraint_filtered, counts([("missing network", 1)]));
    assert_eq!(
        decision.failure().dimension_exhausted,
        counts([("network: reserved port collision http=80", 1)])
    );
}
