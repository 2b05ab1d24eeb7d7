use serde_json::{Value, json};

use super::*;
use crate::{Dns, Folders};

fn port(label: &str, value: u16, to: i32) -> PortMapping {
    PortMapping { label: label.into(), value, to, host_ip: "127.0.0.1".into() }
}

fn launch() -> TaskLaunch {
    let [task, shared, local, secrets] = ["/a/t", "/a/alloc", "/a/t/local", "/a/t/secrets"].map(Into::into);
    TaskLaunch {
        folders: Folders { task, shared, local, secrets },
        limits: Limits { cpu_mhz: 500, memory_mb: 1, ..Limits::default() },
        ports: vec![port("http", 20000, 80), port("unused", 20001, 0)],
        ..TaskLaunch::default()
    }
}

fn request(launch: &TaskLaunch, plugin: &DockerConfig, mut config: Value) -> Result<Value, String> {
    config.as_object_mut().unwrap().entry("image").or_insert("app:1".into());
    let node = NodeFacts { cpu_cores: 2, cpu_total_mhz: 4000, ..NodeFacts::default() };
    let mounter =
        Mounter { folders: &launch.folders, node: &plugin.volumes, resolve: |path| Some(path.into()) };
    TaskConfig::decode(config.as_object().unwrap())
        .and_then(|task| build(launch, &task, plugin, &node, &mounter))
        .map(|body| serde_json::to_value(body).unwrap())
        .map_err(|error| error.to_string())
}

fn plain(config: Value) -> Result<Value, String> {
    request(&launch(), &DockerConfig::default(), config)
}

#[test]
fn the_command_comes_before_its_arguments() {
    let body = plain(json!({"image": "https://hub.test/a:1", "command": "run", "args": ["-n", 1]})).unwrap();
    assert_eq!((&body["Image"], &body["Cmd"]), (&json!("hub.test/a:1"), &json!(["run", "-n", "1"])));
    assert_eq!(plain(json!({})).unwrap()["Cmd"], Value::Null);
}

#[test]
fn only_named_ports_of_the_group_are_published() {
    let bound = json!([{"HostIp": "127.0.0.1", "HostPort": "20000"}]);
    let body = plain(json!({"ports": ["http"]})).unwrap();
    assert_eq!(body["HostConfig"]["PortBindings"], json!({"80/tcp": bound, "80/udp": bound}));
    assert!(plain(json!({"ports": ["htp"]})).unwrap_err().contains("\"htp\""));
}

#[test]
fn a_task_network_is_published_through_port_map() {
    let launch = TaskLaunch { task_ports: vec![port("my-db", 21000, 0), port("x", 21001, 0)], ..launch() };
    let body = request(&launch, &DockerConfig::default(), json!({"port_map": [{"my-db": 6379.0}]})).unwrap();
    let bindings = &body["HostConfig"]["PortBindings"];
    assert_eq!(bindings["6379/tcp"][0]["HostPort"], "21000");
    assert_eq!(bindings["21001/udp"][0]["HostPort"], "21001");
    assert_eq!(body["Env"], json!(["NOMAD_PORT_my_db=6379"]));
    assert!(plain(json!({"port_map": {"http": 80}})).unwrap_err().contains("use `ports`"));
}

#[test]
fn a_hard_limit_makes_the_reserved_memory_a_soft_one() {
    let figures = |config| {
        let host = plain(config).unwrap()["HostConfig"].take();
        json!(["Memory", "MemorySwap", "MemoryReservation", "CpuShares", "CpuQuota"].map(|key| &host[key]))
    };
    assert_eq!(figures(json!({})), json!([1 << 20, 1 << 20, null, 500, null]));
    let hard = json!({"memory_hard_limit": 2, "cpu_hard_limit": true});
    assert_eq!(figures(hard), json!([2 << 20, 2 << 20, 1 << 20, 500, 25_000]));
}

