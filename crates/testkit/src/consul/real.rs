//! The `consul` on the `PATH`, confined to loopback.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Consul, Reply, Request};
use crate::{Running, free_port, wait_until};

pub(super) struct Real {
    process: Option<Running>,
    folder: TempDir,
    port: u16,
}

impl Real {
    /// Starts it with the keys of `more` laid over the usual ones.
    pub(super) fn start(more: &Value) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let ports = json!({
            "http": port, "server": free_port(), "serf_lan": free_port(), "serf_wan": free_port(), "dns": -1, "grpc": -1,
        });
        // Left to itself it would ask its makers for news of releases.
        let config = json!({
            "bind_addr": "127.0.0.1",
            "client_addr": "127.0.0.1",
            "disable_update_check": true,
            "ports": ports,
            "acl": {
                "enabled": true,
                "default_policy": "deny",
                "tokens": {"master": Consul::ROOT_TOKEN, "agent": Consul::ROOT_TOKEN},
            },
        });
        std::fs::write(folder.path().join("1.json"), config.to_string()).unwrap();
        std::fs::write(folder.path().join("2.json"), more.to_string()).unwrap();
        let mut real = Self { process: None, folder, port };
        real.restart();
        real
    }

    pub(super) fn port(&self) -> u16 {
        self.port
    }

    /// It keeps nothing on disk, so it comes back empty.
    pub(super) fn restart(&mut self) {
        self.process = None;
        let mut command = Command::new("consul");
        command.args(["agent", "-dev", "-config-dir"]).arg(self.folder.path()).env("CHECKPOINT_DISABLE", "1");
        self.process = Some(Running::start(&mut command, &self.folder.path().join("consul.log")));
        let probe = Request::new("GET", "/v1/acl/tokens", Consul::ROOT_TOKEN, String::new());
        wait_until("Consul's ACL system", || {
            relay(self.port, &probe).is_some_and(|reply| reply.status == 200)
        });
    }
}

/// Passes a request on. Jobs with services ask for Consul 1.8, so 1.7.3 is made to pass for that.
pub(super) fn relay(port: u16, request: &Request) -> Option<Reply> {
    let Request { method, path, query, token, body } = request;
    let http: ureq::Agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let sent = ureq::http::Request::builder().method(method.as_str()).header("X-Consul-Token", token);
    let sent = sent.uri(format!("http://127.0.0.1:{port}{path}?{query}")).body(body.as_str()).ok()?;
    let mut reply = http.run(sent).ok()?;
    let index = reply.headers().get("X-Consul-Index").and_then(|index| index.to_str().ok()?.parse().ok());
    let mut body = reply.body_mut().read_to_string().ok()?;
    if path == "/v1/agent/self" {
        body = body.replace("\"1.7.3\"", "\"1.8.0\"");
    }
    Some(Reply { status: reply.status().as_u16(), index: index.unwrap_or(0), body })
}
