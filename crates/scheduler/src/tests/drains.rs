use yurta_job::MigrateStrategy;
use yurta_model::api::DrainRequest;
use yurta_model::{DrainSpec, DrainStatus, Eligibility};

use super::*;

impl Cluster {
    pub(super) fn set_drain(&mut self, node: NodeId, seconds: Option<i64>) {
        let spec = |seconds| DrainSpec { deadline: Duration::from_secs(seconds), ..DrainSpec::default() };
        let request =
            DrainRequest { drain_spec: seconds.map(spec), mark_eligible: true, ..DrainRequest::default() };
        self.write(Op::SetDrain { node, request, accessor: String::new() });
    }

    fn drain_step(&self) -> yurta_state::DrainStep {
        crate::drain::next_step(&self.state, self.state.nodes().values().map(|node| node.id), self.now).0
    }

    /// Takes a step and reconciles. Gives how many allocations were marked.
    pub(super) fn advance_drains(&mut self) -> usize {
        let step = self.drain_step();
        self.write(Op::AdvanceDrains(step.clone()));
        self.evaluate();
        step.migrate.len()
    }

    pub(super) fn node(&self, number: u128) -> Arc<Node> {
        self.state.nodes().get(&node(number).id).unwrap().clone()
    }
}

pub(super) fn migrating(count: u32, max_parallel: u32) -> Job {
    service(count).with(|group| group.migrate = Some(MigrateStrategy { max_parallel, ..Default::default() }))
}

/// `job` on node 1, which is draining, beside the empty node 2.
fn draining(job: &Job, seconds: i64) -> Cluster {
    let mut cluster = Cluster::running(1, job);
    cluster.join(node(2));
    cluster.set_drain(node(1).id, Some(seconds));
    cluster
}

#[test]
fn a_service_moves_max_parallel_at_a_time_and_each_turn_awaits_a_verdict() {
    let mut cluster = draining(&migrating(5, 2), 0);
    for expected in [2, 2, 1] {
        assert_eq!(cluster.advance_drains(), expected);
        for alloc in cluster.live() {
            cluster.report(&alloc, ClientStatus::Running, None);
        }
        assert_eq!((cluster.advance_drains(), cluster.node(1).drain), (0, true));
        cluster.obey();
    }
    cluster.advance_drains();
    let node = cluster.node(1);
    assert_eq!((cluster.per_node(), node.drain, node.drain_strategy), (vec![0, 5], false, None));
    assert_eq!(node.last_drain.as_ref().unwrap().status, DrainStatus::Complete);
    assert_eq!(node.scheduling_eligibility, Eligibility::Ineligible);
}

#[test]
fn max_parallel_holds_across_draining_nodes() {
    let mut cluster = Cluster::running(2, &migrating(2, 1).constrained("", "distinct_hosts", ""));
    [1, 2].into_iter().for_each(|number| cluster.set_drain(node(number).id, Some(0)));
    assert_eq!([(); 2].map(|()| cluster.advance_drains()), [1, 0]);
}

#[test]
fn batch_work_stays_until_the_deadline_and_is_not_run_again() {
    let mut cluster = draining(&batch(2), 60);
    let deadline = crate::drain::next_step(&cluster.state, [node(1).id], cluster.now).1;
    assert_eq!((cluster.advance_drains(), deadline), (0, Some(cluster.now + Duration::from_secs(60))));
    cluster.report(&cluster.live()[0], ClientStatus::Complete, None);
    cluster.wait(60);
    assert_eq!((cluster.advance_drains(), cluster.per_node()), (1, vec![0, 0]));
    cluster.advance_drains();
    assert!(!cluster.node(1).drain);
    cluster.settle();
    cluster.write(Op::Collect(yurta_state::garbage(&cluster.state, cluster.now, &Default::default())));
    assert!(crate::changes_nothing(&cluster.plan().plan));
}

#[test]
fn force_moves_everything_at_once() {
    let mut cluster = draining(&migrating(3, 1), -1);
    assert_eq!((cluster.advance_drains(), cluster.per_node()), (3, vec![0, 3]));
}

#[test]
fn a_step_for_a_drain_that_has_changed_since_does_nothing() {
    let mut cluster = draining(&migrating(3, 1), -1);
    let step = cluster.drain_step();
    cluster.set_drain(node(1).id, None);
    assert!(cluster.node(1).takes_work());
    assert_eq!(cluster.node(1).last_drain.as_ref().unwrap().status, DrainStatus::Canceled);
    cluster.set_drain(node(1).id, Some(0));
    cluster.write(Op::AdvanceDrains(step));
    cluster.evaluate();
    assert_eq!(cluster.per_node(), [3, 0]);
}

#[test]
fn a_drain_outlasts_a_new_registration_and_forbids_eligibility() {
    let mut cluster = draining(&migrating(1, 1), 60);
    let before = cluster.node(1);
    cluster.join(node(1));
    let op = Op::SetEligibility { node: before.id, eligibility: Eligibility::Eligible };
    assert!(apply(&mut cluster.state, Command { now: cluster.now, entropy: [0; 2], op }).is_err());
    assert_eq!(cluster.node(1), before);
}

#[test]
fn a_port_with_ignore_collision_is_shared() {
    let mut shared = network(8080);
    shared.reserved_ports[0].ignore_collision = true;
    let cluster = Cluster::running(1, &service(3).with(|group| group.networks = vec![shared]));
    assert_eq!(cluster.per_node(), [3]);
}

#[test]
fn a_system_job_stops_at_once_on_an_otherwise_empty_node_unless_it_is_ignored() {
    for (ignore_system_jobs, expected) in [(false, [0]), (true, [1])] {
        let mut cluster = Cluster::running(1, &super::system::system());
        let drain_spec = Some(DrainSpec { ignore_system_jobs, ..DrainSpec::default() });
        let request = DrainRequest { drain_spec, ..DrainRequest::default() };
        cluster.write(Op::SetDrain { node: node(1).id, request, accessor: String::new() });
        cluster.advance_drains();
        cluster.settle();
        cluster.advance_drains();
        assert_eq!((cluster.per_node(), cluster.node(1).drain), (expected.into(), false));
    }
}
