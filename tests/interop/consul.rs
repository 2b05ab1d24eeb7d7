//! Services in a real Consul, which must be on the `PATH`.

use std::net::TcpListener;

use serde_json::{Value, json};
use yurta_testkit::{Authority, Consul, IDLE, alive, free_port, items, service, task, text, wait_until};

use crate::{YURTA, agent};

const SERVICE: &str = r#"
service {
  name = "front"
  port = "http"
  tags = ["a"]
  enable_tag_override = true
  meta { color = "blue" }
  tagged_addresses { wan = "192.0.2.1:80" }
  weights { passing = 3 }
  check_restart {
    limit = 60
  }
  check {
    name     = "listens"
    type     = "tcp"
    interval = "1s"
    timeout  = "30s"
    success_before_passing = 2
  }
  check {
    name     = "script"
    type     = "script"
    task     = "main"
    command  = "/bin/true"
    interval = "1h"
    timeout  = "30s"
  }
}
service {
  name      = "back"
  port      = "http"
  on_update = "ignore"
  check {
    type     = "grpc"
    interval = "1s"
    timeout  = "1s"
  }
  check {
    type     = "http"
    path     = "/"
    interval = "1s"
    timeout  = "1s"
    header { X-Probe = ["1"] }
  }
}"#;

fn passing(consul: &Consul, name: &str) -> Vec<Value> {
    items(&consul.call("GET", &format!("/v1/health/service/{name}?passing"), &Value::Null))
}

#[test]
fn a_check_gates_a_rollout_and_services_return_after_consul_loses_them() {
    let mut consul = Consul::real();
    let agent = agent().config(&consul.config()).config("consul { auto_advertise = true }").start();
    let port = free_port();
    let network = format!("network {{\nport \"http\" {{\nstatic = {port}\n}}\n}}");
    agent.submit(&service("web", &format!("{network}{SERVICE}\n{}", task("main", IDLE, ""))));
    let alloc = agent.wait_alloc("web", "running");
    let (pid, rollout) =
        (agent.pid(&alloc, "main"), || agent.api.get("/v1/job/web/deployment")["Status"].take());
    wait_until("a failed probe", || {
        agent.cli(&["alloc", "checks", &alloc]).stdout.contains("connection refused")
    });
    assert_eq!(rollout(), "running");

    let _listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
    wait_until("the rollout", || rollout() == "successful");
    let front = consul.wait_service("front");
    assert_eq!(
        json!([front["Port"], front["Meta"]["color"], front["Weights"]["Passing"]]),
        json!([port, "blue", 3])
    );
    let sent = consul.seen().iter().filter(|request| request.json()["Name"] == "front").count();
    assert_eq!(sent, 1, "what Consul lists is not taken for drift");

    consul.restart();
    wait_until("the service to be well again", || passing(&consul, "front").len() == 1);
    wait_until("the agent's own services", || consul.services("nomad").len() == 3);
    assert!(alive(pid));

    agent.cli(&["job", "stop", "web"]).exits(0);
    wait_until("the services to go", || {
        consul.services("front").is_empty() && consul.services("back").is_empty()
    });
}

#[test]
fn clusters_are_reached_over_mutual_tls_and_over_a_unix_socket() {
    let (authority, port) = (Authority::new(YURTA), free_port());
    let ([ca, certificate, key], socket) =
        (authority.files("server", "global"), authority.file("consul.sock"));
    let consul = Consul::real_with(&json!({
        "addresses": {"http": format!("127.0.0.1 unix://{}", socket.display())},
        "ports": {"https": port},
        "verify_incoming_https": true, "ca_file": ca, "cert_file": certificate, "key_file": key,
    }));
    let ([_, certificate, key], token) = (authority.files("cli", "global"), Consul::ROOT_TOKEN);
    let blocks = format!(
        "consul {{\naddress = \"https://127.0.0.1:{port}\"\nca_file = {ca:?}\ncert_file = {certificate:?}\nkey_file = {key:?}\n}}
         consul {{\nname = \"east\"\naddress = \"unix://{}\"\ntoken = \"{token}\"\n}}",
        socket.display()
    );
    let agent = agent().config(&consul.config()).config(&blocks).start();
    agent.wait_for_node();
    let node = format!("/v1/node/{}", text(&agent.api.get("/v1/nodes")[0]["ID"]));
    wait_until("both clusters", || {
        let attributes = agent.api.get(&node)["Attributes"].take();
        attributes["consul.datacenter"] == "dc1" && attributes["consul.east.datacenter"] == "dc1"
    });
}
