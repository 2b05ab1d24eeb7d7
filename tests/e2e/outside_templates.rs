//! Templates and `secret` blocks that read Consul and Vault, against fakes of them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use yurta_testkit::consul::Reply;
use yurta_testkit::{Agent, Consul, IDLE, Signal, alive, batch, service, task, wait_until};

use crate::support::{eager, story, template};

const EAGER_RETRIES: &str = "client {\ntemplate {\nconsul_retry {\nmax_backoff = \"100ms\"\n}\n\
    vault_retry {\nmax_backoff = \"100ms\"\n}\n}\n}";

/// Serves the key `app/color` with blocking queries, and gives the function that sets it from base64.
fn serve_key(consul: &Consul) -> impl Fn(&'static str) + use<> {
    let key = Arc::new((Mutex::new((1, None)), Condvar::new()));
    let served = key.clone();
    consul.answer(move |request| {
        (request.path == "/v1/kv/app/color").then(|| {
            let is_known = |(index, _): &mut (u64, _)| request.parameter("index") == Some(&index.to_string());
            let waited =
                served.1.wait_timeout_while(served.0.lock().unwrap(), Duration::from_secs(1), is_known);
            let (index, value): (u64, Option<&str>) = *waited.unwrap().0;
            let found = value.map(|value| Reply::json(&json!([{"Key": "app/color", "Value": value}])));
            Reply { index, ..found.unwrap_or(Reply::new(404, "")) }
        })
    });
    move |value| {
        let mut state = key.0.lock().unwrap();
        *state = (state.0 + 1, Some(value));
        key.1.notify_all();
    }
}

/// Runs a task that notes `$VALUE` at each start.
fn submit(agent: &Agent, value: &str, more: &str) {
    let env = template(&format!("VALUE={value}"), "secrets/env", "env = true");
    agent
        .submit(&service("app", &task("main", &format!("echo $VALUE >> local/seen; {IDLE}"), &(env + more))));
}

fn wait_story(agent: &Agent, alloc: &str, words: &str) {
    wait_until(words, || story(agent, alloc).contains(words));
}

