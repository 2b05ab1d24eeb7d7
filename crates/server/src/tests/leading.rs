use yurta_model::{AllocReport, ClientStatus, DeploymentStatus, EvalStatus, HealthReport, JobKey, Timestamp};
use yurta_state::{ClusterOp, Op};

use super::fixtures::{job, node, register, report};
use super::*;
use crate::WriteError;
use crate::consensus::Proposal;

#[tokio::test]
async fn many_jobs_at_once_fill_the_nodes_and_the_rest_wait_for_more() {
    let (_dir, server) = start(|_| ()).await;
    let _first = FakeNode::join(&server, 1).await;
    let writes = (0..8).map(|number| server.write(register(job(&format!("job-{number}"), 1))));
    futures::future::try_join_all(writes).await.unwrap();
    until(&server, |state| state.open_evals().all(|eval| eval.status == EvalStatus::Blocked)).await;
    assert_eq!((server.snapshot().allocs().len(), server.snapshot().open_evals().count()), (4, 4));
    let _second = FakeNode::join(&server, 2).await;
    until(&server, |state| state.allocs().len() == 8 && state.open_evals().next().is_none()).await;
}

#[tokio::test]
async fn evaluations_left_pending_are_planned_after_a_restart() {
    let (dir, server) = start(|config| config.server.num_schedulers = Some(0)).await;
    let _node = FakeNode::join(&server, 1).await;
    server.write(register(job("web", 2))).await.unwrap();
    server.shutdown().await;
    assert!(server.snapshot().allocs().is_empty());
    until(&Server::start(&config_in(&dir)).await.unwrap(), |state| state.allocs().len() == 2).await;
}

#[tokio::test]
async fn a_deployment_without_progress_fails_at_its_deadline() {
    let (_dir, server) = start(|_| ()).await;
    let _node = FakeNode::join(&server, 1).await;
    let mut job = job("web", 1);
    job.task_groups[0].update.as_mut().unwrap().progress_deadline = yurta_job::Duration::from_millis(100);
    server.write(register(job)).await.unwrap();
    until(&server, |state| state.deployments().values().any(|d| d.status == DeploymentStatus::Failed)).await;
}

/// Waits for an allocation of the job's `version`, and reports it healthy.
async fn prove_healthy(server: &Server, version: u64) {
    let placed = |state: &State| state.allocs().values().find(|a| a.spec.job_version == version).cloned();
    until(server, |state| placed(state).is_some()).await;
    let alloc = placed(&server.snapshot()).unwrap();
    let health =
        HealthReport { deployment_id: alloc.deployment_id.unwrap(), healthy: true, time: Timestamp::now() };
    let reports = vec![AllocReport { health: Some(health), ..report(alloc.id, ClientStatus::Running) }];
    server.write(Op::ReportAllocs { node: node(1).id, reports }).await.unwrap();
}

#[tokio::test]
async fn a_deployment_fails_once_only_what_cannot_run_is_left() {
    let (_dir, server) = start(|_| ()).await;
    let _node = FakeNode::join(&server, 1).await;
    let mut job = job("web", 1);
    let mut pinned = yurta_job::TaskGroup { name: "pinned".into(), ..job.task_groups[0].clone() };
    pinned.tasks[0].resources.devices.push(yurta_job::Device::default());
    job.task_groups.push(pinned);
    server.write(register(job)).await.unwrap();
    prove_healthy(&server, 0).await;
    until(&server, |state| state.deployments().values().any(|d| d.status == DeploymentStatus::Failed)).await;
    let deployment = server.snapshot().deployments().values().next().cloned().unwrap();
    assert_eq!(deployment.task_groups["app"].healthy_allocs, 1);
    assert_eq!(deployment.status_description, "Failed because Yurta does not support `device` blocks");
}

#[tokio::test]
async fn healthy_canaries_are_promoted_if_the_job_asks() {
    let (_dir, server) = start(|_| ()).await;
    let _node = FakeNode::join(&server, 1).await;
    let mut job = job("web", 1);
    let update = job.task_groups[0].update.as_mut().unwrap();
    (update.canary, update.auto_promote) = (1, true);
    server.write(register(job.clone())).await.unwrap();
    prove_healthy(&server, 0).await;
    job.task_groups[0].tasks[0].env.insert("EDITED".into(), "yes".into());
    server.write(register(job)).await.unwrap();
    prove_healthy(&server, 1).await;
    until(&server, |state| {
        state.deployments().values().any(|d| d.job_version == 1 && d.task_groups["app"].promoted)
    })
    .await;
}

#[tokio::test]
async fn a_stopped_job_is_collected_without_being_asked() {
    let brief = Duration::from_millis(20);
    let (_dir, server) =
        start(|c| (c.server.job_gc_interval, c.server.job_gc_threshold) = (brief, brief)).await;
    for id in ["web", "kept"] {
        server.write(register(job(id, 1))).await.unwrap();
    }
    let (job, accessor) = (JobKey::new("default", "web"), String::new());
    let stop = Op::StopJob { job, purge: false, no_shutdown_delay: false, eval_priority: None, accessor };
    server.write(stop).await.unwrap();
    until(&server, |state| state.jobs().values().map(|job| &job.current.spec.id).eq(["kept"])).await;
}

fn upload(length: usize) -> Op {
    Op::Cluster(ClusterOp::Upload { upload: 1, part: 0, bytes: vec![0_u8; length].into() })
}

#[tokio::test]
async fn a_write_too_large_to_replicate_is_refused_and_its_neighbours_are_not() {
    let (_dir, server) = start(|_| ()).await;
    let ops = [register(job("before", 0)), upload(61 << 20), register(job("after", 0))];
    let results = server.0.consensus.propose(ops.into_iter().map(Proposal::new).collect()).await;
    assert!(matches!(results[..], [Ok(_), Err(WriteError::Refused(_)), Ok(_)]));
    assert_eq!(server.snapshot().jobs().len(), 2);
}

#[tokio::test]
async fn the_parts_of_a_restore_are_discarded_only_once_it_is_abandoned() {
    let (_dir, server) = start(|_| ()).await;
    let restoring = server.0.restoring.lock().await;
    server.write(upload(10)).await.unwrap();
    assert!(futures::FutureExt::now_or_never(server.discard_abandoned_upload()).is_none());
    assert!(server.snapshot().has_upload());
    drop(restoring);
    server.discard_abandoned_upload().await.unwrap();
    assert!(!server.snapshot().has_upload());
}
