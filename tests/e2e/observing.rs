//! What an agent tells others: its log file, the metrics that it pushes, and events about access control.

use std::io::{BufRead, BufReader};
use std::net::UdpSocket;

use serde_json::{Value, json};
use yurta_testkit::{items, run, text, wait_until};

use crate::agent;

#[test]
fn the_log_goes_to_a_file_that_is_rotated() {
    let setup = agent().server_only();
    let folder = setup.dir().join("logs/");
    let limits = "log_level = \"debug\"\nlog_rotate_bytes = 500\nlog_rotate_max_files = 2";
    let agent = setup.config(&format!("log_file = {folder:?}\n{limits}")).start();
    for _ in 0..30 {
        agent.api.get("/v1/regions");
    }
    agent.api.get("/v1/jobs");
    let files = || folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(files().any(|path| std::fs::read_to_string(path).is_ok_and(|log| log.contains("/v1/jobs"))));
    wait_until("the file and two archives", || files().count() == 3 && folder.join("nomad.log").exists());

    let refused = run(&mut crate::agent().config(&format!("log_file = {:?}", agent.dir())).command(), "");
    assert!(refused.code == Some(1) && refused.stderr.contains("`log_file`"), "{refused:?}");
}

#[test]
fn sighup_changes_the_log_level() {
    let agent = agent().server_only().start();
    agent.api.get("/v1/jobs");
    agent.reload("log_level = \"debug\"");
    wait_until("a request in the log", || {
        agent.api.try_get("/v1/regions").is_some() && agent.log().contains("/v1/regions")
    });
    assert!(!agent.log().contains("/v1/jobs"));
}

#[test]
fn metrics_are_pushed_to_statsd_and_datadog() {
    let [statsd, datadog] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let [first, second] = [&statsd, &datadog].map(|socket| socket.local_addr().unwrap());
    let sinks = format!(
        "statsd_address = \"{first}\"\ndatadog_address = \"{second}\"\ndatadog_tags = [\"env:test\"]"
    );
    let config = format!(
        "name = \"one\"\ntelemetry {{\n{sinks}\nuse_node_name = true\ncollection_interval = \"50ms\"\n}}"
    );
    let _agent = agent().server_only().config(&config).start();
    for (socket, line) in [
        (statsd, "nomad.nomad.job_status.running.one:0|g"),
        (datadog, "nomad.nomad.job_status.running:0|g|#env:test,host:one"),
    ] {
        socket.set_nonblocking(true).unwrap();
        let mut got = [0; 1500];
        wait_until(line, || {
            socket
                .recv(&mut got)
                .is_ok_and(|n| String::from_utf8_lossy(&got[..n]).lines().any(|it| it == line))
        });
    }
}

#[test]
fn changes_to_access_control_are_events_without_secrets_for_managers_alone() {
    let mut agent = agent().server_only().config("acl { enabled = true }").start();
    agent.api.bootstrap();
    let api = &agent.api;
    api.put("/v1/acl/policy/look", &json!({"Rules": "node { policy = \"read\" }"}));
    api.put("/v1/acl/role", &json!({"Name": "ops", "Policies": [{"Name": "look"}]}));
    let mut reader = api.clone();
    reader.token =
        text(&api.put("/v1/acl/token", &json!({"Type": "client", "Policies": ["look"]}))["SecretID"]).into();
    assert_eq!(reader.request("GET", "/v1/event/stream?topic=ACLToken", "").0, 403);
    let config = json!({
        "OIDCDiscoveryURL": "https://127.0.0.1:1", "OIDCClientID": "a", "OIDCClientSecret": "hush",
        "AllowedRedirectURIs": ["http://127.0.0.1:1"],
    });
    let method = json!({"Name": "sso", "Type": "OIDC", "TokenLocality": "local", "MaxTokenTTL": "1h", "Config": config});
    api.put("/v1/acl/auth-method", &method);
    api.put("/v1/acl/binding-rule", &json!({"AuthMethod": "sso", "BindType": "role", "BindName": "ops"}));
    assert_eq!(api.request("DELETE", "/v1/acl/auth-method/sso", "").0, 200);

    let request = ureq::get(format!("{}/v1/event/stream", api.address)).header("X-Nomad-Token", &api.token);
    let stream =
        request.config().proxy(None).timeout_global(Some(std::time::Duration::from_secs(60))).build().call();
    let lines = BufReader::new(stream.unwrap().into_body().into_reader()).lines();
    let events =
        lines.flat_map(|line| items(&serde_json::from_str::<Value>(&line.unwrap()).unwrap()["Events"]));
    let events: Vec<_> = events.filter(|event| text(&event["Topic"]).starts_with("ACL")).take(8).collect();
    let types: Vec<_> = events.iter().map(|event| text(&event["Type"])).collect();
    assert_eq!(
        types.join(" "),
        "ACLTokenUpserted ACLPolicyUpserted ACLRoleUpserted ACLTokenUpserted ACLAuthMethodUpserted \
         ACLBindingRuleUpserted ACLAuthMethodDeleted ACLBindingRuleDeleted"
    );
    assert_eq!(events[1]["Payload"]["ACLPolicy"]["Name"], "look");
    assert_eq!(events[4]["Payload"]["AuthMethod"]["Name"], "sso");
    let all = json!(events).to_string();
    assert!(["hush", &api.token, &reader.token].iter().all(|secret| !all.contains(secret)), "{all}");
}
