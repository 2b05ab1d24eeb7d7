//! The service mesh of a real Consul, with its built-in proxy as the sidecar.

use std::path::PathBuf;

use serde_json::{Value, json};
use yurta_testkit::{Consul, IDLE, Signal, free_port, service, task, text, wait_until};

use crate::images::Image;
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

/// Sidecars are advertised at the node's address, which must not be loopback, so the node gets a link of its own.
fn on_link(Lab { name, prefix }: &Lab) -> String {
    shell(&format!(
        "ip link add {name} type bridge && ip address add {prefix}1/24 dev {name} && ip link set {name} up"
    ));
    format!("client {{\nnetwork_interface = \"{name}\"\n}}")
}

#[test]
fn one_task_reaches_another_through_their_sidecars() {
    let (lab, node) = (Lab::new(31), Lab::new(32));
    let consul = Consul::real_with(&json!({"ports": {"grpc": free_port()}}));
    let mut agent = lab.agent().config(&consul.config()).config(&on_link(&node)).start();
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
    wait_until("the service and its sidecar to leave the catalog", || {
        !consul.call("GET", "/v1/catalog/services", &Value::Null).to_string().contains("count-api")
    });
}

/// A shell stands in for Envoy.
#[test]
fn a_docker_sidecar_finds_its_bootstrap_file_and_consul_inside_its_container() {
    let (lab, image) = (Lab::new(33), Image::new("yurta-test-sidecar"));
    let consul = Consul::real_with(&json!({"ports": {"grpc": free_port()}}));
    let meta = format!("client {{\nmeta {{\n\"connect.sidecar_image\" = {:?}\n}}\n}}", image.0);
    let agent = lab.agent().config(&consul.config()).config(&meta).start();
    let script = "grep -q /alloc/tmp/consul_grpc.sock /secrets/envoy_bootstrap.json && test -S /alloc/tmp/consul_grpc.sock \
        && test -s $CONSUL_HTTP_TOKEN_FILE && echo $CONSUL_HTTP_ADDR > /local/seen; trap exit TERM; sleep 600 & wait";
    let mesh = format!(
        "network {{\nmode = \"bridge\"\n}}\nservice {{\nname = \"api\"\nport = \"9001\"\nconnect {{\nsidecar_service {{}}
         sidecar_task {{\nconfig {{\ncommand = \"sh\"\nargs = [\"-c\", {script:?}]\n}}\n}}\n}}\n}}\n"
    );
    agent.submit(&service("api", &(mesh + &task("main", IDLE, ""))));
    let alloc = agent.wait_alloc("api", "running");
    agent.wait_file(&alloc, "connect-proxy-api/local/seen", "unix:///alloc/tmp/consul_http.sock\n");
    agent.cli(&["job", "stop", "-detach", "-no-shutdown-delay", "api"]).exits(0);
    agent.wait_alloc("api", "complete");
}
