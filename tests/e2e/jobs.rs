//! The life of a job, through the CLI.

use serde_json::json;
use yurta_testkit::{IDLE, Signal, alive, batch, items, service, task, wait_until};

use crate::agent;

fn web(count: u32, release: &str) -> String {
    let script = format!("echo {release} $NOMAD_PORT_http > local/release; {IDLE}");
    service(
        "web",
        &format!("count = {count}\nnetwork {{\nport \"http\" {{}}\n}}\n{}", task("main", &script, "")),
    )
}

#[test]
fn a_job_is_planned_run_changed_reverted_scaled_stopped_and_purged() {
    let agent = agent().start();
    let plan = |job: &str| agent.cli_with(&["job", "plan", "-"], job).code;
    let running = |count, release: &str| {
        let allocs = agent.wait_allocs("web", "running", count);
        for alloc in &allocs {
            let port = &agent.api.get(&format!("/v1/allocation/{alloc}"))["AllocatedResources"]["Shared"]["Ports"]
                [0];
            agent.wait_file(alloc, "main/local/release", &format!("{release} {}\n", port["Value"]));
        }
        allocs.iter().map(|alloc| agent.pid(alloc, "main")).collect::<Vec<_>>()
    };
    agent.wait_for_node();
    assert_eq!(plan(&web(2, "one")), Some(1));
    agent.deploy(&web(2, "one"));
    let first = running(2, "one");

    assert_eq!(plan(&web(2, "one")), Some(0));
    agent.deploy(&format!("\u{feff}# Saved on Windows\n{}", web(2, "one")).replace('\n', "\r\n"));
    assert_eq!(
        (agent.api.get("/v1/job/web")["Version"].clone(), running(2, "one")),
        (json!(0), first.clone())
    );

    agent.deploy(&web(2, "two"));
    running(2, "two");
    assert!(!first.into_iter().any(alive));

    agent.cli(&["job", "revert", "web", "0"]).exits(0);
    let reverted = running(2, "one");
    agent.cli(&["job", "scale", "web", "1"]).exits(0);
    assert_eq!(running(1, "one"), reverted[..1]);

    agent.cli(&["job", "stop", "web"]).exits(0);
    running(0, "");
    agent.cli(&["job", "start", "web"]).exits(0);
    running(1, "one");

    agent.cli(&["job", "stop", "-purge", "web"]).exits(0);
    running(0, "");
    agent.cli(&["system", "gc"]).exits(0);
    for list in ["jobs", "allocations", "evaluations", "deployments"] {
        assert_eq!(agent.api.get(&format!("/v1/{list}")), json!([]), "{list}");
    }
    wait_until("the folders to go", || agent.dir().join("data/alloc").read_dir().unwrap().next().is_none());
}

#[test]
fn a_bad_version_fails_its_rollout_and_spares_the_other_allocations() {
    let agent = agent().start();
    let job = |script| {
        let once =
            "restart {\nattempts = 0\nmode = \"fail\"\n}\nreschedule {\nattempts = 0\nunlimited = false\n}";
        let update = "update {\nmin_healthy_time = \"2s\"\nmax_parallel = 2\n}";
        service("web", &format!("count = 3\n{once}\n{update}\n{}", task("main", script, "")))
    };
    agent.deploy(&job(IDLE));
    agent.cli_with(&["job", "run", "-"], &job("exit 1")).exits(1);
    assert_eq!(agent.api.get("/v1/job/web/deployment")["Status"], "failed");
    let spared = agent.wait_alloc("web", "running");
    assert_eq!(agent.api.get(&format!("/v1/allocation/{spared}"))["Job"]["Version"], 0);
}

#[test]
fn a_job_that_does_not_fit_says_why_and_runs_once_there_is_room() {
    let agent = agent().start();
    let big = |script| task("main", script, "").replace("memory = 64", "memory = 5000");
    agent.deploy(&service("hog", &big(IDLE)));
    let refused = agent.cli_with(&["job", "run", "-"], &batch("waiter", &big("echo at last")));
    assert!(refused.exits(2).contains("memory"));
    agent.cli(&["job", "stop", "-detach", "hog"]).exits(0);
    let alloc = agent.wait_alloc("waiter", "complete");
    assert_eq!(agent.cli(&["alloc", "logs", &alloc[..8]]).exits(0), "at last\n");
}

#[test]
fn every_mistake_in_a_file_is_shown_with_its_line() {
    let agent = agent().server_only().start();
    let job = service("web", &task("main", IDLE, "kill_timout = \"5s\"\nleader = \"perhaps\""));
    std::fs::write(agent.dir().join("web.hcl"), job).unwrap();
    let refused = agent.cli(&["job", "run", "web.hcl"]);
    for expected in ["web.hcl:16", "kill_timeout", "web.hcl:17"] {
        assert!(refused.stderr.contains(expected), "{}", refused.stderr);
    }
    refused.exits(1);
    assert_eq!(agent.api.get("/v1/jobs"), json!([]));
}

#[test]
fn the_file_that_init_writes_is_valid() {
    let agent = agent().server_only().start();
    agent.cli(&["job", "init"]).exits(0);
    agent.cli(&["job", "validate", "example.nomad.hcl"]).exits(0);
}

#[test]
fn a_node_in_another_process_runs_work_and_answers_for_the_cluster() {
    let server = agent().server_only().start();
    let node = agent().node_of(&server).start();
    server.deploy(&service("web", &task("main", &format!("echo hello; {IDLE}"), "")));
    let alloc = server.wait_alloc("web", "running");
    for agent in [&server, &node] {
        agent.wait_file(&alloc, "alloc/logs/main.stdout.0", "hello\n");
        let exec = ["alloc", "exec", "-t=false", &alloc, "/bin/sh", "-c", "tr a-z A-Z; exit 7"];
        assert_eq!(agent.cli_with(&exec, "quiet").exits(7), "QUIET");
    }
}

#[test]
fn the_work_of_a_node_that_stops_answering_moves_and_ends_when_it_returns() {
    let server = agent()
        .server_only()
        .config("server {\nmin_heartbeat_ttl = \"2s\"\nheartbeat_grace = \"2s\"\n}")
        .start();
    let mut first = agent().node_of(&server).start();
    server.deploy(&service("web", &task("main", IDLE, "")));
    let old = server.wait_alloc("web", "running");
    let pid = server.pid(&old, "main");
    let _second = agent().node_of(&server).start();

    first.end(Signal::KILL);
    assert_eq!(server.wait_alloc("web", "lost"), old);
    let new = server.wait_alloc("web", "running");
    assert_eq!(server.api.get(&format!("/v1/allocation/{new}"))["PreviousAllocation"], json!(old));

    first.start_again();
    wait_until("the lost task to be stopped", || !alive(pid));
    wait_until("both nodes", || {
        items(&server.api.get("/v1/nodes")).iter().all(|node| node["Status"] == "ready")
    });
}
