//! The life of an allocation.

use yurta_job::JobKind::{Batch, Service};
use yurta_job::{Duration, Hook, Task, UpdateStrategy};
use yurta_model::ClientStatus::{Complete, Failed};
use yurta_model::{AllocId, DeploymentId, DesiredStatus, PortMapping};
use yurta_rpc::{AllocCall, Assignments, Reply, ToNode};

use super::rig::{ID, Rig, hooked, pass, story, task};

fn with_port(mut rig: Rig) -> Rig {
    let port = PortMapping { label: "a-b".into(), value: 20001, to: 80, host_ip: "::1".into() };
    std::sync::Arc::make_mut(&mut rig.allocation.allocated_resources).shared.ports = vec![port];
    rig
}

#[tokio::test(start_paused = true)]
async fn a_task_sees_its_ports_and_meta_but_no_denied_variable() {
    let mut main = task("main");
    main.meta.insert("os".into(), "${attr.kernel.name}".into());
    main.config.insert("args".into(), serde_json::json!(["${NOMAD_META_OS} ${NOMAD_ADDR_a_b}"]));
    let launch = &with_port(Rig::new(Batch, vec![main])).launch().await.run("main").launch;
    assert_eq!(launch.config["args"][0], "linux [::1]:20001");
    assert_eq!((&*launch.env["NOMAD_PORT_a_b"], &*launch.env["HOME"]), ("80", "/home"));
    assert!(!launch.env.contains_key("VAULT_TOKEN"));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_uses_up_its_restarts_fails_and_ends_its_siblings() {
    let mut main = task("main");
    main.restart_policy.attempts = 1;
    let mut rig = Rig::new(Service, vec![main, task("other")]).launch().await;
    rig.journal().await;
    rig.run("main").exit(0);
    pass(12).await;
    assert!(rig.journal().await.is_empty());
    pass(6).await;
    assert_eq!(rig.journal().await, ["start main"]);
    rig.run("main").exit(3);
    let report = rig.status(Failed).await;
    assert_eq!(
        story(&report, "main")[3..],
        ["Terminated", "Restarting", "Started", "Terminated", "Not Restarting"]
    );
    assert_eq!(story(&report, "other")[3..], ["Sibling Task Failed", "Killing", "Terminated", "Killed"]);
}

#[tokio::test(start_paused = true)]
async fn hooks_order_the_tasks_also_when_all_are_restarted() {
    let hooks =
        [("init", Hook::Prestart, false), ("side", Hook::Poststart, true), ("end", Hook::Poststop, false)];
    let tasks = hooks.map(|(name, hook, sidecar)| hooked(name, hook, sidecar));
    let mut rig = Rig::new(Batch, [&tasks[..], &[task("main")]].concat()).launch().await;
    assert_eq!(rig.journal().await, ["start init"]);
    rig.run("init").exit(0);
    assert_eq!(rig.journal().await, ["start main", "start side"]);
    assert_eq!(
        rig.call(AllocCall::Restart { task: None, all_tasks: true }).await.reply().await,
        Reply::Ok(())
    );
    assert_eq!(
        rig.journal().await.iter().filter(|it| it.starts_with("start")).collect::<Vec<_>>(),
        ["start init"]
    );
    rig.run("init").exit(0);
    assert_eq!(rig.journal().await, ["start main", "start side"]);
    rig.run("main").exit(0);
    assert_eq!(rig.journal().await, ["SIGINT side", "start end"]);
    rig.run("end").exit(0);
    rig.status(Complete).await;
}

#[tokio::test(start_paused = true)]
async fn the_leader_takes_the_others_along() {
    let mut rig = Rig::new(Batch, vec![Task { leader: true, ..task("main") }, task("other")]).launch().await;
    rig.journal().await;
    rig.run("main").exit(0);
    assert!(story(&rig.status(Complete).await, "other").contains(&"Leader Task Dead"));
}

#[tokio::test(start_paused = true)]
async fn an_update_changes_log_limits_and_how_the_task_stops_without_a_restart() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    let group = &mut rig.job.task_groups[0];
    group.shutdown_delay = Some(Duration::from_secs(5));
    let main = &mut group.tasks[0];
    (main.shutdown_delay, main.kill_timeout) = (Duration::from_secs(5), Duration::from_secs(3600));
    (main.kill_signal, main.log_config.max_files) = ("SIGHUP".into(), 2);
    rig.assign().await;
    assert_eq!(rig.journal().await, ["start main"]);
    assert_eq!(rig.run("main").log_limits.borrow().max_files, 2);
    rig.stop().await;
    for (seconds, expected) in [(8, &[][..]), (29, &["SIGHUP main"]), (2, &["SIGKILL main"])] {
        pass(seconds).await;
        assert_eq!(rig.journal().await, expected);
    }
    rig.status(Complete).await;
}