#[test]
fn what_the_node_forbids_is_refused_with_the_way_out() {
    let mut plugin = DockerConfig { pids_limit: Some(10), ..DockerConfig::default() };
    let cases = [
        (json!({"privileged": "true"}), "allow_privileged"),
        (json!({"pid_mode": "host"}), "allow_privileged"),
        (json!({"cap_add": ["NET_ADMIN"]}), "allow_caps"),
        (json!({"runtime": "runsc"}), "allow_runtimes"),
        (json!({"pids_limit": 11}), "pids_limit"),
        (json!({"volumes": ["/etc:/etc"]}), "enabled = true"),
        (json!({"volumes": ["../../b:/b"]}), "enabled = true"),
        (json!({"volume_driver": "local"}), "enabled = true"),
        (json!({"mount": [{"type": "bind", "source": "/etc", "target": "/e"}]}), "enabled = true"),
        (json!({"mounts": [{"source": "data", "target": "/d"}]}), "enabled = true"),
    ];
    for (config, way_out) in &cases {
        assert!(request(&launch(), &plugin, config.clone()).unwrap_err().contains(way_out), "{config}");
    }
    plugin.allow_privileged = true;
    plugin.allow_caps = vec!["all".into()];
    plugin.allow_runtimes.push("runsc".into());
    plugin.pids_limit = None;
    plugin.volumes.enabled = true;
    for (config, _) in cases {
        request(&launch(), &plugin, config).unwrap();
    }
}

#[test]
fn relative_sources_count_from_the_task_folder() {
    let mut plugin = DockerConfig::default();
    plugin.volumes.selinuxlabel = Some("z".into());
    let config =
        json!({"volumes": ["local/x:/x:ro"], "mount": [{"type": "bind", "source": "y", "target": "/y"}]});
    let host = &request(&launch(), &plugin, config).unwrap()["HostConfig"];
    let binds =
        ["/a/alloc:/alloc:z", "/a/t/local:/local:z", "/a/t/secrets:/secrets:z", "/a/t/local/x:/x:ro,z"];
    assert_eq!(host["Binds"], json!(binds));
    assert_eq!(host["Mounts"][0]["Source"], "/a/t/y");
}

#[test]
fn a_job_cannot_forge_the_labels_that_guide_clean_up() {
    let mut launch = launch();
    launch.id.name = "web".into();
    launch.names.job_id = "shop".into();
    let plugin = DockerConfig { extra_labels: vec!["task*".into()], ..DockerConfig::default() };
    let config = json!({"labels": [{"team": "a", NODE_LABEL: "other"}]});
    let labels = &request(&launch, &plugin, config).unwrap()["Labels"];
    assert_eq!((&labels["team"], &labels["com.hashicorp.nomad.task_name"]), (&json!("a"), &json!("web")));
    assert_eq!(labels["com.hashicorp.nomad.job_id"], Value::Null);
    assert_eq!(labels[NODE_LABEL], NodeFacts::default().id.to_string());
}

#[test]
fn the_task_outranks_the_group_and_the_node() {
    let dns = Dns { servers: vec!["10.0.0.1".into()], searches: vec!["group".into()], options: Vec::new() };
    let config =
        json!({"dns_servers": ["10.0.0.2"], "logging": [{"type": "journald", "config": [{"tag": "t"}]}]});
    let launch = TaskLaunch { dns: Some(dns), ..launch() };
    let host = &request(&launch, &DockerConfig::default(), config).unwrap()["HostConfig"];
    assert_eq!((&host["Dns"], &host["DnsSearch"]), (&json!(["10.0.0.2"]), &json!(["group"])));
    assert_eq!(host["LogConfig"], json!({"Type": "journald", "Config": {"tag": "t"}}));
    assert_eq!(plain(json!({})).unwrap()["HostConfig"]["LogConfig"]["Config"]["max-size"], "2m");
}

#[test]
fn malformed_values_are_named() {
    for (config, key) in [
        (json!({"image": "a:${missing}"}), "`image`"),
        (json!({"image": "../containers/x"}), "`image`"),
        (json!({"ulimit": {"nofile": "1:many"}}), "`ulimit.nofile`"),
        (json!({"mount": [{"type": "nfs", "target": "/x"}]}), "`mount.type`"),
        (json!({"devices": [{"container_path": "/x"}]}), "`devices.host_path`"),
        (json!({"image_pull_timeout": "soon"}), "`image_pull_timeout`"),
        (json!({"volumes": ["lonely"]}), "SOURCE:TARGET"),
        (json!({"port": ["http"]}), "did you mean `ports`?"),
    ] {
        assert!(plain(config).unwrap_err().contains(key), "{key}");
    }
}
