//! The part of a Consul agent that holds services. It probes nothing: a test says how each check stands.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Reply, Request};
use crate::{items, text};

#[derive(Default)]
pub(super) struct Fake {
    services: BTreeMap<String, Value>,
    checks: BTreeMap<String, Value>,
}

impl Fake {
    pub(super) fn answer(&mut self, request: &Request) -> Reply {
        let path: Vec<_> = request.path.split('/').skip(2).collect();
        match (request.method.as_str(), &path[..]) {
            ("GET", ["agent", "self"]) => Reply::json(&json!({
                "Config": {"Datacenter": "dc1", "NodeName": "fake", "Revision": "abc", "Server": true, "Version": "1.20.0"},
                "DebugConfig": {"ConnectEnabled": true, "GRPCPort": 8502, "GRPCTLSPort": -1, "DNSPort": -1},
            })),
            ("GET", ["agent", "services"]) => Reply::json(&json!(self.services)),
            ("GET", ["agent", "checks"]) => Reply::json(&json!(self.checks)),
            ("GET", ["catalog", "datacenters"]) => Reply::json(&json!(["dc1"])),
            ("GET", ["catalog", "service", name]) => {
                Reply::json(&self.catalog(name, request.parameter("tag")))
            }
            ("PUT", ["agent", "service", "register"]) => self.register(&request.json()),
            ("PUT", ["agent", "service", "deregister", id]) => self.deregister(id),
            ("PUT", ["agent", "check", "update", id]) => self.update(id, &request.json()),
            _ => Reply::new(404, ""),
        }
    }

    fn catalog(&self, name: &str, tag: Option<&str>) -> Value {
        let is_tagged = |service: &Value| tag.is_none_or(|tag| items(&service["Tags"]).contains(&json!(tag)));
        let found = self.services.values().filter(|service| service["Service"] == name && is_tagged(service));
        let entry = |it: &Value| json!({"Address": "127.0.0.1", "ServiceAddress": it["Address"], "ServicePort": it["Port"], "ServiceMeta": it["Meta"]});
        found.map(entry).collect()
    }

    fn register(&mut self, body: &Value) -> Reply {
        let id = text(&body["ID"]);
        let before = self.checks.clone();
        self.checks.retain(|_, check| check["ServiceID"] != id);
        for mut check in items(&body["Checks"]) {
            let key = text(&check["CheckID"]).to_owned();
            let status = check["Status"].as_str().unwrap_or("critical");
            let state = before.get(&key).cloned().unwrap_or(json!({"Status": status, "Output": ""}));
            (check["Status"], check["Output"]) = (state["Status"].clone(), state["Output"].clone());
            check["ServiceID"] = json!(id);
            self.checks.insert(key, check);
        }
        let mut service = body.clone();
        service["Service"] = body["Name"].clone();
        if body["Connect"]["SidecarService"].is_object() {
            let (mut sidecar, id) =
                (body["Connect"]["SidecarService"].clone(), format!("{id}-sidecar-proxy"));
            sidecar["Service"] = json!(format!("{}-sidecar-proxy", text(&body["Name"])));
            (sidecar["ID"], sidecar["Kind"]) = (json!(id), json!("connect-proxy"));
            self.services.insert(id, sidecar);
        }
        self.services.insert(id.to_owned(), service);
        Reply::new(200, "")
    }

    fn deregister(&mut self, id: &str) -> Reply {
        self.checks.retain(|_, check| check["ServiceID"] != id);
        self.services.remove(&format!("{id}-sidecar-proxy"));
        self.services.remove(id).map_or(Reply::new(404, "Unknown service ID"), |_| Reply::new(200, ""))
    }

    fn update(&mut self, id: &str, body: &Value) -> Reply {
        let Some(check) = self.checks.get_mut(id) else { return Reply::new(404, "Unknown check ID") };
        (check["Status"], check["Output"]) = (body["Status"].clone(), body["Output"].clone());
        Reply::new(200, "")
    }
}
