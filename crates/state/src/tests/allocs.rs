use super::*;

#[test]
fn a_jobs_status_and_summary_follow_its_allocation() {
    let mut cluster = Cluster::new();
    cluster.write(register(batch("once")));
    assert_eq!(cluster.job("once").status, JobStatus::Pending);
    let alloc = cluster.launch(batch("once"));
    assert_eq!(
        (cluster.job("once").status, cluster.job("once").summary["app"].starting),
        (JobStatus::Running, 1)
    );
    assert_eq!(cluster.write(report(alloc, ClientStatus::Complete)).evals, []);
    assert_eq!(cluster.job("once").status, JobStatus::Dead);
    assert_eq!(cluster.job("once").summary["app"], GroupSummary { complete: 1, ..GroupSummary::default() });
}

#[test]
fn a_failure_is_evaluated_once_and_cannot_be_taken_back() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(job("web", 1));
    let failed = cluster.write(report(alloc, ClientStatus::Failed));
    assert_eq!(cluster.triggers(&failed), [trigger::ALLOC_FAILURE]);
    assert_eq!(cluster.state.capacity_index(), failed.index);
    for status in [ClientStatus::Failed, ClientStatus::Running] {
        assert_eq!(cluster.write(report(alloc, status)).changes, []);
    }
}

#[test]
fn a_node_reports_only_on_its_own_allocations() {
    let mut cluster = Cluster::new();
    let id = cluster.launch(job("web", 1));
    let node = Node { id: NodeId::from_u128(2), node_pool: "edge".into(), ..Node::default() };
    cluster.write(Op::RegisterNode { node: node.clone().into(), secret_hash: String::new() });
    assert!(cluster.state.node_pools().get("edge").is_some());
    let reports = vec![AllocReport { id, client_status: ClientStatus::Failed, ..AllocReport::default() }];
    assert_eq!(cluster.write(Op::ReportAllocs { node: node.id, reports }).changes, []);
}

#[test]
fn a_plan_is_refused_whole_when_the_world_has_moved_on() {
    let mut cluster = Cluster::new();
    cluster.launch(job("hog", 1));
    cluster.write(register(job("web", 1)));
    assert!(
        cluster.refusal(cluster.placing(cluster.new_alloc("web", 401, None))).ends_with("short of memory")
    );
    cluster.write(cluster.placing(cluster.new_alloc("web", 1, Some(80))));
    assert!(
        cluster.refusal(cluster.placing(cluster.new_alloc("web", 1, Some(80)))).ends_with("short of port 80")
    );

    let outdated = cluster.placing(cluster.new_alloc("web", 1, None));
    cluster.write(register(job("web", 2)));
    assert!(cluster.refusal(outdated).ends_with("the job has changed"));
    cluster.write(Op::SetEligibility { node: NODE, eligibility: Eligibility::Ineligible });
    assert!(cluster.refusal(cluster.placing(cluster.new_alloc("web", 1, None))).ends_with("takes no work"));
}

#[test]
fn only_its_replacement_may_take_the_room_of_an_allocation_that_is_still_stopping() {
    let mut cluster = Cluster::new();
    let old = cluster.launch(job("web", 1));
    let new = Allocation { previous_allocation: Some(old), ..cluster.new_alloc("web", 600, None) };
    let plan = Plan { stop: vec![stopping(old)], place: vec![new.clone()], ..cluster.plan("web") };
    cluster.write(Op::ApplyPlan(plan.into()));
    assert_eq!(cluster.alloc(old).next_allocation, Some(new.id));
    assert!(cluster.refusal(cluster.placing(cluster.new_alloc("web", 1, None))).ends_with("short of memory"));
    cluster.write(report(old, ClientStatus::Complete));
    assert_eq!(cluster.state.usage(NODE).memory_mb, 600);
}

#[test]
fn a_node_that_goes_down_has_its_jobs_evaluated_and_returns_only_with_its_secret() {
    let mut cluster = Cluster::new();
    cluster.launch(job("web", 1));
    cluster.write(Op::SetEligibility { node: NODE, eligibility: Eligibility::Ineligible });
    let down = cluster.write(Op::MissHeartbeat(NODE));
    assert_eq!(cluster.triggers(&down), [trigger::NODE_UPDATE]);
    assert!(cluster.refusal(register_node("a guess")).contains("another secret"));
    cluster.write(register_node("secret"));
    let node = cluster.state.nodes().get(&NODE).unwrap();
    assert_eq!((node.status, node.scheduling_eligibility), (NodeStatus::Ready, Eligibility::Ineligible));
    assert_eq!(cluster.write(register_node("secret")).changes, []);
}

#[test]
fn allocations_that_are_alike_share_their_resources_when_placed_and_when_loaded() {
    let mut cluster = Cluster::new();
    cluster.write(register(job("web", 3)));
    let ids = [1, 2, 3].map(AllocId::from_u128);
    let place = ids.into_iter().zip([100, 100, 200]);
    let place =
        place.map(|(id, memory)| Allocation { id, ..cluster.new_alloc("web", memory, None) }).collect();
    cluster.write(Op::ApplyPlan(Box::new(Plan { place, ..cluster.plan("web") })));
    let loaded: State = rmp_serde::from_slice(&rmp_serde::to_vec_named(&cluster.state).unwrap()).unwrap();
    assert_eq!(loaded, cluster.state);
    for state in [&cluster.state, &loaded] {
        let [first, second, third] =
            ids.map(|id| state.allocs().get(&id).unwrap().allocated_resources.clone());
        assert!(Arc::ptr_eq(&first, &second));
        assert_eq!(third.memory_mb(), 200);
    }
}
