//! Groups with a network of their own, on the CNI reference plugins.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use yurta_testkit::{
    Agent, AgentBuilder, Api, Output, Signal, batch, items, run, service, task, text, wait_for, wait_until,
};

use crate::docker::{container, containers};
use crate::images::{Image, docker};

const SERVE: &str = "echo hello > /local/page; exec httpd -f -p 80 -h /local";

pub(crate) fn shell(script: &str) -> Output {
    run(Command::new("sh").args(["-c", script]), "")
}

/// A bridge and a subnet that only one test uses. Dropping it removes the bridge, so make it before the agent.
pub(crate) struct Lab {
    pub(crate) name: String,
    pub(crate) prefix: String,
}

impl Lab {
    pub(crate) fn new(number: u8) -> Self {
        let process = std::process::id();
        Self { name: format!("yt{process}n{number}"), prefix: format!("10.{}.{number}.", 200 + process % 50) }
    }

    pub(crate) fn agent(&self) -> AgentBuilder {
        let (Self { name, prefix }, agent) = (self, crate::agent());
        let networks = agent.dir().join("networks");
        fs::create_dir(&networks).expect("a writable temporary folder");
        agent.config(&format!(
            "client {{\noptions = {{ \"driver.allowlist\" = \"docker,exec,raw_exec\" }}\ncni_config_dir = {}\n\
             bridge_network_name = \"{name}\"\nbridge_network_subnet = \"{prefix}0/24\"\n}}",
            json!(networks)
        ))
    }

    fn subnet_ipv6(&self) -> String {
        format!("fd{}:/64", self.prefix.replace('.', ":"))
    }

    /// All that the host holds for an allocation of this network.
    fn traces(&self, alloc: &str) -> String {
        let Self { name, prefix } = self;
        let script = format!(
            "(iptables-save; ip6tables-save) | grep -F -e {alloc} -e {prefix} | grep -v -e '^-A NOMAD-ADMIN' -e '^-A CNI-HOSTPORT-MASQ'
             ip -o link show master {name}; ls /run/netns | grep {alloc}; grep -rl {alloc} /run/cni/{name}
             docker ps --all --quiet --filter name={alloc}"
        );
        shell(&script).stdout
    }

    #[track_caller]
    fn wait_until_clean(&self, alloc: &str) {
        wait_until("every trace of the network to go", || self.traces(alloc).is_empty());
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let Self { name, prefix } = &*self;
        shell(&format!(
            "iptables -w -D NOMAD-ADMIN -o {name} -d {prefix}0/24 -j ACCEPT; ip link delete {name}; rm -r /run/cni/{name}
             ip6tables -w -D NOMAD-ADMIN -o {name} -d {} -j ACCEPT; ip netns delete {name}", self.subnet_ipv6()
        ));
    }
}

fn isolated(name: &str, script: &str, more: &str) -> String {
    task(name, script, more).replace("raw_exec", "exec")
}

fn allocation(agent: &Agent, alloc: &str) -> Value {
    agent.api.get(&format!("/v1/allocation/{alloc}"))
}

fn mapped_port(agent: &Agent, alloc: &str) -> Value {
    allocation(agent, alloc)["AllocatedResources"]["Shared"]["Ports"][0]["Value"].take()
}

fn page(host: &str, port: &Value) -> String {
    wait_for("the web server", || Api::new(&format!("http://{host}:{port}")).try_request("GET", "/page", ""))
        .1
}

fn define(agent: &AgentBuilder, network: &Value) {
    fs::write(agent.dir().join("networks/lab.conflist"), network.to_string()).expect("a writable folder");
}

