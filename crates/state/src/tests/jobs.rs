use super::*;

fn registration(job: Job, adjust: impl FnOnce(&mut Registration)) -> Op {
    let mut registration = Registration { job: job.into(), ..Registration::default() };
    adjust(&mut registration);
    Op::RegisterJob(registration.into())
}

fn scale(count: Option<u32>) -> Op {
    let event = ScalingEvent { count, ..ScalingEvent::default() };
    Op::ScaleJob { job: key("web"), group: "app".into(), event, expect_index: None, accessor: String::new() }
}

fn tag(version: u64) -> Op {
    Op::TagVersion {
        job: key("web"),
        version: Some(version),
        name: "gold".into(),
        description: String::new(),
    }
}

#[test]
fn another_submitter_makes_no_version_but_gets_an_evaluation_to_follow() {
    let mut cluster = Cluster::new();
    let first = cluster.write(register(job("web", 1)));
    let second = cluster.write(registration(job("web", 1), |r| r.submission.accessor = "another".into()));
    assert_eq!((second.job_modify_index, second.evals.len()), (first.index, 1));
    assert_ne!(first.evals, second.evals);
    assert_eq!(cluster.versions("web"), [0]);
}

#[test]
fn the_check_index_must_be_that_of_the_current_version() {
    let mut cluster = Cluster::new();
    let expecting = |index, count| registration(job("web", count), |r| r.expect_index = Some(index));
    assert!(cluster.refusal(expecting(9, 1)).ends_with("job does not exist"));
    let first = cluster.write(expecting(0, 1)).index;
    assert!(cluster.refusal(expecting(0, 2)).ends_with("job already exists"));
    let second = cluster.write(expecting(first, 2)).index;
    assert!(cluster.refusal(expecting(first, 3)).ends_with(&format!("job modify index: {second}")));
}

#[test]
fn preserving_counts_makes_no_version_when_only_counts_differ() {
    let mut cluster = Cluster::new();
    cluster.write(register(job("web", 5)));
    cluster.write(registration(job("web", 1), |r| r.preserve_counts = true));
    assert_eq!(cluster.versions("web"), [0]);
}

#[test]
fn a_job_keeps_its_type_and_needs_its_namespace_and_pool() {
    let mut cluster = Cluster::new();
    cluster.write(register(job("web", 1)));
    assert!(cluster.refusal(register(batch("web"))).contains("job stop -purge web"));
    assert!(
        cluster.refusal(register(Job { namespace: "no".into(), ..job("a", 1) })).contains("namespace \"no\"")
    );
    assert!(
        cluster.refusal(register(Job { node_pool: "no".into(), ..job("a", 1) })).contains("node pool \"no\"")
    );
}

#[test]
fn old_versions_go_unless_tagged_or_the_last_stable_one() {
    let mut cluster = Cluster::new();
    for count in 0..3 {
        cluster.write(register(job("web", count)));
    }
    cluster.write(tag(0));
    assert!(cluster.refusal(tag(1)).contains("already exists on version 0"));
    cluster.write(Op::MarkStable { job: key("web"), version: 1, stable: true });
    for count in 3..12 {
        cluster.write(register(job("web", count)));
    }
    assert_eq!(cluster.versions("web"), [11, 10, 9, 8, 7, 6, 1, 0]);
    cluster.write(Op::UntagVersion { job: key("web"), name: "gold".into() });
    cluster.write(register(job("web", 12)));
    assert_eq!(cluster.versions("web"), [12, 11, 10, 9, 8, 7, 1]);
}

#[test]
fn revert_makes_a_new_version_with_the_old_spec_and_source() {
    let mut cluster = Cluster::new();
    let source = Some(JobSource { source: "as written".into(), ..JobSource::default() });
    cluster.write(registration(job("web", 1), |r| r.submission.source = source.clone()));
    cluster.write(register(job("web", 2)));
    let revert = |version, expect_version| Op::RevertJob {
        job: key("web"),
        version,
        expect_version,
        accessor: "me".into(),
    };
    assert!(cluster.refusal(revert(1, None)).contains("current version"));
    assert!(cluster.refusal(revert(7, None)).contains("not found"));
    assert!(cluster.refusal(revert(0, Some(0))).contains("enforcing version 0"));
    cluster.write(revert(0, Some(1)));
    let current = &cluster.job("web").current;
    assert_eq!((current.version, &*current.spec), (2, &job("web", 1)));
    assert_eq!((&current.submission.source, current.submission.accessor.as_str()), (&source, "me"));
}

#[test]
fn scaling_is_recorded_and_makes_a_version_only_for_a_new_count() {
    let mut cluster = Cluster::new();
    cluster.write(register(job("web", 1)));
    for count in [Some(3), Some(3), None] {
        assert_eq!(cluster.write(scale(count)).evals.len(), usize::from(count.is_some()));
    }
    assert_eq!(cluster.versions("web"), [1, 0]);
    let events = &cluster.job("web").scaling_events["app"];
    let story: Vec<_> = events.iter().map(|event| (event.previous_count, event.count)).collect();
    assert_eq!(story, [(3, None), (3, Some(3)), (1, Some(3))]);
}

#[test]
fn scaling_stays_within_the_groups_bounds() {
    let mut cluster = Cluster::new();
    let mut bounded = job("web", 1);
    let policy = bounded.task_groups[0].scaling.get_or_insert_default();
    (policy.min, policy.max) = (1, 3);
    cluster.write(register(bounded));
    assert!(cluster.refusal(scale(Some(4))).contains("allows 1 to 3"));
}

#[test]
fn stopping_twice_makes_one_version() {
    let mut cluster = Cluster::new();
    cluster.launch(job("web", 1));
    cluster.write(stop("web", false));
    cluster.write(stop("web", false));
    assert_eq!((cluster.versions("web"), cluster.job("web").status), (vec![1, 0], JobStatus::Dead));
}

#[test]
fn an_allocation_keeps_its_version_through_a_purge_and_a_namesake() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(job("web", 1));
    cluster.write(stop("web", true));
    cluster.write(register(job("web", 9)));
    cluster.write(report(alloc, ClientStatus::Complete));
    assert_eq!(*cluster.state.version_of(&cluster.alloc(alloc)).unwrap().spec, job("web", 1));
    assert_eq!(cluster.job("web").summary["app"], GroupSummary::default());
    cluster.write(Op::Collect(Garbage { allocs: vec![alloc], ..Garbage::default() }));
    assert!(cluster.state.tables.retired_versions.is_empty());
}
