use std::collections::HashSet;

use yurta_job::{Affinity, Spread, SpreadTarget};

use super::*;

fn spread(attribute: &str, targets: &[(&str, u32)]) -> Spread {
    let target = |&(value, percent): &(&str, u32)| SpreadTarget { value: value.into(), percent };
    Spread {
        attribute: attribute.into(),
        spread_target: targets.iter().map(target).collect(),
        ..Spread::default()
    }
}

fn ports(cluster: &Cluster) -> Vec<String> {
    let live = cluster.live();
    let held = live.iter().flat_map(|alloc| alloc.allocated_resources.host_ports());
    let mut ports: Vec<_> = held.map(|(address, port)| format!("{address}:{port}")).collect();
    ports.sort();
    ports
}

#[test]
fn different_jobs_are_packed_and_one_job_is_kept_apart() {
    let mut cluster = Cluster::of((1..=3).map(node));
    for id in ["a", "b", "c"] {
        cluster.run(&Job { id: id.into(), ..service(1) });
    }
    assert_eq!(cluster.per_node(), [3, 0, 0]);
    let placed = cluster.run(&service(3)).plan.place;
    assert_eq!(cluster.per_node(), [4, 1, 1]);
    let scored: Vec<_> = placed[1].metrics.score_meta_data.iter().map(|score| score.node_id).collect();
    assert_eq!(scored, [2, 3, 1].map(NodeId::from_u128));
}

#[test]
fn what_a_node_reserves_is_not_given_out() {
    let mut reserving = node(1);
    reserving.reserved_resources.cpu.cpu_shares = 1800;
    let decision = Cluster::of([reserving]).run(&service(3));
    assert_eq!(
        (decision.plan.place.len(), &decision.failure().dimension_exhausted),
        (2, &counts([("cpu", 1)]))
    );
}

#[test]
fn affinities_attract_and_repel() {
    for (rack, weight, expected) in [("r2", 50, [0, 1]), ("r1", -50, [0, 1]), ("r9", 50, [1, 0])] {
        let affinity =
            Affinity { l_target: "${meta.rack}".into(), r_target: rack.into(), weight, ..Default::default() };
        let mut cluster = Cluster::of([in_rack(1, "r1"), in_rack(2, "r2")]);
        cluster.run(&service(1).with(|group| group.affinities.push(affinity)));
        assert_eq!(cluster.per_node(), expected);
    }
}

#[test]
fn a_spread_follows_its_targets_and_gives_way_when_nodes_are_full() {
    for (count, targets, expected) in [
        (4, &[("r1", 25), ("r2", 75)][..], [1, 3, 0, 0]),
        (10, &[("r3", 80)], [1, 1, 8, 0]),
        (9, &[], [3, 3, 3, 0]),
        (31, &[], [10, 10, 10, 1]),
    ] {
        let mut cluster = Cluster::of([in_rack(1, "r1"), in_rack(2, "r2"), in_rack(3, "r3"), node(4)]);
        let job = service(count).with(|group| group.spreads.push(spread("${meta.rack}", targets)));
        for job in [job.clone(), job.release("two")] {
            cluster.run(&job);
            cluster.settle();
            assert_eq!(cluster.per_node(), expected, "{targets:?}");
        }
    }
}

#[test]
fn a_static_port_is_given_once_per_address() {
    let mut twin = node(1);
    twin.node_resources.node_networks[0].addresses.push(address("default", "::1"));
    let of_group = service(3).with(|group| group.networks = vec![network(80)]);
    let of_task = service(3).with(|group| group.tasks[0].resources.networks = vec![network(80)]);
    for job in [of_group, of_task] {
        let mut cluster = Cluster::of([twin.clone()]);
        let exhausted = counts([("network: reserved port collision http=80", 1)]);
        assert_eq!(cluster.run(&job).failure().dimension_exhausted, exhausted);
        assert_eq!(ports(&cluster), ["10.0.0.1:80", "::1:80"]);
    }
}

#[test]
fn dynamic_ports_use_all_of_the_range_that_is_not_reserved() {
    let mut narrow = node(1);
    (narrow.node_resources.min_dynamic_port, narrow.node_resources.max_dynamic_port) = (100, 105);
    narrow.reserved_resources.networks.reserved_host_ports = "22, 101-103".into();
    narrow.node_resources.node_networks[0].addresses[0].reserved_ports = "104".into();
    let mut cluster = Cluster::of([narrow]);
    let decision = cluster.run(&service(3).with(|group| group.networks = vec![network(0)]));
    assert_eq!(
        decision.failure().dimension_exhausted,
        counts([("network: dynamic port selection failed", 1)])
    );
    assert_eq!(ports(&cluster), ["10.0.0.1:100", "10.0.0.1:105"]);
}

#[test]
fn a_port_is_given_on_its_host_network() {
    let mut public = network(443);
    public.reserved_ports[0].host_network = "public".into();
    let mut edge = node(2);
    edge.node_resources.node_networks[0].addresses.push(address("public", "192.0.2.1"));
    let mut cluster = Cluster::of([node(1), edge]);
    let decision = cluster.run(&service(2).with(|group| group.networks = vec![public]));
    let missing = counts([("missing host network \"public\" for port \"http\"", 1)]);
    assert_eq!(
        (&decision.failure().constraint_filtered, ports(&cluster)),
        (&missing, vec!["192.0.2.1:443".into()])
    );
}

#[test]
fn a_sticky_disk_keeps_a_replacement_on_its_node() {
    let job = service(1).with(|group| group.ephemeral_disk.sticky = true);
    let mut cluster = Cluster::of([node(2)]);
    cluster.run(&job);
    cluster.join(node(1));
    cluster.run(&job.release("two"));
    assert_eq!((cluster.layout(), cluster.per_node()), (vec![(0, 1)], vec![0, 1]));
}

#[test]
fn the_largest_job_is_spread_evenly_and_shares_its_account() {
    let mut cluster = Cluster::of((1..=2000).map(node));
    cluster.register(&service(50_000).memory(10).with(|group| {
        group.tasks[0].resources.cpu = 10;
        group.spreads.push(spread("${node.unique.id}", &[]));
    }));
    let placed = cluster.plan().plan.place;
    assert_eq!(placed.iter().filter(|alloc| alloc.node_name == "n2000").count(), 25);
    let accounts: HashSet<_> = placed.iter().map(|alloc| Arc::as_ptr(&alloc.metrics)).collect();
    assert_eq!((placed.len(), accounts.len()), (50_000, 33));
}

#[test]
fn the_clusters_settings_choose_the_algorithm_and_allow_memory_max() {
    let mut job = service(1);
    job.task_groups[0].tasks[0].resources.memory_max_mb = 900;
    let granted = |cluster: &mut Cluster, id: &str| {
        let placed = cluster.run(&Job { id: id.into(), ..job.clone() }).plan.place;
        placed[0].allocated_resources.tasks.values().next().unwrap().memory.memory_max_mb
    };
    let mut cluster = Cluster::of((1..=3).map(node));
    assert_eq!(granted(&mut cluster, "a"), 0);
    let settings = yurta_model::SchedulerSettings {
        scheduler_algorithm: yurta_model::SchedulerAlgorithm::Spread,
        memory_oversubscription_enabled: true,
        ..Default::default()
    };
    cluster.write(Op::ConfigureScheduler { settings, expect_index: Some(0) });
    assert_eq!(["b", "c"].map(|id| granted(&mut cluster, id)), [900, 900]);
    assert_eq!(cluster.per_node(), [1, 1, 1]);
}