#[test]
fn a_task_follows_a_key_and_outlasts_an_outage_and_its_agent() {
    let consul = Consul::fake();
    let set = serve_key(&consul);
    let mut agent = eager().config(&consul.config()).config(EAGER_RETRIES).start();
    submit(&agent, r#"{{ key "app/color" }}"#, "");
    let alloc = agent.wait_alloc("app", "pending");
    wait_story(&agent, &alloc, r#"Missing: Consul key "app/color""#);
    set("cmVk");
    agent.wait_file(&alloc, "main/local/seen", "red\n");
    let pid = agent.pid(&alloc, "main");

    consul.set_down(true);
    wait_story(&agent, &alloc, r#"Cannot refresh: Consul key "app/color" (cannot reach Consul"#);
    agent.end(Signal::KILL);
    agent.start_again();
    wait_story(&agent, &alloc, r#"Missing: Consul key "app/color" (cannot reach Consul"#);
    assert!(alive(pid));
    set("Ymx1ZQ==");
    consul.set_down(false);
    agent.wait_file(&alloc, "main/local/seen", "red\nblue\n");

    let reads: Vec<_> = consul.seen().into_iter().filter(|it| it.path.starts_with("/v1/kv")).collect();
    assert!(reads.iter().any(|read| read.parameter("index").is_some()));
    assert!(reads.iter().all(|read| read.token.is_empty()), "the agent's token is not lent unasked");
}

#[test]
fn the_agents_token_is_lent_when_the_node_says_so() {
    let consul = Consul::fake();
    serve_key(&consul)("cmVk");
    let lending = "client {\ntemplate {\nuse_client_consul_token = true\n}\n}";
    let agent = eager().config(&consul.config()).config(lending).start();
    submit(&agent, r#"{{ key "app/color" }}"#, "");
    agent.wait_alloc("app", "running");
    let read = consul.seen().into_iter().find(|it| it.path.starts_with("/v1/kv"));
    assert_eq!(read.unwrap().token, Consul::ROOT_TOKEN);
}

/// A Vault that issues numbered passwords at `db/creds/app`.
#[derive(Default)]
struct Issuer {
    issued: AtomicU64,
    renewals: AtomicU64,
    has_lost_leases: AtomicBool,
}

impl Issuer {
    fn reply(&self, path: &str) -> Option<Value> {
        Some(match path.strip_prefix("/v1/")? {
            "sys/health" => json!({"version": "1.20.0", "cluster_id": "a", "cluster_name": "a"}),
            "auth/jwt-nomad/login" | "auth/token/renew-self" => {
                json!({"auth": {"client_token": "t", "accessor": "a", "lease_duration": 3600, "renewable": true}})
            }
            "sys/internal/ui/mounts/kv/app" => {
                json!({"data": {"type": "kv", "path": "kv/", "options": {"version": "2"}}})
            }
            "kv/data/app" => json!({"data": {"data": {"user": "ann"}}}),
            "db/creds/app" => {
                let number = self.issued.fetch_add(1, Ordering::SeqCst) + 1;
                json!({"lease_id": "db/1", "lease_duration": 2, "renewable": true, "data": {"password": number}})
            }
            "sys/leases/renew" if !self.has_lost_leases.swap(false, Ordering::SeqCst) => {
                self.renewals.fetch_add(1, Ordering::SeqCst);
                json!({"lease_duration": 16, "renewable": true})
            }
            _ => return None,
        })
    }

    /// The front of a fake Consul serves any HTTP.
    fn serve() -> (Arc<Self>, Consul, Agent) {
        let (issuer, front) = (Arc::new(Self::default()), Consul::fake());
        let served = issuer.clone();
        front.answer(move |request| served.reply(&request.path).as_ref().map(Reply::json));
        let config = format!(
            "vault {{\nenabled = true\naddress = \"http://{}\"\ndefault_identity {{\naud = [\"vault.io\"]\n}}\n}}\n\
             client {{\noptions = {{\n\"fingerprint.denylist\" = \"consul\"\n}}\n}}",
            front.address
        );
        (issuer, front, eager().config(&config).config(EAGER_RETRIES).start())
    }
}

#[test]
fn a_lease_outlives_the_agent_and_is_replaced_once_it_is_lost() {
    let (vault, _front, mut agent) = Issuer::serve();
    submit(&agent, r#"{{ with secret "db/creds/app" }}{{ .Data.password }}{{ end }}"#, "vault {}");
    let alloc = agent.wait_alloc("app", "running");
    let shelf = agent.dir().join(format!("data/alloc/{alloc}/main/secrets/.vault_leases"));
    let first = std::fs::read(&shelf).unwrap();
    wait_until("a renewal", || {
        vault.renewals.load(Ordering::SeqCst) > 0 && std::fs::read(&shelf).unwrap() != first
    });
    let issued = vault.issued.load(Ordering::SeqCst);
    agent.end(Signal::KILL);
    vault.has_lost_leases.store(true, Ordering::SeqCst);
    agent.start_again();
    wait_until("a new password", || {
        agent.cat(&alloc, "main/local/seen").ends_with(&format!("{}\n", issued + 1))
    });
    assert!(!vault.has_lost_leases.load(Ordering::SeqCst), "the next agent tried the lease first");
}

#[test]
fn secret_blocks_fill_in_fields_and_are_no_variables() {
    let (_vault, _front, agent) = Issuer::serve();
    agent.api.put("/v1/var/nomad/jobs/app", &json!({"Items": {"password": "hush"}}));
    let blocks = r#"
        vault {}
        secret "own" {
          provider = "nomad"
          path     = "nomad/jobs/app"
        }
        secret "kv" {
          provider = "vault"
          path     = "kv/app"
          config { engine = "kv_v2" }
        }
        env { LOGIN = "${secret.kv.user}:${secret.own.password}" }"#;
    let script =
        "echo $LOGIN ${secret.kv.user} $(tr '\\0' '\\n' < /proc/$$/environ | grep -c ^secret) > local/seen";
    agent.submit(&batch("app", &task("main", script, blocks)));
    assert_eq!(agent.cat(&agent.wait_alloc("app", "complete"), "main/local/seen"), "ann:hush ann 0\n");
}

#[test]
fn a_task_without_a_vault_block_says_why_it_waits() {
    let agent = eager().start();
    let job = service("app", &task("main", IDLE, &template(r#"{{ secret "kv/app" }}"#, "local/out", "")));
    let said = agent.cli_with(&["job", "run", "-detach", "-"], &job);
    assert!((said.stdout + &said.stderr).contains("unless the task gets a `vault` block"));
    let alloc = agent.wait_alloc("app", "pending");
    wait_story(&agent, &alloc, r#"Missing: Vault secret "kv/app" (the task has no `vault` block)"#);
}
