//! The service mesh of a real Consul, with its built-in proxy as the sidecar.

use std::path::PathBuf;

use serde_json::{Value, json};
use yurta_testkit::{Consul, IDLE, Signal, free_port, service, task, text, wait_until};

use crate::network::{Lab, shell};

fn group(name: &str, proxy: &str, flags: &str, script: &str) -> String {
    let mesh = format!(
        r#"network {{
  mode = "bridge"
}}
service {{
  name = "{name}"
  port = "9001"
  connect {{
    sidecar_service {{
      proxy {{
        {proxy}
      }}
    }}
    sidecar_task {{
      driver = "raw_exec"
      config {{
        command = "consul"
        args    = ["connect", "proxy", {flags}]
      }}
    }}
  }}
}}
"#
    );
    service(name, &(mesh + &task("main", script, "")))
}

#[test]
fn one_task_reaches_another_through_their_sidecars() {
    // Sidecars are advertised at the node's address, which must not be loopback, so the node gets a link of its own.
    let (lab, node) = (Lab::new(31), Lab::new(32));
    let Lab { name, prefix } = &node;
    shell(&format!(
        "ip link add {name} type bridge && ip address add {prefix}1/24 dev {name} && ip link set {name} up"
    ));
    let consul = Consul::real_with(&json!({"ports": {"grpc": free_port()}}));
    let on_link = format!("client {{\nnetwork_interface = \"{name}\"\n}}");
    let mut agent = lab.agent().config(&consul.config()).config(&on_link).start();
    consul.call(
        "POST",
        "/v1/connect/intentions",
        &json!({"SourceName": "web", "DestinationName": "count-api", "Action": "allow"}),
    );

    // Left to its registration, this proxy would listen on the node's address, which is not in its network.
    agent.submit(&group(
        "count-api",
        "",
        r#""-service=count-api", "-service-addr=127.0.0.1:9001", "-listen=:${NOMAD_PORT_connect_proxy_count_api}""#,
        "echo hello > local/page; exec busybox httpd -f -p 127.0.0.1:9001 -h local",
    ));
    let upstream = "upstreams {\ndestination_name = \"count-api\"\nlocal_bind_port = 5000\n}";
    let fetch =
        "until busybox wget -q -O local/got http://$NOMAD_UPSTREAM_ADDR_count_api/page; do sleep 0.2; done";
    agent.submit(&group(
        "web",
        upstream,
        r#""-proxy-id=${NOMAD_CONNECT_PROXY_ID}""#,
        &format!("{fetch}; {IDLE}"),
    ));
    let (api, web) = (agent.wait_alloc("count-api", "running"), agent.wait_alloc("web", "running"));
    agent.wait_file(&web, "main/local/got", "hello\n");

    let folder: PathBuf = agent.dir().join("data/alloc").join(&api);
    let bootstrap =
        std::fs::read_to_string(folder.join("connect-proxy-count-api/secrets/envoy_bootstrap.json")).unwrap();
    let token = std::fs::read_to_string(folder.join("connect-proxy-count-api/secrets/si_token")).unwrap();
    assert!(
        bootstrap.contains(&token)
            && !bootstrap.contains(Consul::ROOT_TOKEN)
            && bootstrap.contains("consul_grpc.sock")
    );
    let id = serde_json::from_str::<Value>(&bootstrap).unwrap()["node"]["id"].take();
    assert_eq!(text(&consul.wait_service("count-api-sidecar-proxy")["ID"]), id);

    agent.end(Signal::KILL);
    agent.start_again();
    let socket = folder.join("alloc/tmp/consul_grpc.sock");
    wait_until("the next agent's socket", || std::os::unix::net::UnixStream::connect(&socket).is_ok());
    agent.cli(&["job", "stop", "-detach", "count-api"]);
    wait_until("the sidecar to leave Consul", || consul.services("count-api-sidecar-proxy").is_empty());
}