/// Installs a plugin that is a shell script, and gives the agent with the folder that it is in.
fn with_plugin(agent: AgentBuilder, name: &str, script: &str) -> (AgentBuilder, PathBuf) {
    let folder = agent.dir().join("plugins");
    let install =
        "mkdir $0; printf '#!/bin/sh\\n[ \"$CNI_COMMAND\" ] || exit\\n%s\\n' \"$2\" > $0/$1; chmod +x $0/$1";
    run(Command::new("sh").args(["-c", install]).arg(&folder).args([name, script]), "").exits(0);
    let config = format!("client {{ cni_path = \"{}:/opt/cni/bin:/usr/lib/cni\" }}", folder.display());
    (agent.config(&config), folder)
}

#[test]
fn a_container_and_an_exec_task_share_a_bridge_network_that_outlasts_the_agent_and_leaves_nothing() {
    let (lab, image) = (Lab::new(1), Image::new("yurta-test-bridge"));
    let mut agent = lab.agent().start();
    let network = "network {\nmode = \"bridge\"\nhostname = \"shop-${NOMAD_ALLOC_INDEX}\"\nport \"http\" {\nto = 80\n}\n\
                   dns {\nservers = [\"127.0.0.9\"]\nsearches = [\"shop.test\"]\n}\n}";
    let report = "echo $(hostname) $(grep -e ^nameserver -e ^search /etc/resolv.conf) $NOMAD_ALLOC_ADDR_http";
    let ask = "until busybox wget -qO local/page http://127.0.0.1:80/page; do sleep 0.1; done";
    let tasks = [
        container(&image, &format!("{report} > /local/seen; {SERVE}"), "", ""),
        isolated("peer", &format!("{report} > local/seen; {ask}; exec sleep 600"), ""),
    ];
    agent.deploy(&service("shop", &format!("{network}\n{}", tasks.join("\n"))));
    let alloc = agent.wait_alloc("shop", "running");
    agent.wait_file(&alloc, "peer/local/page", "hello\n");

    let (address, port) = (format!("{}2", lab.prefix), mapped_port(&agent, &alloc));
    assert_eq!(allocation(&agent, &alloc)["NetworkStatus"]["Address"], address);
    let seen = format!("shop-0 nameserver 127.0.0.9 search shop.test {address}:80\n");
    assert_eq!([agent.cat(&alloc, "main/local/seen"), agent.cat(&alloc, "peer/local/seen")], [&*seen; 2]);
    assert_eq!(page("127.0.0.1", &port), "hello\n");
    let before = lab.traces(&alloc);
    assert!(
        ["DNAT", "MASQUERADE", "veth", "/run/cni"].iter().all(|trace| before.contains(trace)),
        "{before}"
    );

    agent.end(Signal::KILL);
    assert_eq!(page("127.0.0.1", &port), "hello\n");
    agent.start_again();
    agent.wait_for_node();
    wait_until("a restart", || {
        agent.api.request("PUT", &format!("/v1/client/allocation/{alloc}/restart"), "{}").0 == 200
    });
    assert_eq!((page("127.0.0.1", &port).as_str(), lab.traces(&alloc).contains(&address)), ("hello\n", true));

    agent.cli(&["job", "stop", "shop"]).exits(0);
    lab.wait_until_clean(&alloc);
}

#[test]
fn a_network_whose_namespace_has_gone_is_made_again() {
    let (lab, image) = (Lab::new(2), Image::new("yurta-test-gone"));
    let mut agent = lab.agent().start();
    let group =
        "network {\nmode = \"bridge\"\nport \"http\" {\nto = 80\n}\n}\nrestart {\ndelay = \"100ms\"\n}";
    agent.deploy(&service("shop", &format!("{group}\n{}", container(&image, SERVE, "", ""))));
    let alloc = agent.wait_alloc("shop", "running");
    let port = mapped_port(&agent, &alloc);

    agent.end(Signal::KILL);
    for container in containers(&alloc) {
        docker(&["kill", text(&container["Id"])]).exits(0);
    }
    agent.start_again();
    wait_until("a new address", || {
        allocation(&agent, &alloc)["NetworkStatus"]["Address"] == format!("{}3", lab.prefix)
    });
    assert_eq!(page("127.0.0.1", &port), "hello\n");
    assert!(!lab.traces(&alloc).contains(&format!("{}2", lab.prefix)), "{}", lab.traces(&alloc));
    agent.cli(&["job", "stop", "shop"]).exits(0);
    lab.wait_until_clean(&alloc);
}

