use super::*;

fn failed(description: &str) -> Step {
    Step::Fail { description: format!("Failed due to {description}") }
}

fn with_canary(count: u32) -> Job {
    service(count).rolling(|update| update.canary = 1)
}

#[test]
fn a_rollout_replaces_max_parallel_at_a_time_and_waits_for_health() {
    let job = service(3).rolling(|update| update.max_parallel = 2);
    let mut cluster = Cluster::running(1, &job);
    cluster.run(&job.release("two"));
    cluster.evaluate();
    assert_eq!(cluster.layout(), [(0, 1), (1, 1), (2, 0)]);
    cluster.report(&cluster.live()[1], ClientStatus::Running, Some(true));
    cluster.evaluate();
    assert_eq!(cluster.layout(), [(0, 1), (1, 1), (2, 1)]);
    assert_eq!(cluster.deployment().status, DeploymentStatus::Running);
    cluster.settle();
    assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);
    assert!(cluster.state.jobs().get(&key()).unwrap().current.stable);
}

#[test]
fn max_parallel_zero_replaces_everything_without_a_deployment() {
    let job = service(3).rolling(|update| update.max_parallel = 0);
    let mut cluster = Cluster::running(1, &job);
    assert_eq!(cluster.run(&job.release("two")).plan.place.len(), 3);
    assert!(cluster.state.deployments().is_empty());
}

#[test]
fn an_unhealthy_allocation_halts_the_rollout_until_the_progress_deadline() {
    let job = service(4).rolling(|update| update.max_parallel = 2);
    let mut cluster = Cluster::running(1, &job);
    cluster.run(&job.release("two"));
    cluster.report(&cluster.live()[0], ClientStatus::Running, Some(false));
    cluster.report(&cluster.live()[1], ClientStatus::Running, Some(true));
    assert!(cluster.evaluate().plan.place.is_empty());
    assert_eq!(cluster.step(), Step::Wait { until: Some(cluster.now + Duration::from_secs(600)) });
    cluster.wait(600);
    assert_eq!(cluster.step(), failed("progress deadline"));
}

#[test]
fn without_a_progress_deadline_the_first_unhealthy_allocation_fails_it() {
    let mut cluster = Cluster::of([node(1)]);
    cluster.run(&service(1).rolling(|update| update.progress_deadline = Duration::ZERO));
    assert_eq!(cluster.step(), Step::Wait { until: None });
    cluster.report(&cluster.live()[0], ClientStatus::Running, Some(false));
    assert_eq!(cluster.step(), failed("unhealthy allocations"));
}

#[test]
fn a_deployment_fails_as_soon_as_its_reschedules_are_used_up() {
    let mut cluster = Cluster::of([node(1)]);
    cluster.run(&service(1).retrying(1));
    cluster.fail(&cluster.live()[0]);
    assert!(matches!(cluster.step(), Step::Wait { .. }));
    cluster.wait(5);
    cluster.evaluate();
    cluster.fail(&cluster.live()[0]);
    assert_eq!(cluster.step(), failed("unhealthy allocations"));
}

#[test]
fn a_revert_replaces_only_what_the_bad_version_reached() {
    let job = service(2).rolling(|update| update.auto_revert = true);
    let mut cluster = Cluster::running(1, &job);
    let untouched = cluster.live()[1].id;
    cluster.run(&job.release("bad"));
    cluster.fail(&cluster.live()[0]);
    cluster.act(DeploymentAction::Fail { description: String::new() });
    cluster.settle();
    assert_eq!((cluster.layout(), cluster.live()[1].id), (vec![(0, 2), (1, 2)], untouched));
}

#[test]
fn a_failed_version_spreads_no_further_and_is_not_retried() {
    let mut cluster = Cluster::running(1, &service(2));
    cluster.run(&service(2).release("bad"));
    cluster.live().iter().for_each(|alloc| cluster.fail(alloc));
    cluster.act(DeploymentAction::Fail { description: String::new() });
    cluster.wait(30);
    cluster.settle();
    assert_eq!(cluster.layout(), [(1, 0)]);
}

