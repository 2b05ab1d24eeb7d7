//! System, periodic and parameterized jobs, preemption, and reserved cores.

use serde_json::json;
use yurta_testkit::{Agent, IDLE, alive, batch, items, service, task, text, wait_until};

use crate::agent;

/// `job` with more HCL at its top.
fn with(job: &str, more: &str) -> String {
    job.replacen("{\n", &format!("{{\n{more}\n"), 1)
}

fn children(agent: &Agent, parent: &str) -> Vec<String> {
    items(&agent.api.get(&format!("/v1/jobs?prefix={parent}/")))
        .iter()
        .map(|job| text(&job["ID"]).to_owned())
        .collect()
}

#[test]
fn a_system_job_reaches_a_node_that_joins_and_restarts_only_what_changed() {
    let job = |mode: &str| {
        let tasks = task("app", IDLE, &format!("env {{\nMODE = \"{mode}\"\n}}")) + &task("side", IDLE, "");
        with(&service("sys", &tasks), "type = \"system\"")
    };
    let first = agent().start();
    first.wait_for_node();
    first.deploy(&job("a"));
    let _second = agent().node_of(&first).start();
    let allocs = first.wait_allocs("sys", "running", 2);
    let (app, side) = (first.pid(&allocs[0], "app"), first.pid(&allocs[0], "side"));
    let plan = first.cli_with(&["job", "plan", "-"], &job("b")).exits(1);
    assert!(plan.contains("2 allocations, 1 at a time"), "{plan}");
    first.deploy(&job("b"));
    assert!(!alive(app) && alive(side));
    first.cli(&["job", "scale", "sys", "0"]).exits(0);
    first.wait_allocs("sys", "complete", 2);
}

#[test]
fn a_periodic_job_launches_on_time_and_when_forced() {
    let agent = agent().start();
    let job = |cron| {
        with(&batch("tick", &task("t", "true", "")), &format!("periodic {{\ncrons = [\"{cron}\"]\n}}"))
    };
    let said = agent.cli_with(&["job", "run", "-"], &job("0 0 1 1 * 2099")).exits(0);
    assert!(said.contains("next launch time: 2099-01-01T00:00:00"), "{said}");
    agent.cli(&["job", "periodic", "force", "-detach", "ti"]).exits(0);
    assert_eq!(children(&agent, "tick").len(), 1);
    agent.submit(&job("* * * * * * *"));
    wait_until("three children to end", || {
        agent.api.get("/v1/job/tick/summary")["Children"]["Dead"].as_u64() >= Some(3)
    });
    agent.cli(&["job", "stop", "-detach", "-yes", "tick"]).exits(0);
    assert!(agent.cli(&["job", "status", "tick"]).exits(0).contains(&children(&agent, "tick")[0]));
}

#[test]
fn a_dispatch_reaches_the_task_and_cannot_be_imitated() {
    let agent = agent().start();
    let script = "echo $NOMAD_META_who $(cat local/in/data) > local/out";
    let job = batch("mail", &task("t", script, "dispatch_payload {\nfile = \"in/data\"\n}"));
    agent.submit(&with(&job, "parameterized {\nmeta_required = [\"who\"]\n}"));
    let dispatch = [
        "job",
        "dispatch",
        "-detach",
        "-meta=who=ann",
        "-idempotency-token=1",
        "-id-prefix-template=eu",
        "mail",
        "-",
    ];
    agent.cli_with(&dispatch, &"x".repeat(20_000)).exits(1);
    for _ in 0..2 {
        agent.cli_with(&dispatch, "cargo").exits(0);
    }
    let [child] = &children(&agent, "mail")[..] else { panic!("expected one child") };
    assert!(child.starts_with("mail/dispatch-eu-"), "{child}");
    agent.wait_file(&agent.wait_alloc(child, "complete"), "t/local/out", "ann cargo\n");
    let (status, reason) = agent.api.request(
        "PUT",
        "/v1/jobs",
        &json!({"Job": agent.api.get(&format!("/v1/job/{child}"))}).to_string(),
    );
    assert!(status == 400 && reason.contains("'Dispatched'") && reason.contains("payload"), "{reason}");
}

#[test]
fn a_newcomer_starts_only_when_its_victim_has_ended() {
    let agent = agent().config("client {\nmemory_total_mb = 100\n}").start();
    let stubborn = "trap '' INT; echo $$ > local/pid; exec sleep 600";
    agent.deploy(&with(&service("low", &task("t", stubborn, "kill_timeout = \"1s\"")), "priority = 20"));
    let victim = agent.wait_alloc("low", "running");
    let pid = agent.pid(&victim, "t");
    agent
        .cli(&["operator", "scheduler", "set-config", "-check-index=99", "-preempt-service-scheduler"])
        .exits(1);
    agent.cli(&["operator", "scheduler", "set-config", "-preempt-service-scheduler=true"]).exits(0);
    let high = service("high", &task("t", IDLE, ""));
    assert!(agent.cli_with(&["job", "plan", "-"], &high).exits(1).contains(&victim));
    agent.submit(&high);
    let newcomer = agent.wait_alloc("high", "running");
    assert!(!alive(pid));
    assert_eq!(agent.api.get(&format!("/v1/allocation/{victim}"))["PreemptedByAllocation"], newcomer);
    agent.cli(&["job", "stop", "-detach", "high"]).exits(0);
    agent.wait_alloc("low", "running");
}

#[test]
fn a_task_runs_on_the_core_that_it_reserved() {
    let agent = agent().start();
    let script = "echo $NOMAD_CPU_CORES $(grep Cpus_allowed_list /proc/self/status | cut -f2) > local/out";
    agent.submit(&batch("pinned", &task("t", script, "").replace("cpu    = 20", "cores = 1")));
    let alloc = agent.wait_alloc("pinned", "complete");
    let given = &agent.api.get(&format!("/v1/allocation/{alloc}"))["AllocatedResources"]["Tasks"]["t"]["Cpu"];
    agent.wait_file(&alloc, "t/local/out", &format!("{0} {0}\n", given["ReservedCores"][0]));
}

#[test]
fn a_scaling_block_shows_as_a_policy() {
    let agent = agent().start();
    agent.submit(&service("web", &format!("scaling {{\nmin = 0\nmax = 7\n}}\n{}", task("t", IDLE, ""))));
    let list = agent.cli(&["scaling", "policy", "list", "-job=web"]).exits(0);
    let id = &list.lines().nth(1).unwrap()[..8];
    assert!(agent.cli(&["scaling", "policy", "info", id]).exits(0).contains("Max     = 7"));
}
