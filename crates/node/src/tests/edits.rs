use yurta_job::{
    ChangeMode, Duration, HealthCheck, Hook, JobKind, Service, ServiceProvider, Task, Template,
    UpdateStrategy,
};
use yurta_model::{AllocReport, DeploymentId, WaitingValue};

use super::rig::{Rig, hooked, pass, story, task};

const NOTHING: [&str; 0] = [];
const RESTART_OF_APP: [&str; 2] = ["SIGINT app", "start app"];

async fn two_tasks(adjust: impl FnOnce(&mut Rig)) -> Rig {
    let mut rig = Rig::new(JobKind::Service, vec![Task { leader: true, ..task("app") }, task("side")]);
    adjust(&mut rig);
    let rig = rig.launch().await;
    rig.journal().await;
    rig
}

fn app(rig: &mut Rig) -> &mut Task {
    &mut rig.job.task_groups[0].tasks[0]
}

async fn set_colour(rig: &mut Rig, colour: &str) {
    app(rig).env.insert("COLOUR".into(), colour.into());
    rig.assign().await;
}

fn has_restarted(report: &AllocReport) -> bool {
    story(report, "app").ends_with(&["Restarting", "Started"])
}

#[tokio::test(start_paused = true)]
async fn only_the_edited_task_restarts_and_its_event_names_the_field_but_not_the_value() {
    let mut rig = two_tasks(|_| {}).await;
    set_colour(&mut rig, "hush").await;
    let report = rig.report(has_restarted).await;
    assert_eq!(rig.journal().await, RESTART_OF_APP);
    assert_eq!(rig.run("app").launch.env["COLOUR"], "hush");
    let events = &report.task_states["app"].events;
    assert!(events.iter().any(|event| event.display_message == "Job version 1 changed env.COLOUR"));
    assert!(!format!("{events:?}").contains("hush"));
}

