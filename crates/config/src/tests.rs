//! Tests from the text of files to the settings, or to a message.

use std::fs;
use std::path::Path;
use std::time::Duration;

use crate::load::Loader;
use crate::machine::Network;
use crate::{AgentConfig, ConfigError, Loaded, LogLevel, Overrides, load};

const BASE: &str = r#"
data_dir  = "/var/yurta"
bind_addr = "127.0.0.1"
server { enabled = true }
client { enabled = true }
"#;

fn merge(files: &[&str], overrides: Overrides) -> Result<Loaded, ConfigError> {
    let mut loader = Loader::new(overrides);
    for (index, text) in files.iter().enumerate() {
        loader.add(&format!("{index}.hcl"), text);
    }
    loader.finish(&Network { interfaces: Vec::new(), look_up: |_| None })
}

#[track_caller]
fn over_base(files: &[&str]) -> Loaded {
    merge(&[&[BASE], files].concat(), Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn assert_refused(files: &[&str], words: &str) {
    let report = merge(files, Overrides::default()).unwrap_err().to_string();
    assert!(report.contains(words) && report.matches("error:").count() == 1, "{report}");
}

const HCL: &str = r#"
log_level = "warn"
ports { http = 80 }
server { job_gc_threshold = "1h30m", job_max_source_size = "2KiB" }
client {
  options = { "driver.allowlist" = "docker, raw_exec" }
  meta { "rack.row" = 7 }
  reserved { reserved_ports = "22,80-81" }
  host_volume "certs" { path = "/etc/ssl", read_only = true }
}
plugin "docker" { config { gc { image = false } } }
vault { default_identity { aud = ["vault.io"], ttl = "1h" } }
"#;

const JSON: &str = r#"{
  "log_level": "warn",
  "ports": {"http": 80},
  "server": [{"job_gc_threshold": "1h30m", "job_max_source_size": "2KiB"}],
  "client": {
    "options": {"driver.allowlist": "docker, raw_exec"},
    "meta": {"rack.row": "7"},
    "reserved": {"reserved_ports": "22,80-81"},
    "host_volume": [{"certs": {"path": "/etc/ssl", "read_only": true}}],
    "host_network": []
  },
  "plugin": {"docker": {"config": {"gc": {"image": false}}}},
  "vault": {"default_identity": {"aud": ["vault.io"], "ttl": "1h"}}
}"#;

#[test]
fn a_file_sets_what_it_names_and_leaves_the_rest() {
    let Loaded { config, warnings } = over_base(&[HCL]);
    assert_eq!(warnings, [""; 0]);
    assert_eq!(config.log_level, LogLevel::Warn);
    assert_eq!(config.endpoints.advertise_http.to_string(), "127.0.0.1:80");
    assert_eq!((config.server.job_gc_threshold.as_secs(), config.server.job_max_source_size), (5400, 2048));
    assert_eq!(config.alloc_dir(), Path::new("/var/yurta/alloc"));
    let client = &config.client;
    assert!(client.options.allows_driver("raw_exec") && !client.options.allows_driver("exec"));
    assert_eq!((&*client.meta["rack.row"], &*client.reserved.reserved_ports), ("7", &[22, 80, 81][..]));
    assert!(client.host_volumes["certs"].read_only);
    assert!(!config.plugins.docker.gc.image && config.plugins.docker.gc.container);
    assert_eq!(
        config.vault.get("default").unwrap().default_identity.as_ref().unwrap().ttl,
        Some(Duration::from_secs(3600))
    );
}

#[test]
fn json_and_a_file_from_windows_mean_the_same() {
    let windows = format!("\u{feff}{}", HCL.replace('\n', "\r\n"));
    assert_eq!(over_base(&[JSON]).config, over_base(&[HCL]).config);
    assert_eq!(over_base(&[&windows]).config, over_base(&[HCL]).config);
}

#[test]
fn later_files_win_key_by_key() {
    let first = r#"region = "a", datacenter = "a", client { servers = ["a"], meta { x = "a", y = "a" } }"#;
    let second = r#"region = "b", datacenter = "", client { servers = ["b:1"], meta { y = "b" } }"#;
    let config = over_base(&[first, second]).config;
    assert_eq!([config.region, config.datacenter], ["b", "a"]);
    assert_eq!(config.client.meta.values().collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(config.client.server_addresses(), ["a:4647", "b:1"]);
}

#[test]
fn where_the_merge_surprises_it_warns() {
    let plugin = |setting| format!("plugin \"docker\" {{ config {{ {setting} }} }}");
    let loaded = over_base(&[
        "server { enabled = false }",
        &plugin("allow_privileged = true"),
        &plugin("pids_limit = 9"),
    ]);
    assert!(loaded.config.server.enabled && !loaded.config.plugins.docker.allow_privileged);
    let expected = [
        "1.hcl:1:10: `server.enabled = false` does not undo an earlier `true`",
        "3.hcl:1:19: this replaces all earlier settings of `plugin.docker`",
    ];
    assert_eq!(loaded.warnings, expected);
}

#[test]
fn flags_win_over_files() {
    let meta = vec![("k".into(), "v".into())];
    let flags = Overrides { data_dir: Some("/flag".into()), rpc_port: Some(1), meta, ..Overrides::default() };
    let config = merge(&[BASE, "data_dir = \"relative\"\nports { rpc = 2 }"], flags).unwrap().config;
    assert_eq!((&*config.data_dir, config.endpoints.rpc.port()), (Path::new("/flag"), 1));
    assert_eq!(config.client.meta["k"], "v");
}

#[test]
fn the_value_of_a_block_flag_arrives_as_it_was_given() {
    for text in ["a\u{a0}e\u{301}\u{1b}\n", r#"a"b\c"#, "pa${ss", r#"${"\}"#] {
        let flags = Overrides { blocks: vec![("consul", "auth", text.to_owned())], ..Overrides::default() };
        assert_eq!(merge(&[BASE], flags).unwrap().config.consul.default.auth.unwrap().0, text);
    }
}

#[test]
fn only_a_block_turns_on_the_drain_at_shutdown() {
    let drains = |value: &str| {
        let file = format!(r#"{{"client": {{"drain_on_shutdown": {value}}}}}"#);
        over_base(&[&file]).config.client.drain_on_shutdown.is_some()
    };
    assert_eq!(["null", "[]", "{}"].map(drains), [false, false, true]);
}

#[test]
fn development_mode_needs_no_file() {
    assert_eq!(
        merge(&[], Overrides { dev: true, ..Overrides::default() }).unwrap().config,
        AgentConfig::dev()
    );
}

#[test]
fn the_exec_driver_has_a_plugin_block_and_a_chroot_env() {
    let file = r#"plugin "exec" { config { default_pid_mode = "host" } }
        client { chroot_env { "/opt/tools" = "/bin" } }"#;
    let AgentConfig { plugins, client, .. } = over_base(&[file]).config;
    assert_eq!(plugins.exec.default_pid_mode, crate::NamespaceMode::Host);
    assert_eq!(plugins.exec.default_ipc_mode, crate::NamespaceMode::Private);
    assert_eq!(client.chroot_env["/opt/tools"], "/bin");
}

#[test]
fn old_options_still_count() {
    let options = r#"client { options {
        "driver.raw_exec.enable" = "1", "docker.volumes.enabled" = true, "docker.caps.whitelist" = "chown,kill"
        "driver.blacklist" = "java"
    } }"#;
    let config = over_base(&[options]).config;
    assert!(config.plugins.raw_exec.enabled && config.plugins.docker.volumes.enabled);
    assert_eq!(config.plugins.docker.allow_caps, ["chown", "kill"]);
    assert!(!config.client.options.allows_driver("java"));
}

#[test]
fn a_key_with_no_effect_is_named_once() {
    let file = "disable_update_check = true\nreporting { address = \"a\" }\nplugin \"dokcer\" {}";
    let expected = [
        "1.hcl:3:8: Yurta has no plugin `dokcer`, so its block has no effect; did you mean `docker`?",
        "2.hcl:1:1: `disable_update_check` has no effect in Yurta",
        "1.hcl:2:13: `reporting.address` has no effect in Yurta",
    ];
    assert_eq!(over_base(&[file, "disable_update_check = true"]).warnings, expected);
}

#[test]
fn a_mistake_is_one_error_that_names_the_way_out() {
    for (file, words) in [
        ("client {\n  node_clas = \"a\"\n}", "unknown key `node_clas` in `client`\n --> 1.hcl:2:3"),
        ("datacentre = \"a\"", "did you mean `datacenter`?"),
        ("ui { enabeld = true }", "did you mean `enabled`?"),
        ("ui { label { text_color = \"red; x\" } }", "must be a CSS color"),
        ("ui { vault { ui_url = \"vault:8200\" } }", "must begin with `http://`"),
        ("ui { content_security_policy { img_src = [\"a; b\"] } }", "one source in each item"),
        ("ui { allowed_hosts = [\"a:4646\"] }", "without a scheme or a port"),
        ("plugin \"docker\" { enabled = true }", "unknown key `enabled` in `plugin.docker`"),
        ("plugin { a = 1 }", "takes one label"),
        ("server = true", "`server` is a block"),
        ("region {}", "`region` is not a block"),
        ("ports { http = 70000 }", "expected a smaller number"),
        ("ports { http = 4647 }", "must differ"),
        ("server { job_gc_interval = \"0s\" }", "a duration above zero"),
        ("server { job_max_priority = 5 }", "from 100 to 32766"),
        ("data_dir = \"data\"", "must be an absolute path\n --> 1.hcl:1:12"),
        ("bind_addr = \"{{ GetPrivateIP }}\"", "no interface of this machine matches"),
        ("client { host_volume \"a\" {} }", "needs an absolute `path`"),
        ("client { node_pool = \"all\" }", "cannot be `all`"),
        ("client { servers = [\"provider=aws tag_key=a\"] }", "asks no cloud"),
        ("http_api_response_headers { \"a b\" = \"c\" }", "invalid header"),
        ("server {", "never closed"),
    ] {
        assert_refused(&[BASE, file], words);
    }
    assert_refused(&["bind_addr = \"::1\"\nserver { enabled = true }"], "`data_dir` is required");
}

#[test]
fn the_audit_log_follows_acls_unless_its_block_says_otherwise() {
    let path = |files: &[&str]| over_base(files).config.audit_path();
    let acl = "acl { enabled = true }";
    assert_eq!([path(&[]), path(&[acl, "audit { enabled = false }"])], [None, None]);
    assert_eq!(path(&[acl]).unwrap(), Path::new("/var/yurta/audit/audit.log"));
    let block = r#"audit {
      enabled = true
      sink "a" { delivery_guarantee = "best-effort", mode = "0640", rotate_bytes = 0, path = "/log/a.log" }
      filter "f" { endpoints = ["/v1/var/*"], stages = ["*"], operations = ["PUT"] }
    }"#;
    let audit = over_base(&[block]).config.audit;
    assert_eq!(path(&[block]).unwrap(), Path::new("/log/a.log"));
    assert_eq!((audit.sink().enforced, audit.sink().mode, audit.sink().rotate_bytes), (false, 0o640, None));
    assert_eq!(
        ["PUT", "DELETE"].map(|method| audit.filters["f"].drops("/v1/var/a", "x", method)),
        [true, false]
    );
    assert_refused(&[BASE, r#"audit { sink "a" { type = "syslog" } }"#], "must be \"file\"");
    assert_refused(&[BASE, r#"acl { token_min_expiration_ttl = "48h" }"#], "must not be above");
}

#[test]
fn what_cannot_be_honoured_safely_is_refused() {
    for (file, words) in [
        ("tls { http = true }", "needs `cert_file` and `key_file`"),
        ("tls { rpc = true, cert_file = \"a\", key_file = \"b\" }", "needs `ca_file`"),
        ("tls { tls_min_version = \"1.3\" }", "tls13"),
        ("server { retry_join = [\"provider=aws\"] }", "must list addresses"),
        ("plugin \"docker\" { config { tls { cert = \"a\" } } }", "`tls` cannot be honoured"),
    ] {
        assert_refused(&[BASE, file, "acl { enabled = false }"], words);
    }
}

#[test]
fn a_folder_is_its_configuration_files_in_order() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("b.json", r#"{"region": "b"}"#), ("a.hcl", BASE), ("c.hcl~", "?"), (".#d.hcl", "?")]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(load(&[folder.path().into()], Overrides::default()).unwrap().config.region, "b");
    let report = load(&[folder.path().join("none.hcl")], Overrides::default()).unwrap_err().to_string();
    assert!(report.starts_with("error: cannot read") && !report.contains('\n'), "{report}");
}

#[test]
fn an_artifact_limit_of_zero_is_none() {
    let file =
        r#"client { artifact { http_max_size = "2MB", decompression_size_limit = "0", git_timeout = "0" } }"#;
    let limits = over_base(&[file]).config.client.artifact;
    assert_eq!(limits.http_max_size, Some(2_000_000));
    assert_eq!((limits.decompression_size_limit, limits.git_timeout), (None, None));
}

#[test]
fn the_settings_for_networks_are_read_and_checked() {
    let file = r#"client { cni_path = "/a:/b", bridge_network_subnet_ipv6 = "" }"#;
    let client = over_base(&[file]).config.client;
    assert_eq!((client.cni_path, client.bridge_network_subnet_ipv6), (vec!["/a".into(), "/b".into()], None));
    for (key, value) in [("name", "a/b"), ("subnet", "10.0.0.1/24"), ("subnet_ipv6", "10.0.0.0/24")] {
        let file = format!(r#"client {{ bridge_network_{key} = "{value}" }}"#);
        assert_refused(&[BASE, &file], &format!("bridge_network_{key}"));
    }
}

#[test]
fn a_server_must_pause_between_attempts_to_join() {
    assert_refused(&[BASE, r#"server { retry_interval = "0s" }"#], "must be above zero");
    let flags = Overrides { retry_interval: Some(Duration::ZERO), ..Overrides::default() };
    assert!(merge(&[BASE], flags).unwrap_err().to_string().contains("must be above zero"));
}

#[test]
fn the_flag_for_attempts_to_join_wins_over_the_file() {
    let flags = Overrides { retry_max: Some(2), ..Overrides::default() };
    let loaded = merge(&[BASE, "server { server_join { retry_max = 9 } }"], flags).unwrap();
    assert_eq!(loaded.config.server.joining().retry_max, 2);
}

#[test]
fn more_than_one_scheduler_is_warned_of() {
    let warnings = |count| over_base(&[&format!("server {{ num_schedulers = {count} }}")]).warnings.concat();
    assert_eq!([warnings(0), warnings(1)], ["", ""]);
    assert!(warnings(4).starts_with("1.hcl:1") && warnings(4).contains("counts as 1"), "{}", warnings(4));
}

#[test]
fn the_compatibility_page_lists_every_key() {
    use yurta_testkit::compatibility::{PRESENT, Status, Table};
    let page = Table::read("Configuration", ".");
    page.assert_lists(PRESENT, <AgentConfig as crate::reader::Setting>::keys(""));
    page.assert_lists(&[Status::Missing], crate::inert::paths());
}

#[test]
fn the_places_that_logs_and_metrics_go_to_are_checked() {
    let config = over_base(&["log_file = \"/var/log/\"\nsyslog_facility = \"local3\""]).config;
    assert_eq!((config.log_path(), config.syslog_facility.0), (Some("/var/log/nomad.log".into()), 19));
    assert_refused(&[BASE, r#"syslog_facility = "LOCAL8""#], "a facility such as");
    assert_refused(&[BASE, r#"telemetry { statsd_address = "stats" }"#], "a host and a UDP port");
}
