use super::*;

#[test]
fn what_does_not_fit_waits_in_one_blocked_evaluation() {
    let mut cluster = Cluster::of([node(1)]);
    let decision = cluster.run(&batch(3).memory(2000));
    let [eval, blocked] = decision.plan.evals.as_slice() else { panic!("{decision:?}") };
    assert_eq!((eval.blocked_eval, blocked.status), (Some(blocked.id), EvalStatus::Blocked));
    assert_eq!((&eval.queued_allocations, decision.failure().coalesced_failures), (&counts([("app", 2)]), 1));
    assert!(!decision.unchanged && cluster.plan().unchanged);

    assert_eq!(cluster.run(&batch(3).memory(2000)).plan.evals[0].blocked_eval, Some(blocked.id));
    for (number, status) in [(2, EvalStatus::Blocked), (3, EvalStatus::Complete)] {
        cluster.join(node(number));
        let retry = cluster.evaluate();
        assert_eq!((retry.plan.evals.len(), retry.plan.evals[0].status, retry.unchanged), (1, status, false));
        assert_eq!(retry.plan.place[0].eval_id, blocked.id);
    }
}

#[test]
fn one_plan_settles_every_evaluation_that_is_due() {
    let mut cluster = Cluster::of([node(1)]);
    cluster.register(&service(1));
    let evals = cluster.run(&service(2)).plan.evals;
    let deployment = Some(cluster.deployment().id);
    let results: Vec<_> = evals.iter().map(|eval| (eval.status, eval.deployment_id)).collect();
    assert_eq!(results, [(EvalStatus::Complete, deployment), (EvalStatus::Canceled, deployment)]);
    assert_eq!(cluster.layout(), [(0, 1), (1, 1)]);
}

#[test]
fn stopping_a_job_cancels_its_blocked_and_delayed_evaluations() {
    let mut cluster = Cluster::running(1, &service(3).memory(2000));
    cluster.fail(&cluster.live()[0]);
    cluster.evaluate();
    assert_eq!(cluster.state.open_evals().count(), 2);
    cluster.stop(false);
    cluster.evaluate();
    assert_eq!(cluster.state.open_evals().count(), 0);
}

#[test]
fn allocations_that_fail_together_share_a_delayed_evaluation() {
    let mut cluster = Cluster::running(1, &service(3));
    cluster.live().iter().for_each(|alloc| cluster.fail(alloc));
    assert_eq!(cluster.evaluate().updates["app"].reschedule_later, 3);
    let waits: Vec<_> = cluster.state.open_evals().map(|eval| eval.wait_until).collect();
    assert_eq!(waits, [Some(cluster.now + Duration::from_secs(30))]);
}
