//! Templates, and the watches behind them.

use std::sync::Arc;

use yurta_job::{ChangeMode, Duration, JobKind, Task, Template};
use yurta_model::{AllocId, AllocReport, Allocation, ClientStatus, Variable};
use yurta_rpc::{Assignments, Channel, DataAnswer, DataQuery, Fault, FaultKind, Reply, ServerCall, ToNode};

use super::rig::{ID, Rig, pass, task};

const VALUE: &str = r#"{{ with nomadVar "app" }}{{ .value }}{{ end }}"#;
const NOTHING: [&str; 0] = [];

fn template(name: &str, text: &str, change_mode: ChangeMode) -> Template {
    Template {
        dest_path: format!("local/{name}"),
        embedded_tmpl: text.into(),
        change_mode,
        change_signal: "SIGHUP".into(),
        splay: Duration::ZERO,
        ..Template::default()
    }
}

async fn assigned(templates: Vec<Template>) -> Rig {
    let mut rig = Rig::new(JobKind::Service, vec![Task { templates, ..task("main") }]);
    rig.start("boot").await;
    rig.connect().await;
    rig.assign().await;
    rig
}

async fn watch(rig: &mut Rig) -> Channel {
    let (call, channel) = rig.asked().await.unwrap();
    assert!(
        matches!(call, ServerCall::Watch { query: DataQuery::Variable { path, .. }, .. } if path == "app")
    );
    channel
}

async fn answer(watch: &mut Channel, value: &str) {
    let variable = Variable { items: [("value".into(), value.into())].into(), ..Variable::default() };
    watch.send(&Reply::Ok(DataAnswer::Variable(Some(variable)))).await.unwrap();
}

async fn running(templates: Vec<Template>) -> (Rig, Channel) {
    let mut rig = assigned(templates).await;
    let mut watch = watch(&mut rig).await;
    answer(&mut watch, "one").await;
    rig.status(ClientStatus::Running).await;
    assert_eq!(rig.journal().await, ["start main"]);
    (rig, watch)
}

/// What the driver has been told, once the default `wait` is over.
async fn settled(rig: &Rig) -> Vec<String> {
    pass(20).await;
    rig.journal().await
}

fn file(rig: &Rig, name: &str) -> String {
    std::fs::read_to_string(rig.folder().join("main/local").join(name)).unwrap()
}

fn says(report: &AllocReport, text: &str) -> bool {
    report.task_states["main"].events.iter().any(|event| event.display_message.contains(text))
}