#[tokio::test(start_paused = true)]
async fn a_later_version_does_not_restart_a_sibling_for_an_edit_that_is_done() {
    let mut rig = two_tasks(|_| {}).await;
    set_colour(&mut rig, "red").await;
    rig.journal().await;
    rig.job.task_groups[0].update = Some(UpdateStrategy { canary: 1, ..UpdateStrategy::default() });
    rig.assign().await;
    assert_eq!(rig.journal().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_restart_empties_the_folder_and_keeps_local_only_on_a_sticky_disk() {
    for sticky in [false, true] {
        let mut rig = two_tasks(|rig| rig.job.task_groups[0].ephemeral_disk.sticky = sticky).await;
        let files = ["app/local/a", "app/secrets/a", "app/a", "side/local/a", "alloc/data/a"];
        let files = files.map(|file| rig.folder().join(file));
        files.iter().for_each(|file| std::fs::write(file, "").unwrap());
        set_colour(&mut rig, "red").await;
        rig.report(has_restarted).await;
        assert_eq!(files.map(|file| file.exists()), [sticky, false, false, true, true]);
    }
}

#[tokio::test(start_paused = true)]
async fn health_is_judged_only_after_both_delays_and_the_restart() {
    let mut rig = two_tasks(|rig| {
        let (health_check, min_healthy_time) = (HealthCheck::TaskStates, Duration::from_secs(1));
        let group = &mut rig.job.task_groups[0];
        group.update = Some(UpdateStrategy { health_check, min_healthy_time, ..UpdateStrategy::default() });
        (group.shutdown_delay, group.tasks[0].shutdown_delay) =
            (Some(Duration::from_secs(10)), Duration::from_secs(10));
    })
    .await;
    rig.allocation.deployment_id = Some(DeploymentId::from_u128(2));
    set_colour(&mut rig, "red").await;
    pass(15).await;
    assert_eq!(rig.journal().await, NOTHING);
    let report = rig.report(|report| report.health.is_some()).await;
    assert!(has_restarted(&report) && report.health.unwrap().healthy);
}

#[tokio::test(start_paused = true)]
async fn an_edit_cuts_short_the_delay_after_a_crash() {
    let mut rig = two_tasks(|rig| {
        let policy = &mut app(rig).restart_policy;
        (policy.attempts, policy.delay) = (1, Duration::from_secs(300));
    })
    .await;
    rig.run("app").exit(1);
    assert_eq!(rig.journal().await, NOTHING);
    set_colour(&mut rig, "red").await;
    assert_eq!(rig.journal().await, ["start app"]);
}

#[tokio::test(start_paused = true)]
async fn the_next_agent_finishes_a_restart_without_a_server() {
    for ends_meanwhile in [false, true] {
        let mut rig = two_tasks(|rig| app(rig).shutdown_delay = Duration::from_secs(10)).await;
        set_colour(&mut rig, "red").await;
        pass(1).await;
        rig.shut_down(false).await;
        if ends_meanwhile {
            rig.run("app").exit(1);
        }
        rig.start("boot").await;
        pass(20).await;
        assert_eq!(rig.journal().await, RESTART_OF_APP[usize::from(ends_meanwhile)..]);
        assert_eq!(rig.run("app").launch.env["COLOUR"], "red");
    }
}

#[tokio::test(start_paused = true)]
async fn unused_meta_is_shown_as_waiting_until_the_next_start() {
    let mut rig = two_tasks(|_| {}).await;
    rig.job.meta.insert("owner".into(), "ann".into());
    rig.assign().await;
    let report = rig.report(|report| report.task_states["app"].yurta.is_some()).await;
    let waiting = WaitingValue { name: "NOMAD_META_owner".into(), value: Some("ann".into()) };
    assert_eq!(report.task_states["app"].yurta.as_ref().unwrap().waiting_meta, [waiting]);
    assert_eq!(rig.journal().await, NOTHING);

    set_colour(&mut rig, "red").await;
    let states = rig.report(has_restarted).await.task_states;
    assert!(states["app"].yurta.is_none() && states["side"].yurta.is_some());
    assert_eq!(rig.run("app").launch.env["NOMAD_META_owner"], "ann");
}

#[tokio::test(start_paused = true)]
async fn a_restart_withdraws_the_services_of_the_task_and_the_group_but_not_of_siblings() {
    let offer = |name: &str| {
        vec![Service { name: name.into(), provider: ServiceProvider::Nomad, ..Service::default() }]
    };
    let mut rig = two_tasks(|rig| {
        let group = &mut rig.job.task_groups[0];
        group.services = offer("group");
        group.tasks.iter_mut().for_each(|task| task.services = offer(&task.name));
        group.tasks[0].shutdown_delay = Duration::from_secs(10);
    })
    .await;
    set_colour(&mut rig, "red").await;
    let waiting = rig.report(|report| story(report, "app").contains(&"Waiting for shutdown delay")).await;
    assert_eq!(waiting.services.iter().map(|it| &it.service_name).collect::<Vec<_>>(), ["side"]);
    assert_eq!(rig.journal().await, NOTHING);
    assert!(has_restarted(&rig.report(|report| report.services.len() == 3).await));
}

fn set_template(rig: &mut Rig, text: &str) {
    app(rig).templates = vec![Template {
        embedded_tmpl: text.into(),
        dest_path: "local/conf".into(),
        change_mode: ChangeMode::Signal,
        change_signal: "SIGHUP".into(),
        ..Template::default()
    }];
}

const NEVER_ANSWERED: &str = r#"{{ with nomadVar "absent" }}{{ .key }}{{ end }}"#;

#[tokio::test(start_paused = true)]
async fn each_reload_signals_once_and_one_that_waits_for_data_gives_way_to_the_next() {
    let mut rig = two_tasks(|rig| set_template(rig, "one")).await;
    let steps = [("two", "two", 1), (NEVER_ANSWERED, "two", 0), ("two", "two", 0), ("one", "one", 1)];
    for (text, file, signals) in steps {
        set_template(&mut rig, text);
        rig.assign().await;
        assert_eq!(rig.journal().await, vec!["SIGHUP app"; signals], "{text}");
        assert_eq!(std::fs::read_to_string(rig.folder().join("app/local/conf")).unwrap(), file);
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_that_waits_for_data_gives_way_to_an_edit_or_a_stop() {
    let mut rig = two_tasks(|rig| set_template(rig, NEVER_ANSWERED)).await;
    set_template(&mut rig, "one");
    rig.assign().await;
    assert_eq!(rig.journal().await, ["start app"]);

    let mut rig = Rig::new(JobKind::Service, vec![task("app"), hooked("last", Hook::Poststop, false)]);
    set_template(&mut rig, NEVER_ANSWERED);
    rig.start("boot").await;
    rig.connect().await;
    rig.assign().await;
    assert_eq!(rig.journal().await, NOTHING);
    rig.stop().await;
    assert_eq!(rig.journal().await, ["start last"]);
}

#[tokio::test(start_paused = true)]
async fn a_revert_cuts_short_the_delay_of_a_task_that_died_in_mid_reload() {
    let mut rig = two_tasks(|rig| {
        set_template(rig, "one");
        let policy = &mut app(rig).restart_policy;
        (policy.attempts, policy.delay) = (1, Duration::from_secs(300));
    })
    .await;
    set_template(&mut rig, NEVER_ANSWERED);
    rig.assign().await;
    pass(1).await;
    rig.run("app").exit(1);
    assert_eq!(rig.journal().await, NOTHING);
    set_template(&mut rig, "one");
    rig.assign().await;
    assert_eq!(rig.journal().await, ["start app"]);
}
