//! A Consul for an agent to talk to: a real one or a fake, behind a front that a test can watch and break.

mod fake;
mod real;

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::front::Front;
pub use crate::front::{Reply, Request};
use crate::{text, wait_for};
use fake::Fake;
use real::Real;

/// Keeps an agent from any Consul that the machine may have, by pointing it at a socket in `folder` that is not there.
pub fn keep_away(agent: &mut Command, folder: &Path) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CONSUL_")) {
        agent.env_remove(name);
    }
    agent.env("CONSUL_HTTP_ADDR", format!("unix://{}/no-consul", folder.display()));
}

/// A Consul on loopback. Declare it before the agents that use it, so that it outlives them.
pub struct Consul {
    /// Where agents reach it.
    pub address: SocketAddr,
    front: Front,
    /// `None` for a fake.
    real: Option<Real>,
}

impl Consul {
    /// A token that may do anything.
    pub const ROOT_TOKEN: &str = "5f1d3a52-6a0e-4d2b-9c57-0b7c1e2a9d44";

    /// One that knows services and their checks, and says 404 to whatever [`Consul::answer`] does not add.
    pub fn fake() -> Self {
        let fake = Mutex::new(Fake::default());
        let consul = Self::before(None);
        consul.answer(move |request| Some(fake.lock().unwrap().answer(request)));
        consul
    }

    /// The `consul` on the `PATH`, with ACLs that deny by default.
    pub fn real() -> Self {
        Self::real_with(&json!({}))
    }

    /// As [`Consul::real`], with more configuration.
    pub fn real_with(config: &Value) -> Self {
        let real = Real::start(config);
        let port = real.port();
        let consul = Self::before(Some(real));
        consul.answer(move |request| real::relay(port, request));
        consul
    }

    fn before(real: Option<Real>) -> Self {
        let front = Front::start();
        Self { address: front.address, front, real }
    }

    /// The configuration of an agent that uses it for its jobs, and does not advertise itself.
    pub fn config(&self) -> String {
        let (address, token) = (self.address, Self::ROOT_TOKEN);
        format!(
            "consul {{\naddress = \"{address}\"\ntoken = \"{token}\"\nauto_advertise = false\n}}\n\
             client {{\noptions = {{\n\"fingerprint.denylist\" = \"vault\"\n}}\n}}\n"
        )
    }

    /// Has `answer` asked before all earlier ones. It may block: each request has its own thread.
    pub fn answer(&self, answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.front.add(answer);
    }

    /// While it is down, agents get no answer. [`Consul::call`] still works.
    pub fn set_down(&self, is_down: bool) {
        self.front.set_down(is_down);
    }

    /// Starts a real one again, without anything that it was told.
    pub fn restart(&mut self) {
        self.real.as_mut().expect("only a real Consul restarts").restart();
    }

    /// The requests that agents have made.
    pub fn seen(&self) -> Vec<Request> {
        self.front.seen()
    }

    /// The answer to a request of the test's own, which is not recorded.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, token: &str, body: &str) -> Reply {
        self.front.answer(&Request::new(method, path, token, body.to_owned())).expect("an answer from Consul")
    }

    /// The JSON answer to an operator's request that must succeed. A null `body` is none.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = self.request(method, path, Self::ROOT_TOKEN, &body);
        assert_eq!(reply.status, 200, "{method} {path}: {}", reply.body);
        serde_json::from_str(&reply.body).unwrap_or_default()
    }

    /// The instances of the service `name`.
    pub fn services(&self, name: &str) -> Vec<Value> {
        self.listed("services", "Service", name)
    }

    /// Waits for exactly one instance of the service `name`.
    #[track_caller]
    pub fn wait_service(&self, name: &str) -> Value {
        wait_for(&format!("the service {name}"), || {
            <[Value; 1]>::try_from(self.services(name)).ok().map(|[it]| it)
        })
    }

    /// The checks that are called `name`.
    pub fn checks(&self, name: &str) -> Vec<Value> {
        self.listed("checks", "Name", name)
    }

    /// Waits for checks called `name` in a fake, and gives them this status as a probe would.
    #[track_caller]
    pub fn set_checks(&self, name: &str, status: &str) {
        for check in wait_for("a check", || Some(self.checks(name)).filter(|found| !found.is_empty())) {
            let path = format!("/v1/agent/check/update/{}", text(&check["CheckID"]));
            self.call("PUT", &path, &json!({"Status": status, "Output": format!("it is {status}")}));
        }
    }

    fn listed(&self, what: &str, key: &str, name: &str) -> Vec<Value> {
        let all = self.call("GET", &format!("/v1/agent/{what}"), &Value::Null);
        all.as_object()
            .into_iter()
            .flat_map(|all| all.values())
            .filter(|it| it[key] == name)
            .cloned()
            .collect()
    }
}
