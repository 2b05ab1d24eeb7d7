//! The commands and routes that operators use on running jobs.

use serde_json::Value;
use yurta_testkit::{Agent, IDLE, Running, Signal, alive, items, service, task, text, wait_for, wait_until};

use crate::{YURTA, agent};

fn background(agent: &Agent, name: &str, args: &[&str]) -> Running {
    Running::start(&mut agent.command(YURTA.as_ref(), args), &agent.dir().join(name))
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn a_service_and_its_check_are_shown_until_it_is_deleted() {
    let agent = agent().start();
    let check = "check {\nname = \"open\"\ntype = \"tcp\"\ninterval = \"1s\"\ntimeout = \"1s\"\n}";
    let registered = format!(
        "service {{\nname = \"shop\"\nprovider = \"nomad\"\nport = \"http\"\ntags = [\"a\"]\n{check}\n}}"
    );
    let group = format!("network {{\nport \"http\" {{}}\n}}\n{registered}\n{}", task("main", IDLE, ""));
    agent.submit(&service("web", &group));
    let alloc = agent.wait_alloc("web", "running");
    let cli = |line: &str| agent.cli(&words(line)).exits(0);
    wait_until("the service", || cli("service list").contains("shop          [a]"));
    wait_until("the check to fail", || cli(&format!("alloc checks {alloc}")).contains("= failure"));
    let status = cli(&format!("alloc status {alloc}"));
    assert!(status.contains("Services:") && status.contains("open  healthiness  failure"), "{status}");
    let id = agent.cli(&["service", "info", "-t", "{{ (first .).ID }}", "sh"]).exits(0);
    cli(&format!("service delete shop {}", id.trim()));
    agent.cli(&words("service delete shop none")).exits(1);
}

#[test]
fn an_action_runs_in_its_task() {
    let agent = agent().start();
    let action =
        "action \"greet\" {\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"echo $NOMAD_TASK_NAME; exit 3\"]\n}";
    agent.deploy(&service("web", &(task("main", IDLE, action) + &task("other", IDLE, ""))));
    assert_eq!(agent.cli(&words("action -job web greet")).exits(3), "main\n");
    agent.cli(&words("job action -job web -task other greet")).exits(1);
}

#[test]
fn a_job_is_restarted_in_place_or_replaced() {
    let agent = agent().start();
    agent.deploy(&service(
        "web",
        &format!("count = 2\n{}{}", task("main", IDLE, ""), task("other", IDLE, "")),
    ));
    let allocs = agent.wait_allocs("web", "running", 2);
    let pids = |task| allocs.iter().map(|alloc| agent.pid(alloc, task)).collect::<Vec<_>>();
    let (main, other) = (pids("main"), pids("other"));
    agent.cli(&words("job restart -task absent web")).exits(1);
    agent.cli_with(&words("job restart -task main -batch-wait ask web"), "n\n").exits(1);
    assert_eq!(main.iter().filter(|pid| alive(**pid)).count(), 1);
    agent.cli(&words("job restart -task main -on-error fail web")).exits(0);
    assert!(!main.into_iter().any(alive) && other.into_iter().all(alive));

    agent.cli(&words("job restart -reschedule -batch-size 100% -yes web")).exits(0);
    wait_until("only new allocations", || {
        agent.wait_allocs("web", "running", 2).iter().all(|id| !allocs.contains(id))
    });
}

#[test]
fn a_lock_admits_one_command_at_a_time_and_keeps_the_items() {
    let agent = agent().start();
    agent.cli(&words("var init -quiet")).exits(0);
    agent.cli(&words("var put leader @spec.nv.hcl")).exits(0);
    let mut first = background(&agent, "first", &["var", "lock", "leader", "echo leading; sleep 600"]);
    first.wait_line("leading");
    assert_eq!(agent.cli(&words("var lock -early-return leader echo ran")).exits(0), "");
    agent.cli(&words("var put -force leader a=b")).exits(1);
    let mut second = background(&agent, "second", &words("var lock -verbose -backoff 50ms leader exit 4"));
    second.wait_line("Waiting");
    first.end(Signal::TERM);
    assert_eq!(second.wait().code(), Some(1));
    assert!(second.output().contains("exit status: 4"));
    let variable = agent.api.get("/v1/var/leader");
    assert_eq!((&variable["Lock"], text(&variable["Items"]["key1"])), (&Value::Null, "value 1"));
}

#[test]
fn a_command_is_ended_when_its_lock_is_lost() {
    let agent = agent().start();
    let mut holder =
        background(&agent, "holder", &["var", "lock", "-ttl=10s", "leader", "echo pid $$; exec sleep 600"]);
    let pid = holder.wait_line("pid ").rsplit(' ').next().unwrap().trim().parse().unwrap();
    agent.api.put("/v1/var/leader?lock-release", &agent.api.get("/v1/var/leader"));
    assert_eq!(holder.wait().code(), Some(1));
    wait_until("the command to end", || !alive(pid));
}

#[test]
fn a_key_is_removed_once_a_full_rotation_has_freed_it() {
    let agent = agent().start();
    let keyring = |line: &str| agent.cli(&words(&format!("operator root keyring {line}")));
    agent.cli(&words("var put app a=b")).exits(0);
    let old = text(&agent.api.get("/v1/operator/keyring/keys")[0]["KeyID"])[..8].to_owned();
    keyring("rotate").exits(1);
    keyring(&format!("remove {old}")).exits(1);
    keyring("rotate -now -full").exits(0);
    wait_until("the variables to move", || keyring("list").exits(0).contains(&format!("{old}  inactive")));
    keyring(&format!("remove {old}")).exits(0);
    assert_eq!(agent.cli(&words("var get -item a app")).exits(0), "b");
}

#[test]
fn a_monitor_sees_lines_that_the_agent_does_not_write() {
    let agent = agent().config("log_level = \"INFO\"").start();
    let monitor = background(&agent, "monitor", &words("monitor -log-level debug -json"));
    let line = wait_for("a request in the log", || {
        agent.api.get("/v1/regions");
        monitor
            .output()
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find(|line| line["path"] == "/v1/regions")
    });
    assert_eq!(line["level"], "DEBUG");
    assert!(!agent.log().contains("/v1/regions"));
}

#[test]
fn a_monitor_follows_another_node_from_any_agent() {
    let server = agent().server_only().start();
    let [watched, other] = [(); 2].map(|()| agent().node_of(&server).start());
    let id = watched.api.get("/v1/agent/self")["stats"]["client"]["node_id"].take();
    let id = id.as_str().unwrap();
    wait_for("the node", || server.api.try_get(&format!("/v1/client/stats?node_id={id}")));
    for asked in [&server, &other] {
        let monitor = background(asked, "monitor", &["monitor", "-log-level", "debug", "-node-id", id]);
        wait_for("a request in the log", || {
            watched.api.get("/v1/agent/servers");
            monitor.output().contains("/v1/agent/servers").then_some(())
        });
    }
}

#[test]
fn a_node_serves_its_metrics_without_its_server() {
    let mut server = agent().server_only().start();
    let telemetry = "telemetry {\npublish_allocation_metrics = true\npublish_node_metrics = true\n}";
    let node = agent().node_of(&server).config(telemetry).start();
    node.deploy(&service("web", &task("main", IDLE, "")));
    server.end(Signal::TERM);
    let metrics: Value = serde_json::from_str(&node.cli(&words("operator metrics")).exits(0)).unwrap();
    node.cli(&words("operator metrics -format prometheus")).exits(1);
    let gauge = |name: &str| {
        items(&metrics["Gauges"]).into_iter().find(|gauge| gauge["Name"] == name)?["Value"].as_f64()
    };
    assert_eq!(gauge("nomad.client.allocated.memory"), Some(64.0));
    assert!(gauge("nomad.client.host.memory.total") > Some(0.0));
    assert!(gauge("nomad.client.allocs.memory.rss") > Some(0.0));
    assert_eq!(gauge("nomad.nomad.job_status.running"), None);
}