#[test]
fn a_cni_network_gets_its_arguments_suggests_name_servers_and_survives_a_crash_in_either_direction() {
    let lab = Lab::new(3);
    // It stops at each call until the file that names the call is removed.
    let gate = r#"cd ${0%/*}; echo "$CNI_ARGS" > args; [ -e passed-$CNI_COMMAND-$CNI_CONTAINERID ] || touch $CNI_COMMAND
        touch passed-$CNI_COMMAND-$CNI_CONTAINERID; while [ -e $CNI_COMMAND ]; do sleep 0.05; done
        perl -MJSON::PP -0 -ne 'print encode_json(decode_json($_)->{prevResult} // {})'"#;
    let (agent, plugins) = with_plugin(lab.agent(), "gate", gate);
    let ipam = json!({"type": "host-local", "subnet": format!("{}0/24", lab.prefix), "dataDir": "/run/cni"});
    let dns = json!({"nameservers": ["127.0.0.7"]});
    let chain = json!([
        {"type": "ptp", "ipMasq": true, "ipam": ipam, "dns": dns},
        {"type": "gate"},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]);
    define(&agent, &json!({"cniVersion": "0.4.0", "name": lab.name, "plugins": chain}));
    let mut agent = agent.start();
    let crash_during = |agent: &mut Agent, call: &str| {
        wait_until("the plugin to be called", || plugins.join(call).exists());
        agent.end(Signal::KILL);
        agent.start_again();
        fs::remove_file(plugins.join(call)).expect("the plugin's file");
    };
    let network = format!(
        "network {{\nmode = \"cni/{}\"\nport \"http\" {{\nto = 8080\n}}\ncni {{\nargs = {{ RACK = \"${{node.datacenter}}\" }}\n}}\n}}",
        lab.name
    );
    let serve = "grep ^nameserver /etc/resolv.conf > local/page; exec busybox httpd -f -p 8080 -h local";
    agent.submit(&service("lab", &format!("{network}\n{}", isolated("web", serve, ""))));

    crash_during(&mut agent, "ADD");
    crash_during(&mut agent, "DEL");
    let alloc = agent.wait_alloc("lab", "running");
    let status = allocation(&agent, &alloc)["NetworkStatus"].take();
    assert_eq!(page(text(&status["Address"]), &json!(8080)), "nameserver 127.0.0.7\n");
    let arguments = fs::read_to_string(plugins.join("args")).expect("the plugin's file");
    assert!(arguments.contains(";NOMAD_JOB_ID=lab;") && arguments.contains(";RACK=dc1"), "{arguments}");
    assert_eq!(lab.traces(&alloc).matches("/run/cni").count(), 1);

    fs::remove_file(plugins.join(format!("passed-DEL-{alloc}"))).expect("the plugin's file");
    agent.cli(&["job", "stop", "-detach", "lab"]).exits(0);
    crash_during(&mut agent, "DEL");
    lab.wait_until_clean(&alloc);
    assert_eq!(shell(&format!("ip route show root {}0/24", lab.prefix)).stdout, "");
}

