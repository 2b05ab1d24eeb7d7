//! An allocation: its tasks, what they use, and what has happened to them.

use std::collections::BTreeMap;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;
use yurta_acl::Namespace::AllocLifecycle;
use yurta_job::Task;
use yurta_model::api::FullAllocation;
use yurta_model::{
    AllocStats, Allocation, CheckResult, ClientStatus, ResourceUsage, TaskEvent, TaskPhase, TaskResources,
    TaskState,
};

use super::tables::sentence;
use crate::action::Action;
use crate::failure::{Failure, Result};
use crate::layout::{Answer, Outcome, done, page};
use crate::link::Link;
use crate::show::{Amount, Status, Time, Tone};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "parts/allocation_heading.html")]
pub(super) struct Heading<'a> {
    v: &'a Visit,
    pub full: FullAllocation,
    pub link: Link,
    tab: &'static str,
}

impl HtmlSafe for Heading<'_> {}

impl<'a> Heading<'a> {
    pub(super) async fn read(v: &'a Visit, id: &str, tab: &'static str) -> Result<Self> {
        Ok(Self { v, full: v.api.watch(v.v1("allocation").then(id)).await?, link: v.alloc(id), tab })
    }

    pub(super) fn alloc(&self) -> &Allocation {
        &self.full.alloc
    }

    /// In the order of the job's file.
    pub(super) fn tasks(&self) -> Vec<&Task> {
        let groups = self.full.job.spec.task_groups.iter();
        groups.filter(|group| group.name == self.alloc().task_group).flat_map(|group| &group.tasks).collect()
    }

    pub(super) fn logs(&self, task: &str) -> Link {
        self.link.then(task).then("logs").with("type", "stdout")
    }

    /// A task that has failed is the one whose log people come for, and else the first main task.
    fn first_logs(&self) -> Link {
        let has_failed = |task: &Task| self.alloc().task_states.get(&task.name).is_some_and(|it| it.failed);
        let task = self.tasks().into_iter().min_by_key(|task| (!has_failed(task), task.lifecycle.is_some()));
        task.map_or_else(|| self.link.clone(), |task| self.logs(&task.name))
    }

    fn action(&self, verb: &'static str, label: &'static str) -> Action {
        Action::new(
            self.link.clone(),
            verb,
            label,
            self.v.visitor.lacks(&self.alloc().namespace, AllocLifecycle),
        )
    }

    fn actions(&self) -> Vec<Action> {
        let name = &self.alloc().name;
        let restart = self.action("restart", "Restart");
        let stop = self.action("stop-alloc", "Stop").dangerous();
        match self.alloc().is_terminal() {
            true => Vec::new(),
            false => vec![
                restart
                    .asking(format!("Restart {name}?"), "Every task that is running stops and starts again."),
                stop.asking(format!("Stop {name}?"), "Its tasks stop, and a new allocation takes its place."),
            ],
        }
    }
}

#[derive(Template)]
#[template(path = "allocation.html")]
struct Overview<'a> {
    v: &'a Visit,
    heading: Heading<'a>,
    checks: BTreeMap<String, CheckResult>,
}

struct TaskView<'a> {
    spec: &'a Task,
    state: TaskState,
    resources: TaskResources,
    restart: Option<Action>,
}

impl Overview<'_> {
    fn tasks(&self) -> Vec<TaskView<'_>> {
        let alloc = self.heading.alloc();
        let views = self.heading.tasks().into_iter().map(|spec| {
            let state = alloc.task_states.get(&spec.name).cloned().unwrap_or_default();
            let restart = (state.state == TaskPhase::Running && !alloc.is_terminal()).then(|| {
                let question = format!("Restart task {}?", spec.name);
                let action = self.heading.action("restart", "Restart").with("task", &spec.name);
                action.asking(question, "The allocation's other tasks keep running.")
            });
            let resources = alloc.allocated_resources.tasks.get(&spec.name).cloned().unwrap_or_default();
            TaskView { spec, state, resources, restart }
        });
        views.collect()
    }

    /// Those of all tasks, newest first.
    fn events(&self) -> Vec<(&String, &TaskEvent)> {
        let states = self.heading.alloc().task_states.iter();
        let mut events: Vec<_> =
            states.flat_map(|(task, it)| it.events.iter().map(move |it| (task, it))).collect();
        events.sort_by_key(|(_, event)| event.time);
        events.reverse();
        events
    }
}

fn tone(event: &TaskEvent) -> Tone {
    match event.kind.as_str() {
        kind if event.fails_task || kind.contains("Fail") || kind.contains("Unhealthy") => Tone::Bad,
        "Terminated" if event.exit_code != 0 || event.signal != 0 => Tone::Warn,
        kind if kind.contains("Restart") => Tone::Warn,
        "Started" => Tone::Good,
        _ => Tone::Quiet,
    }
}

pub(crate) async fn show(v: &Visit, id: &str) -> Outcome {
    let (heading, mut checks) = (Heading::read(v, id, "").await?, BTreeMap::new());
    let group = heading.full.job.spec.task_groups.iter().find(|it| it.name == heading.alloc().task_group);
    let has_checks =
        group.is_some_and(|group| group.all_services().any(|service| !service.checks.is_empty()));
    if has_checks && heading.alloc().client_status == ClientStatus::Running {
        // The rest of the page matters most when the node is away.
        checks = v.api.get(v.v1("allocation").then(id).then("checks")).await.unwrap_or_default();
        v.api.watches.poll();
    }
    page(heading.alloc().name.clone(), &Overview { v, heading, checks })
}

/// One sample for the charts: each task's MHz and MiB, or why there is none.
pub(crate) async fn usage(v: &Visit, id: &str) -> Outcome {
    let sample = |ResourceUsage { memory_stats: memory, cpu_stats: cpu }: ResourceUsage| {
        let bytes = if memory.rss > 0 { memory.rss } else { memory.usage };
        json!({"cpu": cpu.total_ticks, "memory": bytes as f64 / f64::from(1 << 20)})
    };
    let reply = match v.api.get::<AllocStats>(v.v1("client/allocation").then(id).then("stats")).await {
        Ok(stats) => {
            let tasks = stats.tasks.into_iter().map(|(name, task)| (name, sample(task.resource_usage)));
            json!({"tasks": tasks.collect::<BTreeMap<_, _>>()})
        }
        Err(failure) => json!({"tasks": {}, "error": failure.message}),
    };
    Ok(Answer::Other(Json(reply).into_response()))
}

pub(crate) async fn act(v: &Visit, id: &str) -> Outcome {
    let (route, request) = match v.form.text("do") {
        "restart" => {
            (v.v1("client/allocation").then(id).then("restart"), json!({"TaskName": v.form.text("task")}))
        }
        "stop-alloc" => (v.v1("allocation").then(id).then("stop"), json!({})),
        _ => return Err(Failure::unknown_action()),
    };
    v.api.write(route, request).await?;
    done(v, v.alloc(id))
}
