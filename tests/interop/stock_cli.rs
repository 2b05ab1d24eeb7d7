//! Nomad's own CLI against a Yurta agent.

use std::path::Path;

use yurta_testkit::{Agent, IDLE, Output, run, service, task};

pub(crate) fn nomad(agent: &Agent, args: &[&str], stdin: &str) -> Output {
    let mut command = agent.command(Path::new("nomad"), args);
    run(command.env("PATH", std::env::var_os("PATH").unwrap_or_default()), stdin)
}

#[test]
fn the_stock_cli_runs_describes_and_stops_a_job() {
    let agent = crate::agent().start();
    agent.wait_for_node();
    let job = service("web", &task("main", &format!("echo hello; {IDLE}"), ""));
    nomad(&agent, &["job", "plan", "-"], &job).exits(1);
    nomad(&agent, &["job", "run", "-"], &job).exits(0);
    let alloc = agent.wait_alloc("web", "running");
    agent.wait_file(&alloc, "alloc/logs/main.stdout.0", "hello\n");
    for (command, fact) in [
        (&["job", "status", "web"][..], &alloc[..8]),
        (&["alloc", "status", "-verbose", &alloc], "Started"),
        (&["alloc", "logs", &alloc], "hello"),
        (&["alloc", "exec", "-i=false", "-t=false", &alloc, "/bin/echo", "inside"], "inside"),
        (&["node", "status", "-self"], &alloc[..8]),
        (&["deployment", "list"], "successful"),
    ] {
        let printed = nomad(&agent, command, "").exits(0);
        assert!(printed.contains(fact), "{command:?} printed:\n{printed}");
    }
    nomad(&agent, &["job", "stop", "web"], "").exits(0);
    agent.wait_alloc("web", "complete");
}

#[test]
fn a_file_is_the_same_job_whichever_cli_reads_it() {
    let agent = crate::agent().server_only().start();
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hello.nomad.hcl");
    nomad(&agent, &["job", "run", "-detach", file], "").exits(0);
    agent.cli(&["job", "run", "-detach", file]).exits(0);
    assert_eq!(agent.api.get("/v1/job/hello")["Version"], 0);
}
