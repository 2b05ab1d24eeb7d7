//! `yurta simulate nodes` and `yurta bench`.

use std::process::Command;

use yurta_testkit::{Agent, IDLE, Running, batch, items, run, service, task};

use crate::{YURTA, agent};

fn simulate(server: &Agent, flags: &[&str]) -> Command {
    let mut command = Command::new(YURTA);
    command.args(["simulate", "nodes", &format!("-servers={}", server.rpc)]).args(flags);
    command
}

fn join(server: &Agent, flags: &[&str]) -> Running {
    let mut nodes = Running::start(&mut simulate(server, flags), &server.dir().join("nodes.log"));
    nodes.wait_line("are ready");
    nodes
}

#[test]
fn simulated_nodes_roll_out_stop_and_complete_their_allocations() {
    let server = agent().server_only().start();
    let _nodes = join(&server, &["-count=3", "-cpu=1234", "-batch-time=10ms"]);
    let listed = items(&server.api.get("/v1/nodes?resources=true"));
    let shares: Vec<_> = listed.iter().map(|node| &node["NodeResources"]["Cpu"]["CpuShares"]).collect();
    assert_eq!(shares, [1234; 3]);

    server.deploy(&service("web", &format!("count = 4\n{}", task("main", IDLE, ""))));
    let running = server.wait_allocs("web", "running", 4);
    assert_eq!(server.task_state(&running[0], "main")["State"], "running");
    let (status, reason) = server.api.request("GET", &format!("/v1/client/fs/ls/{}", running[0]), "");
    assert!(status == 404 && reason.contains("simulated"), "{status} {reason}");
    server.cli(&["job", "stop", "-detach", "web"]).exits(0);
    server.wait_allocs("web", "complete", 4);
    server.submit(&batch("once", &task("main", IDLE, "")));
    server.wait_alloc("once", "complete");
}

#[test]
fn passive_nodes_leave_their_allocations_pending() {
    let server = agent().server_only().start();
    let _nodes = join(&server, &["-passive"]);
    for name in ["first", "second"] {
        server.submit(&service(name, &task("main", IDLE, "")));
        server.wait_alloc(name, "pending");
    }
    server.wait_alloc("first", "pending");
}

#[test]
fn too_many_nodes_for_the_server_s_limit_are_an_error_that_names_it() {
    let server = agent().server_only().start();
    let output = run(&mut simulate(&server, &["-count=101"]), "");
    assert!(output.stderr.contains("limits.rpc_max_conns_per_client"), "{}", output.stderr);
    output.exits(1);
}

#[test]
fn the_benchmark_runs_and_checks_its_workloads() {
    let small = "bench -jobs=5 -nodes=4 -allocations=60 -watchers=3 -running jobs place spread watch";
    let figures = run(Command::new(YURTA).args(small.split(' ')), "").exits(0);
    for figure in [
        "list 5 jobs",
        "placements, 60 on 4 nodes",
        "restart after a crash",
        "2 spread on 4",
        "3 stream readers",
    ] {
        assert!(figures.contains(figure), "{figures}");
    }
}
