use super::*;

fn namespace(name: &str) -> Op {
    Op::PutNamespace(Namespace { name: name.into(), ..Namespace::default() })
}

fn put_variable(expect_index: Option<Index>) -> Op {
    let meta = VariableMeta { namespace: "team".into(), path: "db".into(), ..VariableMeta::default() };
    Op::PutVariable { variable: SealedVariable { meta, ..SealedVariable::default() }.into(), expect_index }
}

fn delete_variable(expect_index: Option<Index>) -> Op {
    Op::DeleteVariable { namespace: "team".into(), path: "db".into(), expect_index, lock_id: None }
}

#[test]
fn a_namespace_is_deleted_only_when_nothing_lives_in_it() {
    let mut cluster = Cluster::new();
    let delete = |name: &str| Op::DeleteNamespace(name.into());
    assert!(cluster.refusal(namespace("no spaces")).contains("invalid namespace name"));
    assert!(cluster.refusal(delete("default")).contains("built in"));
    cluster.write(namespace("team"));
    cluster.write(put_variable(None));
    cluster.write(register(Job { namespace: "team".into(), ..job("web", 1) }));
    assert!(cluster.refusal(delete("team")).contains("\"web\""));
    cluster.write(register(Job { namespace: "team".into(), stop: true, ..job("web", 1) }));
    assert!(cluster.refusal(delete("team")).contains("\"db\""));
    cluster.write(delete_variable(None));
    cluster.write(delete("team"));
    assert!(cluster.refusal(delete("team")).contains("not found"));
}

#[test]
fn a_node_pool_is_deleted_only_when_nothing_uses_it() {
    let mut cluster = Cluster::new();
    let pool = |name: &str| Op::PutNodePool(NodePool { name: name.into(), ..NodePool::default() });
    assert!(cluster.refusal(pool("all")).contains("built in"));
    cluster.write(pool("edge"));
    cluster.write(register(Job { node_pool: "edge".into(), ..job("web", 1) }));
    assert!(cluster.refusal(Op::DeleteNodePool("edge".into())).contains("\"web\""));
    cluster.write(stop("web", false));
    cluster.write(Op::DeleteNodePool("edge".into()));
    assert!(cluster.state.node_pools().get("edge").is_none());
}

#[test]
fn variables_are_written_with_check_and_set() {
    let mut cluster = Cluster::new();
    assert!(cluster.refusal(put_variable(None)).contains("does not exist"));
    cluster.write(namespace("team"));
    let first = cluster.write(put_variable(Some(0))).index;
    assert!(cluster.refusal(put_variable(Some(0))).contains("not 0"));
    let second = cluster.write(put_variable(Some(first))).index;
    let meta = &cluster.state.variables().values().next().unwrap().meta;
    assert_eq!((meta.create_index, meta.modify_index), (first, second));
    assert!(cluster.refusal(delete_variable(Some(first))).contains("modify index"));
    cluster.write(delete_variable(Some(second)));
    assert!(cluster.state.variables().is_empty());
}

#[test]
fn an_idle_job_cannot_be_scaled_up_in_a_deleted_namespace() {
    let mut cluster = Cluster::new();
    let job_key = JobKey::new("team", "web");
    cluster.write(namespace("team"));
    let evals = cluster.write(register(Job { namespace: "team".into(), ..job("web", 0) })).evals;
    cluster.write(Op::DeleteEvals(evals));
    cluster.write(Op::DeleteNamespace("team".into()));
    let event = ScalingEvent { count: Some(1), ..ScalingEvent::default() };
    let scale = Op::ScaleJob {
        job: job_key,
        group: "app".into(),
        event,
        expect_index: None,
        accessor: String::new(),
    };
    assert!(cluster.refusal(scale).contains("nonexistent namespace"));
}

#[test]
fn a_restore_gives_the_same_state_as_a_restart_after_it() {
    let mut cluster = Cluster::new();
    let mut saved = cluster.state.clone();
    saved.tables.scheduler_settings = SchedulerSettings::default();
    let bytes = rmp_serde::to_vec_named(&saved).unwrap().into();
    cluster.write(Op::Cluster(ClusterOp::Upload { upload: 1, part: 0, bytes }));
    cluster.write(Op::Cluster(ClusterOp::Restore { upload: 1, parts: 1 }));
    assert_eq!(State::of(cluster.state.tables.clone()), cluster.state);
}
