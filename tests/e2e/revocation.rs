//! The revocation ledger and Consul's tokens, against fakes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use yurta_testkit::consul::{Reply, Request};
use yurta_testkit::{
    Agent, Cluster, Consul, FakeVault, IDLE, Signal, items, service, task, text, wait_for, wait_until,
};

use crate::support::{ledger, recording};

/// The secret of each accessor.
type Tokens = Arc<Mutex<BTreeMap<String, String>>>;

/// A Consul that keeps tokens, and answers as 1.15 does.
fn consul_with_acls() -> (Consul, Tokens) {
    let (consul, made) = (Consul::fake(), AtomicU16::new(0));
    let tokens = Tokens::new(Mutex::new([("root".into(), Consul::ROOT_TOKEN.into())].into()));
    let shared = tokens.clone();
    consul.answer(move |request: &Request| {
        let (mut tokens, path) = (shared.lock().unwrap(), request.path.strip_prefix("/v1/acl/")?);
        let caller = tokens.iter().find(|(_, secret)| **secret == request.token).map(|(id, _)| id.clone());
        let accessor = match (request.method.as_str(), path, caller) {
            ("POST", "login", _) | ("PUT", "token", Some(_)) => {
                let count = made.fetch_add(1, Ordering::SeqCst) + 1;
                let accessor =
                    request.json()["AccessorID"].as_str().map_or(format!("login{count}"), Into::into);
                tokens.insert(accessor.clone(), format!("hush{count}"));
                accessor
            }
            ("DELETE", _, caller) => {
                let removed = caller.and_then(|_| tokens.remove(path.trim_start_matches("token/")));
                return Some(
                    removed
                        .map_or(Reply::new(404, "Cannot find token to delete"), |_| Reply::new(200, "true")),
                );
            }
            ("POST", "logout", Some(caller)) => {
                return tokens.remove(&caller).map(|_| Reply::new(200, "true"));
            }
            ("GET", "token/self", Some(caller)) => caller,
            ("GET", _, Some(_)) => path.trim_start_matches("token/").to_owned(),
            _ => String::new(),
        };
        let found = tokens.get(&accessor).map(|secret| json!({"AccessorID": accessor, "SecretID": secret}));
        Some(found.map_or(Reply::new(403, "ACL not found"), |token| Reply::json(&token)))
    });
    (consul, tokens)
}

fn native(in_task: &str) -> String {
    let connect = "network {\nport \"http\" {}\n}\nservice {\nname = \"api\"\nport = \"http\"\nconnect {\nnative = true\n}\n}\n";
    let script =
        format!("printf %s $CONSUL_HTTP_TOKEN > local/token; printf %s $CONSUL_TOKEN > local/own; {IDLE}");
    service("app", &format!("{connect}{}", task("main", &script, in_task)))
}

fn stop(agent: &Agent) {
    agent.cli(&["job", "stop", "-detach", "app"]).exits(0);
    agent.wait_alloc("app", "complete");
}

fn wait_entry(agent: &Agent, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for("an entry of the ledger", || ledger(agent).into_iter().find(&holds))
}

#[test]
fn a_service_token_that_consul_has_lost_is_replaced_and_not_chased() {
    let (consul, tokens) = consul_with_acls();
    let agent = crate::agent().config(&consul.config()).start();
    agent.deploy(&native(""));
    let alloc = agent.wait_alloc("app", "running");
    agent.wait_file(&alloc, "main/local/token", "hush1");
    let made = consul.seen().into_iter().find(|it| it.method == "PUT" && it.path == "/v1/acl/token").unwrap();
    assert_eq!(made.json()["ServiceIdentities"], json!([{"ServiceName": "api"}]));

    tokens.lock().unwrap().retain(|accessor, _| accessor == "root");
    agent.wait_file(&alloc, "main/local/token", "hush2");
    agent.wait_event(&alloc, "main", "new Consul token acquired");
    assert_eq!(ledger(&agent).len(), 1);

    tokens.lock().unwrap().retain(|accessor, _| accessor == "root");
    stop(&agent);
    wait_until("nothing to be left", || ledger(&agent).is_empty() && tokens.lock().unwrap().len() == 1);
}

#[test]
fn identities_log_in_and_out() {
    let (consul, tokens) = consul_with_acls();
    let identities = "consul {\nservice_auth_method = \"services\"\nservice_identity { aud = [\"consul.io\"] }\n\
        task_identity { aud = [\"consul.io\"] }\n}";
    let agent = crate::agent().config(&consul.config()).config(identities).start();
    agent.deploy(&native("consul {}"));
    let alloc = agent.wait_alloc("app", "running");
    agent.pid(&alloc, "main");
    let token_of = |key: &str, name: &str| {
        let entry = wait_entry(&agent, |entry| entry[key] == name);
        tokens.lock().unwrap()[text(&entry["Accessor"])].clone()
    };
    let of_service = token_of("Service", "main-api-http");
    assert_eq!(agent.cat(&alloc, "main/local/token"), of_service);
    assert_eq!(agent.cat(&alloc, "main/local/own"), token_of("Task", "main"));
    consul.wait_service("api");
    assert!(consul.seen().iter().any(|it| it.path.ends_with("/service/register") && it.token == of_service));
    let logins = consul.seen().into_iter().filter(|it| it.path == "/v1/acl/login");
    let mut methods: Vec<_> = logins.map(|it| text(&it.json()["AuthMethod"]).to_owned()).collect();
    methods.sort();
    assert_eq!(methods, ["nomad-workloads", "services"]);

    stop(&agent);
    wait_until("nothing to be left", || ledger(&agent).is_empty() && tokens.lock().unwrap().len() == 1);
    let seen = consul.seen();
    let last = seen
        .iter()
        .rfind(|it| it.path.contains("/deregister/") || it.token == of_service && it.method == "POST");
    assert_eq!(last.unwrap().path, "/v1/acl/logout");
}

