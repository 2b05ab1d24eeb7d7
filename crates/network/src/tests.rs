//! Endpoints on plugins that are shell scripts.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use yurta_config::ClientConfig;

use crate::plugin::version_in;
use crate::{Endpoint, Error, Forward, Network, Offer, Request};

/// Notes each call, and runs the file `NAME.COMMAND` first if there is one.
const PLUGIN: &str = r#"#!/bin/sh
[ -n "$CNI_COMMAND" ] || { echo "CNI test plugin v1.2.3" >&2; exit; }
cd "${0%/*}/.."; name=${0##*/}
cat > $name.input; echo "$CNI_ARGS" > arguments
[ ! -e $name.$CNI_COMMAND ] || . ./$name.$CNI_COMMAND
printf '%s ' $CNI_COMMAND-$name >> calls
echo '{"ips": [{"address": "10.1.2.3/24"}]}'
"#;
const REFUSE: &str = r#"echo '{"code": 7, "msg": "no room", "details": "all taken"}'; exit 1"#;

struct Rig {
    root: TempDir,
    config: ClientConfig,
}

impl Rig {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        // A shell writes the programs: a file that this process had open for writing could be busy when it is run.
        let install =
            "mkdir bin networks; for name in a b; do printf %s \"$0\" > bin/$name; done; chmod +x bin/*";
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", install, PLUGIN]).current_dir(&root).status().unwrap().success());
        let config = ClientConfig {
            cni_path: vec![root.path().join("bin")],
            cni_config_dir: root.path().join("networks"),
            ..ClientConfig::default()
        };
        let rig = Self { root, config };
        let plugins = json!([{"type": "a"}, {"type": "b", "capabilities": {"portMappings": true}}]);
        rig.write("networks/1.conflist", json!({"name": "lab", "cniVersion": "1.0.0", "plugins": plugins}));
        rig
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, text: impl ToString) {
        fs::write(self.path(name), text.to_string()).unwrap();
    }

    fn input(&self, plugin: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(&format!("{plugin}.input"))).unwrap()).unwrap()
    }

    /// The calls that have succeeded since this was last asked.
    fn calls(&self) -> String {
        let calls = fs::read_to_string(self.path("calls")).unwrap_or_default();
        self.write("calls", "");
        calls.trim().to_owned()
    }

    fn endpoint(&self, boot: &str) -> Endpoint {
        Endpoint::new("a1".into(), self.root.path().into(), boot.into(), self.config.cni_path.clone())
    }

    fn request(&self) -> Request {
        Request {
            network: Network::of(&self.config, "cni/lab").unwrap(),
            namespace: self.path("namespace"),
            arguments: [("RACK".to_owned(), "r1".to_owned())].into(),
            forwards: vec![Forward { host_ip: "10.0.0.1".parse().ok(), host_port: 8080, inner_port: 80 }],
        }
    }
}

#[tokio::test]
async fn plugins_are_chained_and_undone_in_reverse_without_the_networks_file() {
    let rig = Rig::new();
    let connection = rig.endpoint("1").connect(&rig.request()).await.unwrap();
    assert_eq!(connection.addresses[0].to_string(), "10.1.2.3");
    assert_eq!(rig.input("a"), json!({"type": "a", "name": "lab", "cniVersion": "1.0.0"}));
    let udp = json!({"hostIP": "10.0.0.1", "hostPort": 8080, "containerPort": 80, "protocol": "udp"});
    assert_eq!(rig.input("b")["runtimeConfig"]["portMappings"][1], udp);
    assert_eq!(fs::read_to_string(rig.path("arguments")).unwrap(), "IgnoreUnknown=true;RACK=r1\n");
    assert_eq!(rig.endpoint("1").connection().unwrap(), Some(connection));

    fs::remove_dir_all(rig.path("networks")).unwrap();
    for _ in 0..2 {
        rig.endpoint("1").disconnect().await.unwrap();
    }
    assert_eq!(rig.calls(), "ADD-a ADD-b DEL-b DEL-a");
    assert_eq!(rig.input("a")["prevResult"]["ips"][0]["address"], "10.1.2.3/24");
    assert_eq!(rig.endpoint("1").connection().unwrap(), None);
}

