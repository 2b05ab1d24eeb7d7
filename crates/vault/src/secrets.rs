//! Secrets and their leases.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{Client, Error, Lease};

/// The routes of a KV v2 engine that a path may already name.
const ROUTES: [&str; 4] = ["data", "metadata", "subkeys", "config"];

/// The kind of engine that serves a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    /// Keys and values without versions.
    KvV1,
    /// Keys and values with versions, mounted at this path, which ends in a slash.
    KvV2(String),
    Other,
}

impl Mount {
    /// Puts `route` after a KV v2 mount, unless the path has one of its own.
    fn route(&self, route: &str, path: &str) -> String {
        let Self::KvV2(mount) = self else { return path.to_owned() };
        let whole = format!("{path}/");
        // The path may start with namespaces that the mount's own leaves out.
        let Some(start) = format!("/{whole}").find(&format!("/{mount}")) else { return path.to_owned() };
        let (mount, rest) = whole.split_at(start + mount.len());
        let is_routed = match rest.split_once('/').unwrap_or_default() {
            (first, "") => first == "config" && route == "data" || first == "metadata" && route == first,
            (first, _) => first != "config" && ROUTES.contains(&first),
        };
        if is_routed {
            path.to_owned()
        } else {
            format!("{mount}{route}/{rest}").trim_end_matches('/').to_owned()
        }
    }
}

impl Client {
    /// Vault tells this to any token that may use the path. A path that it keeps quiet about is taken as written.
    pub async fn mount(&self, token: &str, path: &str) -> Result<Mount, Error> {
        let path = format!("sys/internal/ui/mounts/{}", path.split('?').next().unwrap_or(path));
        let reply: Value = match self.call(Method::GET, &path, Some(token), None).await {
            Err(Error::Denied(_) | Error::NotFound | Error::Refused(_)) => return Ok(Mount::Other),
            other => other?,
        };
        let mount = &reply["data"];
        Ok(match (mount["type"].as_str(), mount["path"].as_str()) {
            (Some("kv" | "generic"), Some(path)) if mount["options"]["version"] == "2" => {
                Mount::KvV2(path.into())
            }
            (Some("kv" | "generic"), _) => Mount::KvV1,
            _ => Mount::Other,
        })
    }

    /// The whole reply to a read of `path`, which may end in a query.
    pub async fn read(&self, token: &str, mount: &Mount, path: &str) -> Result<Value, Error> {
        let (path, query) = path.split_at(path.find('?').unwrap_or(path.len()));
        self.call(Method::GET, &(mount.route("data", path) + query), Some(token), None).await
    }

    /// The whole reply to a write, which is null if Vault has nothing to say.
    pub async fn write(&self, token: &str, mount: &Mount, path: &str, data: Value) -> Result<Value, Error> {
        let path = mount.route("data", path);
        let is_data = matches!(mount, Mount::KvV2(mount) if path.contains(&format!("{mount}data/")));
        let body = if is_data { json!({"data": data}) } else { data };
        self.call(Method::PUT, &path, Some(token), Some(&body)).await
    }

    /// The whole reply to a listing, which is null if nothing is below `path`.
    pub async fn list(&self, token: &str, mount: &Mount, path: &str) -> Result<Value, Error> {
        let path = format!("{}?list=true", mount.route("metadata", path));
        match self.call(Method::GET, &path, Some(token), None).await {
            Err(Error::NotFound) => Ok(Value::Null),
            other => other,
        }
    }

    /// Extends a secret's lease by as much as its engine allows.
    pub async fn renew_lease(&self, token: &str, id: &str) -> Result<Lease, Error> {
        self.call(Method::PUT, "sys/leases/renew", Some(token), Some(&json!({"lease_id": id}))).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kv_v2_path_gets_its_route_once() {
        for (route, written, sent) in [
            ("data", "team/kv/app", "team/kv/data/app"),
            ("data", "team/kv/data/app", "team/kv/data/app"),
            ("data", "team/kv/database/app", "team/kv/data/database/app"),
            ("data", "team/kv/data", "team/kv/data/data"),
            ("data", "team/kv/config/app", "team/kv/data/config/app"),
            ("data", "team/kv/metadata/app", "team/kv/metadata/app"),
            ("data", "east/team/kv/app", "east/team/kv/data/app"),
            ("metadata", "team/kv", "team/kv/metadata"),
            ("metadata", "team/kv/metadata", "team/kv/metadata"),
            ("metadata", "team/kv/app", "team/kv/metadata/app"),
        ] {
            assert_eq!(Mount::KvV2("team/kv/".into()).route(route, written), sent);
            assert_eq!(Mount::KvV1.route(route, written), written);
        }
    }
}