#[test]
fn a_dead_servers_token_parks_the_entry_until_a_reload_brings_another() {
    let (consul, tokens) = consul_with_acls();
    let agent = crate::agent().config(&consul.config()).start();
    agent.deploy(&native(""));
    tokens.lock().unwrap().insert("root".into(), "another".into());
    stop(&agent);
    let entry = wait_entry(&agent, |entry| entry["Parked"] == true);
    assert!(text(&entry["LastError"]).contains("consul.token"), "{entry}");
    let gauges = items(&agent.api.get("/v1/metrics")["Gauges"]);
    let is_parked =
        |it: &&Value| it["Name"] == "nomad.yurta.revocations.parked" && it["Labels"]["issuer"] == "consul";
    assert_eq!(gauges.iter().find(is_parked).unwrap()["Value"], 1.0);

    agent.reload("consul { token = \"another\" }");
    wait_until("nothing to be left", || ledger(&agent).is_empty() && tokens.lock().unwrap().len() == 1);
}

#[test]
fn a_debt_outlives_collection_a_change_of_key_and_a_crash_and_is_logged_once() {
    let vault = FakeVault::start(3600);
    let mut agent = crate::agent().config(&vault.config()).start();
    agent.deploy(&service("app", &recording("main", "")));
    vault.set_down(true);
    stop(&agent);
    let id = text(&wait_entry(&agent, |entry| entry["Attempts"].as_u64() >= Some(2))["ID"]).to_owned();
    assert_eq!(agent.log().matches("a revocation failed").count(), 1);
    wait_until("the allocation to be collected", || {
        agent.cli(&["system", "gc"]).exits(0);
        items(&agent.api.get("/v1/allocations")).is_empty()
    });

    let key = text(&agent.api.get("/v1/operator/keyring/keys")[0]["KeyID"]).to_owned();
    let remove = || agent.api.request("DELETE", &format!("/v1/operator/keyring/key/{key}"), "");
    agent.api.put("/v1/operator/keyring/rotate", &json!({}));
    assert!(remove().1.contains(&id));
    agent.api.put("/v1/operator/keyring/rotate?full=true", &json!({}));
    wait_until("the old key to be free", || remove().0 == 200);

    agent.end(Signal::KILL);
    agent.start_again();
    assert!(agent.cli(&["operator", "revocation", "list"]).exits(0).contains("accessor1"));
    vault.set_down(false);
    agent.cli(&["operator", "revocation", "retry", "-all"]).exits(0);
    wait_until("nothing to be left", || ledger(&agent).is_empty() && vault.valid().is_empty());
}

#[test]
fn only_an_operator_forgets_an_entry_and_that_is_audited() {
    let vault = FakeVault::start(3600);
    vault.answer(|request| request.path.ends_with("/revoke-self").then(|| Reply::new(400, "not today")));
    let mut agent = crate::agent().config(&vault.config()).config("acl { enabled = true }").start();
    let stranger = agent.api.clone();
    agent.api.bootstrap();
    agent.deploy(&service("app", &recording("main", "")));
    let id = text(&ledger(&agent)[0]["ID"]).to_owned();
    let forget =
        |flags: &[&str]| agent.cli(&[&["operator", "revocation", "forget"], flags, &[&id[..8]]].concat());
    assert!(forget(&["-yes"]).stderr.contains("in use"));
    stop(&agent);
    wait_entry(&agent, |entry| entry["Parked"] == true);

    let path = format!("/v1/yurta/revocation/{id}");
    for (method, path) in
        [("GET", "/v1/yurta/revocations"), ("PUT", &format!("{path}/retry")), ("DELETE", &path)]
    {
        assert_eq!(stranger.request(method, path, "").0, 403);
    }
    forget(&[]).exits(1);
    forget(&["-yes"]).exits(0);
    assert!(ledger(&agent).is_empty());
    let audit = std::fs::read_to_string(agent.dir().join("data/audit/audit.log")).unwrap();
    let lines = audit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(lines.filter(|line| line["object"] == *id && line["status"] == 200).count(), 1);
}

#[test]
fn an_older_vault_that_denies_a_token_it_has_lost_is_not_chased() {
    let vault = FakeVault::start(3600);
    let agent = crate::agent().config(&vault.config()).start();
    agent.deploy(&service("app", &recording("main", "change_mode = \"noop\"")));
    let denial = || Reply::new(403, r#"{"errors": ["permission denied"]}"#);
    vault.answer(move |request| request.path.contains("/auth/token/").then(denial));
    stop(&agent);
    wait_until("an empty ledger", || ledger(&agent).is_empty());
}

#[test]
fn a_debt_outlives_its_node_a_restore_from_before_its_key_and_the_leader() {
    let vault = FakeVault::start(3600);
    let mut cluster = Cluster::of(3, || crate::agent().config(&vault.config()).server_only());
    cluster.add_node(crate::agent().config(&vault.config()), cluster.follower());
    let asked = &cluster.servers[cluster.follower()];
    asked.cli(&["operator", "snapshot", "save", "early.snap"]).exits(0);
    asked.api.put("/v1/operator/keyring/rotate", &json!({}));
    asked.deploy(&service("app", &recording("main", "")));
    vault.set_down(true);
    cluster.nodes[0].end(Signal::KILL);
    asked.cli(&["operator", "snapshot", "restore", "early.snap"]).exits(0);
    wait_entry(asked, |entry| entry["Attempts"].as_u64() >= Some(1));

    let leader = cluster.leader();
    cluster.servers[leader].end(Signal::KILL);
    vault.set_down(false);
    wait_until("the next leader to revoke it", || vault.valid().is_empty());
}
