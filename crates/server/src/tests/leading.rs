use yurta_model::{DeploymentStatus, EvalStatus};

use super::fixtures::{job, register};
use super::*;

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