#[test]
fn a_paused_deployment_waits() {
    let mut cluster = Cluster::running(1, &service(2));
    cluster.run(&service(2).release("two"));
    cluster.act(DeploymentAction::Pause(true));
    cluster.settle();
    cluster.wait(9999);
    assert_eq!((cluster.layout(), cluster.step()), (vec![(0, 1), (1, 0)], Step::Wait { until: None }));
    cluster.act(DeploymentAction::Pause(false));
    cluster.settle();
    assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);
}

#[test]
fn a_newer_version_cancels_the_deployment_and_starts_with_what_is_not_serving() {
    let mut cluster = Cluster::running(1, &service(3));
    cluster.run(&service(3).release("two"));
    cluster.obey();
    cluster.evaluate();
    let superseded = cluster.deployment().id;
    cluster.run(&service(3).release("three"));
    assert_eq!(cluster.state.deployments().get(&superseded).unwrap().status, DeploymentStatus::Cancelled);
    assert_eq!(cluster.layout(), [(0, 1), (1, 2), (2, 0)]);
}

#[test]
fn a_canary_runs_beside_the_old_version_until_promoted() {
    let mut cluster = Cluster::running(1, &with_canary(2));
    assert_eq!(cluster.run(&with_canary(3).release("two")).updates["app"].canary, 1);
    cluster.settle();
    cluster.wait(9999);
    assert_eq!(
        (cluster.layout(), cluster.step()),
        (vec![(0, 0), (0, 1), (1, 0)], Step::Wait { until: None })
    );
    let canary = cluster.live()[1].id;
    cluster.act(DeploymentAction::Promote { groups: vec![] });
    cluster.settle();
    assert_eq!((cluster.layout(), cluster.live()[0].id), (vec![(0, 1), (1, 1), (2, 1)], canary));
}

#[test]
fn an_edit_in_place_needs_no_canaries() {
    let mut cluster = Cluster::running(1, &with_canary(1));
    cluster.run(&with_canary(2));
    cluster.settle();
    assert_eq!((cluster.allocs().len(), cluster.deployment().status), (2, DeploymentStatus::Successful));
}

#[test]
fn auto_promote_waits_for_every_canary() {
    let job = service(2).rolling(|update| (update.canary, update.auto_promote) = (2, true));
    let mut cluster = Cluster::running(1, &job);
    cluster.run(&job.release("two"));
    cluster.report(&cluster.live()[1], ClientStatus::Running, Some(true));
    assert!(matches!(cluster.step(), Step::Wait { until: Some(_) }));
    cluster.obey();
    assert_eq!(cluster.step(), Step::Promote);
}

#[test]
fn failing_a_deployment_removes_its_canaries_only() {
    let mut cluster = Cluster::running(1, &with_canary(1));
    cluster.run(&with_canary(1).release("two"));
    cluster.act(DeploymentAction::Fail { description: String::new() });
    cluster.settle();
    assert_eq!((cluster.layout(), cluster.allocs().len()), (vec![(0, 0)], 2));
}

#[test]
fn before_promotion_what_is_lost_comes_back_as_what_it_was() {
    let mut cluster = Cluster::running(1, &with_canary(2));
    cluster.run(&with_canary(2).release("two"));
    cluster.take_down(node(1).id);
    cluster.evaluate();
    cluster.join(node(2));
    cluster.settle();
    let canaries: Vec<_> =
        cluster.live().iter().map(|alloc| (alloc.is_canary(), alloc.spec.job_version)).collect();
    assert_eq!(canaries.iter().filter(|it| **it == (false, 0)).count(), 2);
    assert!(canaries.len() == 3 && canaries.contains(&(true, 1)));
}
