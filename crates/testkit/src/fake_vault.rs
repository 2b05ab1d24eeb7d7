//! The part of Vault that makes and ends tokens. No token expires: a test says when one is lost.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::front::{Front, Reply, Request};

/// A Vault on loopback. Declare it before the agents that use it, so that it outlives them.
pub struct FakeVault {
    front: Front,
    tokens: Arc<Mutex<Tokens>>,
}

#[derive(Default)]
struct Tokens {
    made: usize,
    valid: BTreeSet<String>,
}

impl Tokens {
    fn answer(&mut self, request: &Request, ttl: u32) -> Reply {
        let lease = |token: &str, accessor: String| {
            let auth = json!({"client_token": token, "accessor": accessor, "lease_duration": ttl, "renewable": true});
            Reply::json(&json!({"auth": auth}))
        };
        match request.path.trim_start_matches("/v1/") {
            "sys/health" => Reply::json(&json!({"version": "1.18.0", "cluster_name": "fake"})),
            "auth/jwt-nomad/login" if request.json()["role"] == "missing" => {
                Reply::new(400, r#"{"errors": ["role \"missing\" could not be found"]}"#)
            }
            "auth/jwt-nomad/login" => {
                self.made += 1;
                let token = format!("hvs.hush{}", self.made);
                self.valid.insert(token.clone());
                lease(&token, format!("accessor{}", self.made))
            }
            _ if !self.valid.contains(&request.token) => {
                Reply::new(403, r#"{"errors": ["permission denied", "invalid token"]}"#)
            }
            "auth/token/renew-self" => lease(&request.token, String::new()),
            "auth/token/lookup-self" => Reply::json(&json!({"data": {}})),
            "auth/token/revoke-self" => {
                self.valid.remove(&request.token);
                Reply::new(204, "")
            }
            _ => Reply::new(404, ""),
        }
    }
}

impl FakeVault {
    /// Its tokens are `hvs.hush1` and so on, and are said to last `ttl` seconds. It has any role but `missing`.
    pub fn start(ttl: u32) -> Self {
        let tokens = Arc::<Mutex<Tokens>>::default();
        let vault = Self { front: Front::start(), tokens: tokens.clone() };
        vault.answer(move |request| Some(tokens.lock().unwrap().answer(request, ttl)));
        vault
    }

    /// The agent configuration that uses it.
    pub fn config(&self) -> String {
        crate::vault::config(&format!("http://{}", self.front.address))
    }

    /// Has `answer` asked before all earlier ones.
    pub fn answer(&self, answer: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.front.add(answer);
    }

    /// While it is down, agents get no answer.
    pub fn set_down(&self, is_down: bool) {
        self.front.set_down(is_down);
    }

    /// The requests that it has had for a path that ends in `end`.
    pub fn seen(&self, end: &str) -> Vec<Request> {
        self.front.seen().into_iter().filter(|it| it.path.ends_with(end)).collect()
    }

    /// The tokens that work.
    pub fn valid(&self) -> Vec<String> {
        self.tokens.lock().unwrap().valid.iter().cloned().collect()
    }

    /// Forgets every token, as after a restore.
    pub fn lose_tokens(&self) {
        self.tokens.lock().unwrap().valid.clear();
    }
}
