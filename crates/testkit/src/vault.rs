//! A real Vault on loopback. It needs `vault` on the `PATH`.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Agent, Running, free_port, items, wait_until};

const ROOT_TOKEN: &str = "root";

/// A development server, with KV version 2 at `secret/`. Dropping it ends it.
pub struct Vault {
    /// As in `VAULT_ADDR`.
    pub address: String,
    http: ureq::Agent,
    _process: Running,
    _dir: TempDir,
}

pub(crate) fn config(address: &str) -> String {
    let identity = "default_identity {\naud = [\"vault.io\"]\nttl = \"1h\"\n}";
    let options = "client { options = { \"fingerprint.denylist\" = \"consul\" } }";
    format!("vault {{\nenabled = true\naddress = \"{address}\"\n{identity}\n}}\n{options}")
}

impl Vault {
    /// Starts it and waits until it is unsealed.
    pub fn start() -> Self {
        let (dir, listen) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        let mut command = Command::new("vault");
        command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id", ROOT_TOKEN]);
        command.args(["-dev-listen-address", &listen]).env("HOME", dir.path()).env("CHECKPOINT_DISABLE", "1");
        let mut process = Running::start(&mut command, &dir.path().join("vault.log"));
        process.wait_line("Root Token:");
        let http = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let vault = Self { address: format!("http://{listen}"), http, _process: process, _dir: dir };
        wait_until("Vault's KV store", || {
            vault.request(ROOT_TOKEN, "GET", "secret/config", &Value::Null).0 == 200
        });
        vault
    }

    /// The agent configuration that uses it.
    pub fn config(&self) -> String {
        config(&self.address)
    }

    /// Lets the agent's tasks log in, for tokens that may do anything and are renewed for `period` at a time.
    pub fn trust(&self, agent: &Agent, period: &str) {
        let everything = r#"path "*" { capabilities = ["create", "read", "update", "list"] }"#;
        self.write("sys/policies/acl/tasks", &json!({"policy": everything}));
        self.write("sys/auth/jwt-nomad", &json!({"type": "jwt"}));
        let keys = format!("{}/.well-known/jwks.json", agent.api.address);
        self.write("auth/jwt-nomad/config", &json!({"jwks_url": keys, "default_role": "tasks"}));
        self.add_role("tasks", json!({"token_policies": ["tasks"], "token_period": period}));
    }

    /// Adds a role for workload identities, with these settings of its tokens.
    pub fn add_role(&self, name: &str, mut settings: Value) {
        settings["role_type"] = json!("jwt");
        settings["bound_audiences"] = json!(["vault.io"]);
        settings["user_claim"] = json!("nomad_job_id");
        self.write(&format!("auth/jwt-nomad/role/{name}"), &settings);
    }

    /// The status and JSON of the reply to a request for `path`, which lies below `/v1/`.
    #[track_caller]
    pub fn request(&self, token: &str, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}/v1/{path}", self.address));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let mut reply = self.http.run(request.header("X-Vault-Token", token).body(body).unwrap()).unwrap();
        let text = reply.body_mut().read_to_string().unwrap();
        (reply.status().as_u16(), serde_json::from_str(&text).unwrap_or_default())
    }

    /// The reply to a write by the operator, which must succeed.
    #[track_caller]
    pub fn write(&self, path: &str, body: &Value) -> Value {
        let (status, reply) = self.request(ROOT_TOKEN, "POST", path, body);
        assert!((200..300).contains(&status), "POST {path}: {status} {reply}");
        reply
    }

    /// What Vault knows of a token, if it is valid.
    pub fn lookup(&self, token: &str) -> Option<Value> {
        let (status, mut reply) =
            self.request(ROOT_TOKEN, "POST", "auth/token/lookup", &json!({"token": token}));
        (status == 200).then(|| reply["data"].take())
    }

    /// How many tokens there are, besides the operator's.
    pub fn token_count(&self) -> usize {
        let (_, reply) = self.request(ROOT_TOKEN, "GET", "auth/token/accessors?list=true", &Value::Null);
        items(&reply["data"]["keys"]).len() - 1
    }
}
