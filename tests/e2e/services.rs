//! Native services and their checks. The test is the web server on the allocation's port.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use yurta_testkit::{Agent, IDLE, Signal, alive, items, service, signal, task, wait_for, wait_until};

use crate::agent;
use crate::support::{rollout, wait_check};

/// Answers every request with `status`, and keeps the latest.
struct Web {
    port: u16,
    status: AtomicU16,
    request: Mutex<String>,
}

impl Web {
    fn start(status: u16) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
        let port = listener.local_addr().expect("its address").port();
        let web = Arc::new(Self { port, status: status.into(), request: Mutex::default() });
        let served = web.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| drop(served.answer(&stream)))
        });
        web
    }

    fn answer(&self, mut stream: &TcpStream) -> std::io::Result<()> {
        let (mut reader, mut request) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut request)? > 2 {}
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
        *self.request.lock().expect("no panic") = request;
        write!(stream, "HTTP/1.1 {} X\r\ncontent-length: 4\r\n\r\nbody", self.status.load(Ordering::SeqCst))
    }

    /// The job `web`, whose group has this server's port as `http`.
    fn job(&self, in_group: &str, in_task: &str) -> String {
        let network = format!("network {{\nport \"http\" {{\nstatic = {}\n}}\n}}", self.port);
        service("web", &format!("{network}\n{in_group}\n{}", task("main", IDLE, in_task)))
    }
}

fn native(name: &str, more: &str) -> String {
    format!("service {{\nname = \"{name}\"\nprovider = \"nomad\"\nport = \"http\"\n{more}\n}}\n")
}

fn check(interval: &str, more: &str) -> String {
    let timing = format!("interval = \"{interval}\"\ntimeout = \"30s\"");
    format!("check {{\nname = \"up\"\ntype = \"http\"\npath = \"/up\"\n{timing}\n{more}\n}}")
}

fn instances(agent: &Agent, name: &str) -> Vec<Value> {
    items(&agent.api.get(&format!("/v1/service/{name}")))
}

fn wait_tags(agent: &Agent, name: &str, tags: &[&str]) -> Value {
    wait_for("the tags", || instances(agent, name).into_iter().find(|it| it["Tags"] == json!(tags)))
}

