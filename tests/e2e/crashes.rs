//! What survives `kill -9` of an agent.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use yurta_testkit::{IDLE, Signal, alive, batch, items, service, task, text, wait_until};

use crate::agent;

#[test]
fn no_acknowledged_job_is_lost_however_often_the_server_is_killed() {
    let mut server = agent().server_only().start();
    let template =
        server.api.put("/v1/jobs/parse", &json!({"JobHCL": batch("x", &task("main", "true", ""))}));
    let (next, acknowledged) = (AtomicUsize::new(0), Mutex::new(BTreeSet::new()));
    let count = || acknowledged.lock().unwrap().len();
    for round in 0..20 {
        let api = server.api.clone();
        let write_until_it_dies = || {
            loop {
                let id = format!("job-{}", next.fetch_add(1, Ordering::Relaxed));
                let mut job = template.clone();
                job["ID"] = json!(id);
                match api.try_request("PUT", "/v1/jobs", &json!({"Job": job}).to_string()) {
                    Some((200, _)) => acknowledged.lock().unwrap().insert(id),
                    _ => break,
                };
            }
        };
        std::thread::scope(|scope| {
            let enough = count() + 1 + round * 7 % 40;
            for _ in 0..6 {
                scope.spawn(write_until_it_dies);
            }
            wait_until("some writes", || count() >= enough);
            // Now and then a clean stop, so that later rounds recover from a snapshot and a log.
            server.end(if round % 7 == 6 { Signal::TERM } else { Signal::KILL });
        });
        server.start_again();
        let stored: BTreeSet<_> =
            items(&server.api.get("/v1/jobs")).iter().map(|job| text(&job["ID"]).to_owned()).collect();
        let lost: Vec<_> = acknowledged.lock().unwrap().difference(&stored).cloned().collect();
        assert_eq!(lost, [""; 0], "lost in round {round}");
    }
}

#[test]
fn a_task_outlives_its_agent_and_is_taken_back() {
    let mut agent = agent().start();
    let gate = agent.dir().join("gate");
    let script = format!(
        "echo $$ > local/pid; echo before; until [ -e {0} ]; do sleep 0.05; done; echo during; rm {0}; exec sleep 600",
        gate.display()
    );
    agent.deploy(&service("web", &task("main", &script, "")));
    let alloc = agent.wait_alloc("web", "running");
    let pid = agent.pid(&alloc, "main");

    agent.end(Signal::KILL);
    std::fs::write(&gate, "").unwrap();
    wait_until("the task to carry on", || !gate.exists());
    agent.start_again();

    agent.wait_file(&alloc, "alloc/logs/main.stdout.0", "before\nduring\n");
    assert_eq!((agent.pid(&alloc, "main"), &agent.task_state(&alloc, "main")["Restarts"]), (pid, &json!(0)));
    agent.cli(&["job", "stop", "web"]).exits(0);
    assert_eq!(agent.wait_alloc("web", "complete"), alloc);
    assert!(!alive(pid));
}

#[test]
fn the_exit_code_of_a_task_that_ended_meanwhile_is_learned() {
    let mut agent = agent().start();
    let (gate, runs) = (agent.dir().join("gate"), agent.dir().join("runs"));
    let script = format!(
        "echo run >> {}; echo $$ > local/pid; until [ -e {} ]; do sleep 0.05; done; exit 42",
        runs.display(),
        gate.display()
    );
    agent.submit(&batch("once", &task("main", &script, "")));
    let alloc = agent.wait_alloc("once", "running");
    let pid = agent.pid(&alloc, "main");

    agent.end(Signal::KILL);
    std::fs::write(&gate, "").unwrap();
    wait_until("the task to end", || !alive(pid));
    agent.start_again();

    assert_eq!(agent.wait_alloc("once", "failed"), alloc);
    let ends = agent.events(&alloc, "main", "Terminated");
    let codes: Vec<_> = ends.iter().map(|event| &event["ExitCode"]).collect();
    assert_eq!(codes, [&json!(42)]);
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "run\n");
}

#[test]
fn an_agent_killed_while_it_starts_tasks_starts_each_exactly_once() {
    let mut agent = agent().start();
    let starts = agent.dir().join("starts");
    let script = format!("echo $NOMAD_ALLOC_INDEX >> {}; {IDLE}", starts.display());
    let started = || std::fs::read_to_string(&starts).unwrap_or_default();
    agent.submit(&service("many", &format!("count = 20\n{}", task("main", &script, ""))));
    wait_until("the first start", || !started().is_empty());
    agent.end(Signal::KILL);
    agent.start_again();

    for alloc in agent.wait_allocs("many", "running", 20) {
        agent.pid(&alloc, "main");
    }
    let mut indexes: Vec<u32> = started().lines().map(|line| line.parse().unwrap()).collect();
    indexes.sort_unstable();
    assert_eq!(indexes, Vec::from_iter(0..20));
}