#[tokio::test(start_paused = true)]
async fn a_task_waits_for_its_data_and_says_what_for() {
    let mut rig = assigned(vec![template("out", VALUE, ChangeMode::Restart)]).await;
    let mut watch = watch(&mut rig).await;
    watch.send(&Reply::<DataAnswer>::Err(Fault::new(FaultKind::Forbidden, "denied"))).await.unwrap();
    rig.report(|report| says(report, r#"Missing: variable "app" (denied)"#)).await;
    assert_eq!(settled(&rig).await, NOTHING);
    answer(&mut watch, "one").await;
    rig.status(ClientStatus::Running).await;
    assert_eq!(file(&rig, "out"), "one");
}

#[tokio::test(start_paused = true)]
async fn templates_that_change_together_share_a_watch_and_a_restart() {
    let env = Template { envvars: true, ..template("env", &format!("KEY={VALUE}"), ChangeMode::Restart) };
    let others = [("a", ChangeMode::Restart), ("b", ChangeMode::Signal)];
    let templates = others.map(|(name, mode)| template(name, VALUE, mode)).into_iter().chain([env]);
    let (mut rig, mut watch) = running(templates.collect()).await;
    answer(&mut watch, "two").await;
    assert_eq!(settled(&rig).await, ["SIGINT main", "start main"]);
    assert_eq!(rig.run("main").launch.env["KEY"], "two");
    assert!(rig.asked().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_changes_is_one_signal() {
    let (rig, mut watch) =
        running(["a", "b"].map(|name| template(name, VALUE, ChangeMode::Signal)).into()).await;
    for value in ["two", "three", "four"] {
        answer(&mut watch, value).await;
        pass(3).await;
        assert_eq!(file(&rig, "a"), "one");
    }
    assert_eq!(settled(&rig).await, ["SIGHUP main"]);
    assert_eq!([file(&rig, "a"), file(&rig, "b")], ["four", "four"]);
}

#[tokio::test(start_paused = true)]
async fn once_and_noop_leave_the_task_alone() {
    let once = Template { once: true, ..template("once", VALUE, ChangeMode::Restart) };
    let (rig, mut watch) = running(vec![once, template("noop", VALUE, ChangeMode::Noop)]).await;
    answer(&mut watch, "two").await;
    assert_eq!(settled(&rig).await, NOTHING);
    assert_eq!([file(&rig, "once"), file(&rig, "noop")], ["one", "two"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_server_disturbs_nothing_and_watches_resume() {
    let (mut rig, _lost) = running(vec![template("out", VALUE, ChangeMode::Signal)]).await;
    rig.disconnect();
    assert_eq!(settled(&rig).await, NOTHING);
    rig.connect().await;
    let mut watch = watch(&mut rig).await;
    answer(&mut watch, "one").await;
    assert_eq!(settled(&rig).await, NOTHING);
    answer(&mut watch, "two").await;
    assert_eq!(settled(&rig).await, ["SIGHUP main"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_agent_acts_only_on_what_changed_meanwhile() {
    let text = format!(r#"{VALUE} {{{{ sprig_randAlpha 12 }}}} {{{{ timestamp "05.000000000" }}}}"#);
    let (mut rig, _lost) = running(vec![template("out", &text, ChangeMode::Signal)]).await;
    for (value, expected) in [("one", &NOTHING[..]), ("two", &["SIGHUP main"]), ("two", &NOTHING)] {
        rig.shut_down(false).await;
        rig.start("boot").await;
        rig.connect().await;
        let mut watch = watch(&mut rig).await;
        answer(&mut watch, value).await;
        assert_eq!(settled(&rig).await, expected);
        assert!(file(&rig, "out").starts_with(value));
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_data_has_gone_starts_again_with_the_files_that_it_had() {
    let env = Template { envvars: true, ..template("env", &format!("KEY={VALUE}"), ChangeMode::Restart) };
    let (rig, mut watch) = running(vec![env]).await;
    watch.send(&Reply::Ok(DataAnswer::Variable(None))).await.unwrap();
    assert_eq!(settled(&rig).await, NOTHING);
    let _restarting = rig.call(yurta_rpc::AllocCall::Restart { task: None, all_tasks: false }).await;
    assert_eq!(settled(&rig).await, ["SIGINT main", "start main"]);
    assert_eq!(rig.run("main").launch.env["KEY"], "one");
}

#[tokio::test(start_paused = true)]
async fn allocations_share_a_watch_that_outlasts_the_first_of_them() {
    let (mut rig, _first) = running(vec![template("out", VALUE, ChangeMode::Noop)]).await;
    let second = Allocation { id: AllocId::from_u128(2), ..rig.allocation.clone() };
    let jobs = [(second.spec.job_modify_index, Arc::new(rig.job.clone()))].into();
    let assignments = Assignments { allocations: vec![Arc::new(second)], jobs, ..Assignments::default() };
    rig.send(ToNode::Assignments(assignments)).await;
    assert_eq!(settled(&rig).await, ["start main"]);
    assert!(rig.asked().await.is_none());
    rig.stop().await;
    let (call, _) = rig.asked().await.unwrap();
    assert!(matches!(call, ServerCall::Watch { workload, .. } if workload.alloc != ID));
}

#[tokio::test(start_paused = true)]
async fn an_error_in_new_data_fails_the_task_and_names_the_line() {
    let text =
        "\n{{ with nomadVar \"app\" }}{{ if eq .value.Value \"two\" }}{{ parseInt \"x\" }}{{ end }}{{ end }}";
    let (mut rig, mut watch) = running(vec![template("out", text, ChangeMode::Noop)]).await;
    answer(&mut watch, "two").await;
    let report = rig.status(ClientStatus::Failed).await;
    assert!(says(&report, "Template failed: local/out: line 2,"), "{report:?}");
}
