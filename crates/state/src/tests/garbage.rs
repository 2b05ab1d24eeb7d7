use yurta_job::Duration;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const AN_HOUR: Retention =
    Retention { jobs: HOUR, evals: HOUR, batch_evals: HOUR, deployments: HOUR, nodes: HOUR };

impl Cluster {
    pub(super) fn collect(&mut self, keep: &Retention) {
        for _ in 0..5 {
            self.write(Op::Collect(crate::garbage(&self.state, self.now, keep)));
        }
        assert!(crate::garbage(&self.state, self.now, keep).is_empty());
    }
}

#[test]
fn finished_batch_work_goes_with_its_job_and_not_before() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(batch("once"));
    cluster.write(report(alloc, ClientStatus::Complete));
    cluster.collect(&Retention { jobs: HOUR, ..Retention::default() });
    assert_eq!((cluster.state.jobs().len(), cluster.state.allocs().len()), (1, 1));
    cluster.now = cluster.now + HOUR;
    cluster.collect(&AN_HOUR);
    assert_eq!(
        (cluster.state.jobs().len(), cluster.state.allocs().len(), cluster.state.evals().len()),
        (0, 0, 0)
    );
    assert_eq!(cluster.state.indexes, crate::indexes::Indexes::default());
}

#[test]
fn a_job_that_is_revived_in_the_meantime_is_kept() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(batch("once"));
    cluster.write(report(alloc, ClientStatus::Complete));
    let found = crate::garbage(&cluster.state, cluster.now, &Retention::default());
    assert_eq!(found.jobs, [key("once")]);
    cluster.write(register(batch("once")));
    cluster.write(Op::Collect(found));
    assert_eq!(cluster.state.jobs().len(), 1);
}

#[test]
fn running_work_tagged_jobs_and_idle_services_are_kept() {
    let mut cluster = Cluster::new();
    cluster.launch(job("stopping", 1));
    cluster.write(stop("stopping", false));
    cluster.write(register(job("idle", 0)));
    cluster.write(register(batch("tagged")));
    cluster.write(Op::TagVersion {
        job: key("tagged"),
        version: None,
        name: "t".into(),
        description: String::new(),
    });
    for id in ["stopping", "idle", "tagged"] {
        cluster.write(Op::ApplyPlan(cluster.plan(id).into()));
    }
    cluster.write(Op::MissHeartbeat(NODE));
    cluster.collect(&Retention::default());
    assert_eq!(
        (cluster.state.jobs().len(), cluster.state.allocs().len(), cluster.state.nodes().len()),
        (3, 1, 1)
    );
}

#[test]
fn a_node_goes_once_it_has_been_down_for_long_enough() {
    let mut cluster = Cluster::new();
    cluster.write(Op::MissHeartbeat(NODE));
    cluster.collect(&AN_HOUR);
    assert_eq!(cluster.state.nodes().len(), 1);
    cluster.now = cluster.now + HOUR;
    cluster.collect(&AN_HOUR);
    assert!(cluster.state.nodes().is_empty());
}

#[test]
fn an_old_allocation_that_awaits_its_replacement_is_kept_until_the_rollout_is_over() {
    let mut cluster = Cluster::new();
    let alloc = cluster.launch(job("web", 1));
    cluster.write(register(job("web", 2)));
    let deployment = Deployment {
        namespace: DEFAULT_NAMESPACE.into(),
        job_id: "web".into(),
        job_spec_modify_index: cluster.job("web").current.index,
        status: DeploymentStatus::Running,
        ..Deployment::default()
    };
    cluster.write(Op::ApplyPlan(Plan { deployment: Some(deployment), ..cluster.plan("web") }.into()));
    cluster.write(report(alloc, ClientStatus::Failed));
    cluster.collect(&Retention::default());
    assert_eq!(cluster.state.allocs().len(), 1);
    cluster.write(stop("web", false));
    cluster.collect(&Retention::default());
    assert!(cluster.state.allocs().is_empty());
}
