//! Access control, across a server and a node.

use serde_json::{Value, json};
use yurta_testkit::{IDLE, Signal, service, task, text, wait_for};

const CONFIG: &str = "log_level = \"trace\"\nacl { enabled = true }";

#[test]
fn tokens_hold_at_a_node_outlive_a_crash_and_reach_no_log() {
    let mut server = crate::agent().config(CONFIG).server_only().start();
    assert_eq!(server.api.request("GET", "/v1/jobs", "").0, 403);
    server.api.bootstrap();
    let mut node = crate::agent().config(CONFIG).node_of(&server).start();
    node.api.token.clone_from(&server.api.token);
    let script = format!("printf %s $NOMAD_TOKEN > local/token; {IDLE}");
    node.deploy(&service("app", &task("main", &script, "identity { env = true }\nenv { KEY = \"hush\" }")));
    let alloc = node.wait_alloc("app", "running");
    node.cli(&["alloc", "exec", "-i=false", &alloc, "/bin/echo", "hush"]).exits(0);

    let mut workload = node.api.clone();
    workload.token =
        wait_for("an identity", || Some(node.cat(&alloc, "main/local/token")).filter(|it| !it.is_empty()));
    node.api.put("/v1/var/nomad/jobs/app", &json!({"Items": {"key": "hush"}}));
    let statuses = [("GET", "/v1/var/nomad/jobs/app"), ("GET", "/v1/agent/self"), ("DELETE", "/v1/job/app")]
        .map(|(method, path)| workload.request(method, path, "").0);
    assert_eq!(statuses, [200, 403, 403]);

    let audit = std::fs::read_to_string(server.dir().join("data/audit/audit.log")).unwrap();
    let last: Value = serde_json::from_str(audit.lines().last().unwrap()).unwrap();
    assert_eq!(json!([last["workload"]["job"], last["object"], last["status"]]), json!(["app", "app", 403]));
    assert!(text(&last["remote"]).starts_with("127.0.0.1:") && text(&last["remote"]).ends_with("via a node"));
    let logs = [audit, server.log(), node.log()].concat();
    for secret in ["hush", &server.api.token, &workload.token] {
        assert_eq!(logs.lines().find(|line| line.contains(secret)), None);
    }

    drop(node);
    server.end(Signal::KILL);
    server.start_again();
    assert_eq!(server.api.get("/v1/acl/token/self")["Type"], "management");
    assert_eq!(server.api.request("PUT", "/v1/acl/bootstrap", "").0, 400);
}