#[test]
fn what_a_plugin_complains_of_reaches_the_tasks_events() {
    let lab = Lab::new(4);
    let (agent, _) =
        with_plugin(lab.agent(), "grumpy", r#"echo '{"code": 7, "msg": "no such VLAN"}'; exit 1"#);
    define(&agent, &json!({"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "grumpy"}]}));
    let agent = agent.start();
    agent.submit(&batch("lab", &format!("network {{\nmode = \"cni/lab\"\n}}\n{}", task("main", "true", ""))));
    let alloc = agent.wait_alloc("lab", "failed");
    let events = items(&agent.task_state(&alloc, "main")["Events"]);
    assert!(events.iter().any(|event| text(&event["DisplayMessage"]).contains("no such VLAN")), "{events:?}");
    lab.wait_until_clean(&alloc);
}

#[test]
fn the_mode_none_has_only_loopback_and_volumes_keep_their_access() {
    let lab = Lab::new(5);
    let agent = lab.agent();
    let disk = agent.dir().join("disk");
    fs::create_dir(&disk).expect("a writable temporary folder");
    fs::set_permissions(&disk, PermissionsExt::from_mode(0o777)).expect("a folder of our own");
    let agent = agent
        .config(&format!("client {{\nhost_volume \"disk[0]\" {{\npath = {}\n}}\n}}", json!(disk)))
        .start();
    let group = "network {\nmode = \"none\"\n}\nvolume \"data\" {\ntype = \"host\"\nsource = \"disk\"\nper_alloc = true\n}";
    let mounts = "volume_mount {\nvolume = \"data\"\ndestination = \"/rw-${NOMAD_TASK_NAME}\"\n}\n\
                  volume_mount {\nvolume = \"data\"\ndestination = \"/ro\"\nread_only = true\n}";
    let script = "busybox ip -o link | cut -d' ' -f2,3 | grep UP > /rw-main/links; test -s /ro/links && ! touch /ro/refused";
    agent.submit(&batch("alone", &format!("{group}\n{}", isolated("main", script, mounts))));
    let alloc = agent.wait_alloc("alone", "complete");
    assert_eq!(
        fs::read_to_string(disk.join("links")).expect("the task's file"),
        "lo: <LOOPBACK,UP,LOWER_UP>\n"
    );
    wait_until("the namespace to go", || !Path::new("/run/netns").join(&alloc).exists());

    assert_eq!(agent.api.request("PUT", "/v1/client/gc", "").0, 200);
    assert!(disk.join("links").exists() && !disk.join("refused").exists());
}

#[test]
fn allocations_that_start_together_get_both_families_and_ports_that_answer_near_and_far() {
    let lab = Lab::new(6);
    let (name, outside) = (&lab.name, lab.prefix.replace(".6.", ".106."));
    // A namespace at the other end of a cable stands in for another machine.
    shell(&format!(
        "set -e; ip netns add {name}; ip link add {name}h up type veth peer name far netns {name}
         ip address add {outside}1/30 dev {name}h; ip -n {name} address add {outside}2/30 dev far
         ip -n {name} link set far up"
    ))
    .exits(0);
    let settings =
        format!("network_interface = \"{name}h\"\nbridge_network_subnet_ipv6 = \"{}\"", lab.subnet_ipv6());
    let agent = lab.agent().config(&format!("client {{\n{settings}\n}}")).start();
    let serve = "echo $NOMAD_ALLOC_ID > local/page; exec busybox httpd -f -p $NOMAD_PORT_http -h local";
    let group = "count = 4\nnetwork {\nmode = \"bridge\"\nport \"http\" {}\n}";
    agent.deploy(&service("many", &format!("{group}\n{}", task("web", serve, ""))));
    let allocs = agent.wait_allocs("many", "running", 4);
    for alloc in &allocs {
        let (port, status) = (mapped_port(&agent, alloc), allocation(&agent, alloc)["NetworkStatus"].take());
        assert_eq!(page("127.0.0.1", &port).trim(), alloc);
        let from_afar =
            format!("ip netns exec {name} timeout 30 busybox wget -Y off -qO- http://{outside}1:{port}/page");
        assert_eq!(shell(&from_afar).exits(0).trim(), alloc);
        assert_eq!(page(&format!("[{}]", text(&status["AddressIPv6"])), &port).trim(), alloc);
    }
    agent.cli(&["job", "stop", "many"]).exits(0);
    allocs.iter().for_each(|alloc| lab.wait_until_clean(alloc));
}
