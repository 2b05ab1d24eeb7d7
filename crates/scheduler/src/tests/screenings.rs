use yurta_job::{Affinity, Volume};
use yurta_model::HostVolume;

use super::*;
use crate::{Screenings, schedule_with};

/// Jobs that each differ from the first in one thing that is asked of a node.
fn variants() -> Vec<Job> {
    let mounting = |read_only, per_alloc| {
        let volume = Volume { source: "disk".into(), read_only, per_alloc, ..Volume::default() };
        service(3).with(|group| group.volumes = [("data".into(), volume)].into())
    };
    let affinity = |weight| Affinity {
        l_target: "${meta.rack}".into(),
        operand: "=".into(),
        r_target: "b".into(),
        weight,
    };
    let mut private = network(0);
    private.dynamic_ports[0].host_network = "private".into();
    vec![
        service(3),
        Job { datacenters: vec!["dc2".into()], ..service(3) },
        Job { node_pool: "all".into(), ..service(3) },
        Job { constraints: vec![Constraint::new("${meta.rack}", "=", "b")], ..service(3) },
        service(3).constrained("${meta.rack}", "=", "a"),
        service(3).constrained("${meta.rack}", "distinct_property", "1"),
        service(3).with(|group| group.affinities = vec![affinity(50)]),
        service(3).with(|group| group.tasks[0].affinities = vec![affinity(-50)]),
        service(3).with(|group| group.tasks[0].driver = "docker".into()),
        service(3).with(|group| group.networks = vec![Network { mode: "bridge".into(), ..network(0) }]),
        service(3).with(|group| group.tasks[0].resources.networks = vec![private]),
        mounting(true, false),
        mounting(false, false),
        mounting(true, true),
    ]
}

#[test]
fn what_is_remembered_of_other_jobs_and_earlier_nodes_changes_no_plan() {
    let volumes =
        ["disk", "disk[1]"].map(|name| (name.into(), HostVolume { read_only: true, ..Default::default() }));
    let mut cluster = Cluster::of([
        node(1),
        in_rack(2, "a"),
        in_rack(3, "b"),
        Node { datacenter: "dc2".into(), ..node(4) },
        Node { node_pool: "other".into(), ..node(5) },
        Node { host_volumes: volumes.into(), ..node(6) },
    ]);
    let mut screenings = Screenings::default();
    for round in 0..4 {
        for job in variants() {
            cluster.register(&job);
            let (Cluster { state, on_change, now, .. }, rng) = (&cluster, || StdRng::seed_from_u64(1));
            let eval = cluster.next_eval().unwrap();
            let remembering = schedule_with(&mut screenings, state, &eval, *on_change, *now, &mut rng());
            assert_eq!(remembering, schedule(state, &eval, *on_change, *now, &mut rng()));
        }
        match round {
            1 => cluster.take_down(NodeId::from_u128(3)),
            2 => cluster.join(in_rack(7, "b")),
            _ => {}
        }
    }
}
