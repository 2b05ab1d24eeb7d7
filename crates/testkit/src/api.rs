//! Requests to an agent's HTTP API.

use serde_json::{Value, json};

use crate::text;

/// A client of an agent's API.
#[derive(Clone)]
pub struct Api {
    /// As in `NOMAD_ADDR`.
    pub address: String,
    /// Sent as `X-Nomad-Token`, unless it is empty.
    pub token: String,
    http: ureq::Agent,
}

impl Api {
    /// A client of the API at `address`.
    pub fn new(address: &str) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let http = config.timeout_global(Some(crate::PATIENCE)).build().into();
        Self { address: address.to_owned(), token: String::new(), http }
    }

    /// Bootstraps ACLs, and uses the management token from then on.
    #[track_caller]
    pub fn bootstrap(&mut self) {
        let token = self.put("/v1/acl/bootstrap", &json!({}));
        self.token = text(&token["SecretID"]).to_owned();
    }

    /// The status and body of a reply, or `None` if there was none.
    pub fn try_request(&self, method: &str, path: &str, body: &str) -> Option<(u16, String)> {
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.address));
        if !self.token.is_empty() {
            request = request.header("X-Nomad-Token", &self.token);
        }
        let mut reply = self.http.run(request.body(body).ok()?).ok()?;
        let body = reply.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
        Some((reply.status().as_u16(), body))
    }

    /// The status and body of a reply.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        self.try_request(method, path, body).unwrap_or_else(|| panic!("no reply to {method} {path}"))
    }

    /// The JSON at `path`, if it can be read.
    pub fn try_get(&self, path: &str) -> Option<Value> {
        let (_, body) = self.try_request("GET", path, "").filter(|(status, _)| *status == 200)?;
        serde_json::from_str(&body).ok()
    }

    /// The JSON at `path`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, "")
    }

    /// The reply to a write that must succeed.
    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Value {
        self.call("PUT", path, &body.to_string())
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &str) -> Value {
        let (status, reply) = self.request(method, path, body);
        assert!((200..300).contains(&status), "{method} {path}: {status} {reply}");
        serde_json::from_str(&reply).unwrap_or_default()
    }
}