#[tokio::test]
async fn a_plugin_that_refuses_is_quoted_and_the_ones_before_it_are_undone() {
    let rig = Rig::new();
    rig.write("b.ADD", REFUSE);
    rig.write("b.DEL", REFUSE);
    let error = rig.endpoint("1").connect(&rig.request()).await.unwrap_err();
    assert_eq!(error.to_string(), r#"the CNI plugin "b" (ADD, network "lab") failed: no room: all taken"#);
    assert_eq!(rig.calls(), ["ADD-a DEL-a"; 3].join(" "));
}

#[tokio::test]
async fn a_plugin_that_hangs_is_killed() {
    let rig = Rig::new();
    rig.write("a.ADD", "sleep 600");
    let mut endpoint = rig.endpoint("1");
    endpoint.timeout = Duration::from_millis(300);
    assert!(matches!(endpoint.connect(&rig.request()).await, Err(Error::Timeout { .. })));
    assert_eq!(endpoint.connection().unwrap(), None);
}

#[tokio::test]
async fn a_plugin_that_outlives_its_caller_finishes_before_it_is_undone() {
    let rig = Rig::new();
    rig.write("b.ADD", "touch began; sleep 0.3");
    let began = async {
        while !rig.path("began").exists() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let (endpoint, request) = (rig.endpoint("1"), rig.request());
    tokio::select! {
        _ = endpoint.connect(&request) => {}
        () = began => {}
    }
    endpoint.disconnect().await.unwrap();
    assert_eq!(rig.calls(), "ADD-a ADD-b DEL-b DEL-a");
}

#[tokio::test]
async fn after_a_reboot_the_lease_is_given_back_without_naming_the_old_address() {
    let rig = Rig::new();
    rig.endpoint("1").connect(&rig.request()).await.unwrap();
    assert_eq!(rig.endpoint("2").connection().unwrap(), None);
    rig.endpoint("2").disconnect().await.unwrap();
    assert_eq!(
        (rig.calls().as_str(), &rig.input("b")["prevResult"]),
        ("ADD-a ADD-b DEL-b DEL-a", &Value::Null)
    );
}

#[tokio::test]
async fn a_failed_removal_resumes_where_it_stopped_and_gives_up_in_the_end() {
    let rig = Rig::new();
    let endpoint = rig.endpoint("1");
    endpoint.connect(&rig.request()).await.unwrap();
    rig.write("a.DEL", REFUSE);
    assert!(endpoint.disconnect().await.is_err());
    assert_eq!(endpoint.connection().unwrap(), None);
    endpoint.disconnect().await.unwrap();
    assert_eq!(rig.calls(), "ADD-a ADD-b DEL-b");
}

#[tokio::test]
async fn what_plugins_would_misread_or_pass_over_is_refused() {
    let rig = Rig::new();
    let mut request = rig.request();
    request.forwards[0].host_ip = "fd00::1".parse().ok();
    assert!(matches!(rig.endpoint("1").connect(&request).await, Err(Error::Family(_))));
    request.arguments.insert("A".into(), "1;IP=10.0.0.9".into());
    assert!(matches!(rig.endpoint("1").connect(&request).await, Err(Error::Argument(_))));
    assert_eq!(rig.calls(), "ADD-a ADD-b DEL-b DEL-a");
    rig.write("cni.json", r#"{"format": 2}"#);
    assert!(matches!(rig.endpoint("1").disconnect().await, Err(Error::NewerFormat(_))));
}

#[tokio::test]
async fn only_networks_that_can_work_are_offered_and_the_rest_say_why() {
    let rig = Rig::new();
    rig.write("networks/2.conf", json!({"name": "single", "type": "a"}));
    rig.write("networks/3.json", json!({"name": "lab", "type": "a"}));
    rig.write("networks/4.conflist", "{");
    rig.write("networks/5.conf", json!({"name": "short", "type": "a", "ipam": {"type": "../bin/b"}}));
    rig.write("networks/notes.txt", "");
    let offer = Offer::find(&rig.config).await;
    assert_eq!(offer.modes, ["none", "cni/lab", "cni/single"]);
    assert_eq!(offer.versions["b"], "v1.2.3");
    assert_eq!(offer.limitations.len(), 4);
    for (sentence, word) in offer.limitations.iter().zip(["3.json", "4.conflist", "`bridge`", "../bin/b"]) {
        assert!(sentence.contains(word), "{sentence}");
    }
}

#[test]
fn a_plugin_without_a_version_counts_as_its_newest_protocol() {
    let banner =
        |version| format!("CNI bridge plugin {version}\nCNI protocol versions supported: 0.4.0, 1.0.0\n");
    assert_eq!(version_in(&banner("v1.5.1")).unwrap(), "v1.5.1");
    assert_eq!(version_in(&banner("version unknown")).unwrap(), "v1.0.0");
    assert_eq!(version_in("usage: tool"), None);
}