#[tokio::test(start_paused = true)]
async fn health_is_judged_afresh_for_each_deployment() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    for (number, least, healthy) in [(1, 10, true), (2, 30, false), (3, 10, true)] {
        let (min_healthy_time, healthy_deadline) = (Duration::from_secs(least), Duration::from_secs(20));
        rig.job.task_groups[0].update =
            Some(UpdateStrategy { min_healthy_time, healthy_deadline, ..Default::default() });
        let id = DeploymentId::from_u128(number);
        rig.allocation.deployment_id = Some(id);
        rig.assign().await;
        let report =
            rig.report(|it| it.health.as_ref().is_some_and(|health| health.deployment_id == id)).await;
        assert_eq!(report.health.unwrap().healthy, healthy);
    }
    rig.allocation.deployment_id = Some(DeploymentId::from_u128(4));
    rig.assign().await;
    pass(1).await;
    rig.run("main").exit(1);
    assert!(!rig.status(Failed).await.health.unwrap().healthy);
}

#[tokio::test(start_paused = true)]
async fn an_allocation_waits_for_the_one_that_holds_its_port() {
    let stubborn = Task { kill_signal: "SIGHUP".into(), ..task("main") };
    let mut rig = with_port(Rig::new(Service, vec![stubborn])).launch().await;
    rig.stop().await;
    (rig.allocation.id, rig.allocation.desired_status) = (AllocId::from_u128(2), DesiredStatus::Run);
    rig.assign().await;
    pass(10).await;
    assert_eq!(rig.journal().await, ["start main", "SIGHUP main", "SIGKILL main", "start main"]);
}

#[tokio::test(start_paused = true)]
async fn an_allocation_is_collected_only_once_its_end_is_recorded_and_is_never_rerun() {
    let mut rig = Rig::new(Batch, vec![task("main")]);
    rig.config.client.gc_max_allocs = 0;
    let mut rig = rig.launch().await;
    rig.run("main").exit(0);
    pass(100).await;
    assert!(rig.folder().exists());
    rig.status(Complete).await;
    pass(100).await;
    rig.assign().await;
    assert_eq!(rig.journal().await, ["start main"]);
    assert!(!rig.folder().exists());
}

#[tokio::test(start_paused = true)]
async fn an_allocation_that_the_servers_forget_is_stopped_and_removed() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    rig.send(ToNode::Assignments(Assignments { all: Some(Vec::new()), ..Default::default() })).await;
    assert_eq!(rig.journal().await, ["start main", "SIGINT main"]);
    assert!(!rig.folder().exists() && !rig.config.state_dir().join("allocs").join(ID.to_string()).exists());
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_that_stops_tasks_leaves_no_folder() {
    let mut rig = Rig::new(Service, vec![task("main")]).launch().await;
    rig.shut_down(true).await;
    assert_eq!(rig.journal().await, ["start main", "SIGINT main"]);
    assert!(!rig.folder().exists());
}
