use yurta_job::Duration;

use super::*;

const DEADLINE: Duration = Duration::from_secs(60);

impl Cluster {
    /// Registers `web` with this count and starts a deployment with one allocation.
    fn deploy(&mut self, count: u32, rollout: GroupRollout) -> (DeploymentId, AllocId) {
        let index = self.write(register(job("web", count))).index;
        let deployment = Deployment {
            id: DeploymentId::from_u128(index.into()),
            namespace: DEFAULT_NAMESPACE.into(),
            job_id: "web".into(),
            job_version: self.job("web").current.version,
            job_spec_modify_index: index,
            task_groups: [("app".into(), GroupRollout { progress_deadline: DEADLINE, ..rollout.clone() })]
                .into(),
            ..Deployment::default()
        };
        let alloc = Allocation {
            deployment_id: Some(deployment.id),
            deployment_status: Some(AllocHealth {
                canary: rollout.awaits_promotion(),
                ..AllocHealth::default()
            }),
            ..self.new_alloc("web", 1, None)
        };
        let ids = (deployment.id, alloc.id);
        self.write(Op::ApplyPlan(
            Plan { deployment: Some(deployment), place: vec![alloc], ..self.plan("web") }.into(),
        ));
        ids
    }

    fn succeed(&mut self, deployment: DeploymentId) {
        let update =
            DeploymentUpdate { deployment, status: DeploymentStatus::Successful, description: String::new() };
        self.write(Op::ApplyPlan(Plan { deployment_updates: vec![update], ..self.plan("web") }.into()));
    }

    fn deployment(&self, id: DeploymentId) -> &Deployment {
        self.state.deployments().get(&id).unwrap()
    }
}

fn verdict(id: AllocId, deployment_id: DeploymentId, healthy: bool) -> Op {
    let health = Some(HealthReport { deployment_id, healthy, time: Timestamp(0) });
    let report = AllocReport { id, client_status: ClientStatus::Running, health, ..AllocReport::default() };
    Op::ReportAllocs { node: NODE, reports: vec![report] }
}

fn act(deployment: DeploymentId, action: DeploymentAction) -> Op {
    Op::UpdateDeployment { deployment, action }
}

fn fail(deployment: DeploymentId) -> Op {
    act(deployment, DeploymentAction::Fail { description: "Failed".into() })
}

#[test]
fn only_the_first_verdict_for_the_allocations_own_deployment_counts() {
    let mut cluster = Cluster::new();
    let (id, alloc) = cluster.deploy(1, GroupRollout::default());
    cluster.write(verdict(alloc, DeploymentId::from_u128(999), false));
    cluster.now = cluster.now + DEADLINE;
    let judged = cluster.write(verdict(alloc, id, true));
    assert_eq!(cluster.triggers(&judged), [trigger::DEPLOYMENT_WATCHER]);
    cluster.write(verdict(alloc, id, false));
    let group = &cluster.deployment(id).task_groups["app"];
    assert_eq!((group.placed_allocs, group.healthy_allocs, group.unhealthy_allocs), (1, 1, 0));
    assert_eq!(group.require_progress_by, Some(cluster.now + DEADLINE));
}

#[test]
fn an_update_in_place_is_judged_afresh() {
    let mut cluster = Cluster::new();
    let (first, alloc) = cluster.deploy(1, GroupRollout::default());
    cluster.write(verdict(alloc, first, true));
    let (second, _) = cluster.deploy(2, GroupRollout::default());
    let update = InPlaceUpdate { alloc, eval: EvalId::default(), deployment: Some(second) };
    let index =
        cluster.write(Op::ApplyPlan(Plan { update: vec![update], ..cluster.plan("web") }.into())).index;
    let updated = cluster.alloc(alloc);
    assert_eq!((updated.spec.job_version, updated.healthy(), updated.alloc_modify_index), (1, None, index));
    assert_eq!(cluster.deployment(second).task_groups["app"].placed_allocs, 2);
}

#[test]
fn canaries_are_promoted_only_when_healthy() {
    let mut cluster = Cluster::new();
    let (id, canary) = cluster.deploy(1, GroupRollout { desired_canaries: 1, ..GroupRollout::default() });
    let promote = || act(id, DeploymentAction::Promote { groups: Vec::new() });
    assert!(cluster.refusal(promote()).contains("0/1 healthy"));
    cluster.write(verdict(canary, id, true));
    cluster.write(promote());
    assert!(cluster.deployment(id).task_groups["app"].promoted && !cluster.alloc(canary).is_canary());
    assert!(cluster.refusal(promote()).contains("no canaries"));
}

#[test]
fn a_pause_does_not_count_against_the_deadline() {
    let mut cluster = Cluster::new();
    let (id, _) = cluster.deploy(1, GroupRollout::default());
    cluster.write(act(id, DeploymentAction::Pause(true)));
    cluster.now = cluster.now + DEADLINE;
    cluster.write(act(id, DeploymentAction::Pause(false)));
    assert_eq!(cluster.deployment(id).task_groups["app"].require_progress_by, Some(cluster.now + DEADLINE));
}

#[test]
fn a_failure_reverts_to_the_stable_version_once() {
    let mut cluster = Cluster::new();
    let reverting = || GroupRollout { auto_revert: true, ..GroupRollout::default() };
    let (good, _) = cluster.deploy(1, reverting());
    cluster.succeed(good);
    assert!(cluster.refusal(fail(good)).contains("has ended"));

    let (bad, _) = cluster.deploy(2, reverting());
    assert_eq!(cluster.write(fail(bad)).reverted_to, Some(0));
    assert_eq!(cluster.deployment(bad).status_description, "Failed - rolling back to job version 0");
    assert_eq!(*cluster.job("web").current.spec, job("web", 1));

    cluster.write(register(job("web", 3)));
    let (same, _) = cluster.deploy(1, reverting());
    assert_eq!(cluster.write(fail(same)).reverted_to, None);
}

#[test]
fn a_revert_never_overwrites_a_newer_version() {
    let mut cluster = Cluster::new();
    let (good, _) = cluster.deploy(1, GroupRollout::default());
    cluster.succeed(good);
    let (bad, _) = cluster.deploy(2, GroupRollout { auto_revert: true, ..GroupRollout::default() });
    cluster.write(register(job("web", 3)));
    assert_eq!(cluster.write(fail(bad)).reverted_to, None);
    assert_eq!(*cluster.job("web").current.spec, job("web", 3));
}
