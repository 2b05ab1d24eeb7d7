use super::*;

fn admits(job: &Job, node: Node) -> bool {
    !Cluster::of([node]).run(job).plan.place.is_empty()
}

#[test]
fn each_operator_answers_as_nomad_does() {
    for (left, operator, right, expected) in [
        ("${meta.rack}", "=", "r1", true),
        ("${meta.rack}", "is", "${node.datacenter}", false),
        ("x${meta.rack}", "=", "xr1", false),
        ("${meta.none}", "=", "${meta.other}", false),
        ("${meta.none}", "!=", "${meta.other}", false),
        ("${meta.none}", "!=", "r1", true),
        ("${meta.none}", "<", "a", false),
        ("9", "<", "10.5", true),
        ("9007199254740993", ">", "9007199254740992", true),
        ("9a", ">=", "10a", true),
        ("2", "<=", "2.0", true),
        ("${meta.rack}", "regexp", r"^r\d$", true),
        ("r10", "regexp", "${meta.rack}", true),
        ("r1", "regexp", "([", false),
        ("a, b", "set_contains", "b ,a", true),
        ("a,b", "set_contains", "a,c", false),
        ("a,b", "set_contains_any", "a,c", true),
        ("${meta.rack}", "is_set", "", true),
        ("${meta.none}", "is_set", "", false),
        ("${meta.none}", "is_not_set", "", true),
        ("1.2.3", "version", "~> 1.2", true),
        ("1.3.0", "version", "~> 1.2.0", false),
        ("2.0", "version", "~> 1", true),
        ("0.2", "version", ">= 0.1.0, < 0.2", false),
        ("1.2.3.4", "version", "> 1.2.3", true),
        ("1.2rc1", "version", "> 1.2rc0", true),
        ("1.6.0-beta", "version", ">= 1.0", false),
        ("1.6.0-beta", "version", "!= 1.0", true),
        ("1.6.0-beta", "version", ">= 1.6.0-alpha", true),
        ("1.7.0-beta", "version", ">= 1.6.0-alpha", false),
        ("1.6.0", "version", "~> 1.6.0-alpha", false),
        ("linux", "version", ">= 1", false),
        ("5.15.0-91-generic", "semver", ">= 5.0.0", true),
        ("v22.04+b1", "semver", "22.4.0", true),
        ("1.0.0-rc.10", "semver", "> 1.0.0-rc.9, < 1.0.0", true),
        ("1.2.3", "semver", "~> 1.2", false),
    ] {
        let job = service(1).constrained(left, operator, right);
        assert_eq!(admits(&job, in_rack(1, "r1")), expected, "{left} {operator} {right}");
    }
}

#[test]
fn datacenters_are_globs() {
    for (pattern, expected) in [("dc1", true), ("dc", false), ("d*", true), ("*c*1", true), ("dc1*1", false)]
    {
        assert_eq!(
            admits(&Job { datacenters: vec![pattern.into()], ..service(1) }, node(1)),
            expected,
            "{pattern}"
        );
    }
}

#[test]
fn a_pool_keeps_its_nodes_for_its_own_jobs() {
    for (pool, expected) in [("edge", true), ("all", true), ("default", false)] {
        let edge = Node { node_pool: "edge".into(), ..node(1) };
        assert_eq!(admits(&Job { node_pool: pool.into(), ..service(1) }, edge), expected, "{pool}");
    }
}

#[test]
fn the_account_says_what_kept_each_node_out() {
    let driverless = Node { drivers: [].into(), node_class: "bare".into(), ..in_rack(2, "r1") };
    let mut cluster = Cluster::of([in_rack(1, "r2"), driverless, in_rack(3, "r1")]);
    let decision = cluster.run(&service(1).memory(9000).constrained("${meta.rack}", "=", "r1"));
    let expected = AllocMetric {
        nodes_evaluated: 3,
        nodes_in_pool: 3,
        node_pool: "default".into(),
        nodes_available: counts([("dc1", 3)]),
        nodes_filtered: 2,
        class_filtered: counts([("bare", 1)]),
        constraint_filtered: counts([("${meta.rack} = r1", 1), ("missing drivers", 1)]),
        nodes_exhausted: 1,
        dimension_exhausted: counts([("memory", 1)]),
        ..AllocMetric::default()
    };
    assert_eq!(decision.failure(), &expected);
}

#[test]
fn an_unsupported_feature_is_named_even_without_nodes() {
    for nodes in [0, 2] {
        let job = service(1).with(|group| group.tasks[0].resources.devices.push(Default::default()));
        let decision = Cluster::of((0..nodes).map(|n| node(n.into()))).run(&job);
        assert_eq!(
            decision.failure().constraint_filtered,
            counts([("unsupported feature: `device` blocks", nodes)])
        );
    }
}

#[test]
fn distinct_hosts_on_the_job_spans_its_groups() {
    let mut job = service(2);
    job.task_groups.push(TaskGroup { name: "api".into(), ..job.task_groups[0].clone() });
    job.constraints.push(Constraint::new("", "distinct_hosts", "true"));
    let mut cluster = Cluster::of((1..=3).map(node));
    assert_eq!(cluster.run(&job).failure().constraint_filtered, counts([("distinct_hosts", 3)]));
    assert_eq!(cluster.per_node(), [1, 1, 1]);
}

#[test]
fn distinct_property_limits_each_value() {
    let mut cluster = Cluster::of([in_rack(1, "r1"), in_rack(2, "r1"), node(3)]);
    let job = service(3).constrained("${meta.rack}", "distinct_property", "2");
    let reasons = [
        ("distinct_property: ${meta.rack}=r1 used by 2 allocs", 2),
        ("missing property \"${meta.rack}\"", 1),
    ];
    assert_eq!(cluster.run(&job).failure().constraint_filtered, counts(reasons));
    cluster.run(&job.with(|group| group.count = 2).release("two"));
    cluster.settle();
    assert_eq!(cluster.layout(), [(0, 1), (1, 1)]);
}