#[test]
fn services_are_registered_and_leave_before_the_shutdown_delay() {
    let (agent, web) = (agent().start(), Web::start(200));
    let of_task = native("${NOMAD_TASK_NAME}-api", "address = \"api.example\"") + "shutdown_delay = \"1h\"";
    agent.deploy(&web.job(&native("front", r#"tags = ["in-${NOMAD_GROUP_NAME}"]"#), &of_task));
    let alloc = agent.wait_alloc("web", "running");
    let pid = agent.pid(&alloc, "main");

    let place = |it: Value| json!([it["ID"], it["Address"], it["Port"]]);
    let (front, api) = (wait_tags(&agent, "front", &["in-app"]), wait_tags(&agent, "main-api", &[]));
    assert_eq!(
        place(front),
        json!([format!("_nomad-task-{alloc}-group-app-front-http"), "127.0.0.1", web.port])
    );
    assert_eq!(
        place(api),
        json!([format!("_nomad-task-{alloc}-main-main-api-http"), "api.example", web.port])
    );

    agent.cli(&["job", "stop", "-detach", "web"]).exits(0);
    wait_until("both to leave", || {
        instances(&agent, "front").len() + instances(&agent, "main-api").len() == 0
    });
    agent.wait_event(&alloc, "main", "shutdown_delay");
    assert!(alive(pid));
    signal(pid, Signal::KILL);
}

#[test]
fn a_rollout_waits_for_its_check() {
    let (agent, web) = (agent().start(), Web::start(503));
    let request = "method = \"POST\"\nbody = \"of ${NOMAD_TASK_NAME}\"\nheader {\nHost = [\"shop\"]\n}";
    agent.submit(&web.job("", &native("api", &check("1h", request))));
    let alloc = agent.wait_alloc("web", "running");

    let first = wait_check(&agent, &alloc, "failure");
    assert_eq!(json!([first["StatusCode"], first["Output"], first["Task"]]), json!([503, "body", "main"]));
    let later = || {
        wait_check(&agent, &alloc, "failure")["Timestamp"].as_i64()
            > first["Timestamp"].as_i64().map(|it| it + 1)
    };
    wait_until("min_healthy_time to be long over", later);
    assert_eq!(rollout(&agent)["Status"], "running");

    web.status.store(200, Ordering::SeqCst);
    wait_until("the rollout to end", || rollout(&agent)["Status"] == "successful");
    let seen = web.request.lock().unwrap().clone();
    assert!(
        seen.starts_with("POST /up ") && seen.contains("host: shop\r") && seen.ends_with("of main"),
        "{seen}"
    );
}

#[test]
fn a_rollout_does_not_wait_for_a_readiness_check() {
    let (agent, web) = (agent().start(), Web::start(503));
    agent.deploy(&web.job(&native("api", &check("1s", "on_update = \"ignore\"")), ""));
    assert_eq!(wait_check(&agent, &agent.wait_alloc("web", "running"), "failure")["Mode"], "readiness");
}

#[test]
fn a_failing_group_check_restarts_every_task() {
    let (agent, web) = (agent().start(), Web::start(200));
    let api = native("api", &check("1s", "check_restart {\nlimit = 2\ngrace = \"0s\"\n}"));
    let policy = "restart {\nattempts = 100\ndelay = \"100ms\"\n}\n";
    agent.deploy(&web.job(&(api + policy + &task("side", IDLE, "")), ""));
    let alloc = agent.wait_alloc("web", "running");
    let pids = ["main", "side"].map(|name| (name, agent.pid(&alloc, name)));

    web.status.store(500, Ordering::SeqCst);
    agent.wait_event(&alloc, "main", "healthcheck: check \"up\" unhealthy");
    web.status.store(200, Ordering::SeqCst);
    for (name, pid) in pids {
        wait_until("a new process", || !alive(pid) && agent.pid(&alloc, name) != pid);
    }
    wait_check(&agent, &alloc, "success");
}

#[test]
fn an_edit_takes_effect_in_the_same_process_and_keeps_the_checks_result() {
    let (agent, web) = (agent().start(), Web::start(200));
    let job = |tag: &str, more: &str| {
        web.job("", &(native("api", &format!("tags = [\"{tag}\"]\n{}", check("1h", ""))) + more))
    };
    agent.deploy(&job("old", &native("gone", "")));
    let alloc = agent.wait_alloc("web", "running");
    let (pid, result) = (agent.pid(&alloc, "main"), wait_check(&agent, &alloc, "success"));
    wait_tags(&agent, "gone", &[]);

    // A check that began anew would fail now, and hold up the rollout.
    web.status.store(500, Ordering::SeqCst);
    agent.deploy(&job("new", ""));
    assert_eq!(wait_tags(&agent, "api", &["new"])["AllocID"], alloc);
    assert!(instances(&agent, "gone").is_empty());
    assert_eq!((agent.pid(&alloc, "main"), wait_check(&agent, &alloc, "success")), (pid, result));
}

#[test]
fn a_canary_has_its_own_tags_until_it_is_promoted() {
    let agent = agent().start();
    let api = native("api", "tags = [\"live\"]\ncanary_tags = [\"canary\"]");
    let group = format!("update {{\ncanary = 1\n}}\nnetwork {{\nport \"http\" {{}}\n}}\n{api}");
    let job = |script: &str| service("web", &(group.clone() + &task("main", script, "")));
    agent.deploy(&job(IDLE));
    agent.submit(&job("exec sleep 601"));

    let canary = wait_tags(&agent, "api", &["canary"]);
    wait_until("a healthy canary", || rollout(&agent)["TaskGroups"]["app"]["HealthyAllocs"] == 1);
    agent.cli(&["job", "promote", "-detach", "web"]).exits(0);
    wait_until("the canary to be live", || {
        instances(&agent, "api").iter().any(|it| it["ID"] == canary["ID"] && it["Tags"] == json!(["live"]))
    });
}

#[test]
fn a_restarted_node_leaves_the_catalog_untouched() {
    let (server, web) = (agent().server_only().start(), Web::start(200));
    let mut node = agent().node_of(&server).start();
    server.deploy(&web.job(&native("front", ""), &native("api", &check("1s", ""))));
    let alloc = server.wait_alloc("web", "running");
    let catalog = || ["front", "api"].map(|name| wait_tags(&server, name, &[]));
    let before = catalog();

    node.end(Signal::KILL);
    node.start_again();
    wait_check(&server, &alloc, "success");
    // Reports arrive in order, so once this event is in, so is any that would have withdrawn a service.
    server.cli(&["alloc", "signal", "-s", "SIGCONT", &alloc]).exits(0);
    server.wait_event(&alloc, "main", "signal");
    assert_eq!(catalog(), before);
}

#[test]
fn an_unknown_port_fails_a_new_allocation_but_only_holds_up_an_edit() {
    let (agent, web) = (agent().start(), Web::start(200));
    let (good, words) = (native("api", ""), "service \"api\" cannot be registered: port \"htp\"");
    let bad = good.replace("http", "htp");
    agent.submit(&service("other", &(bad.clone() + &task("main", IDLE, ""))));
    agent.wait_event(&agent.wait_alloc("other", "failed"), "main", words);

    agent.deploy(&web.job(&good, ""));
    let alloc = agent.wait_alloc("web", "running");
    let pid = agent.pid(&alloc, "main");
    agent.submit(&web.job(&(bad + "update {\nhealthy_deadline = \"1s\"\n}"), ""));
    agent.wait_event(&alloc, "main", words);
    agent.wait_event(&alloc, "main", "healthy_deadline");
    assert!(alive(pid));
}
