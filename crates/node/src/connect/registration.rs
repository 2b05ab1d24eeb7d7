//! The `Connect` member of a service's registration.

use serde_json::{Map, Value, json};
use yurta_job::{Proxy, Service, SidecarService, Upstream};
use yurta_model::{Allocation, PortMapping};

/// Where a service is registered.
pub(crate) struct Site<'a> {
    pub(crate) allocation: &'a Allocation,
    /// The service's own ID in Consul.
    pub(crate) id: &'a str,
    pub(crate) fill: &'a dyn Fn(&str) -> String,
}

/// `None` for a service outside the mesh. The error says which port is missing.
pub(crate) fn registration(service: &Service, site: &Site<'_>) -> Result<Option<Value>, String> {
    let Some(connect) = &service.connect else { return Ok(None) };
    Ok(match &connect.sidecar_service {
        Some(sidecar) => Some(json!({"SidecarService": site.tidy(site.sidecar(service, sidecar)?)})),
        None => connect.native.then(|| json!({"Native": true})),
    })
}

impl Site<'_> {
    fn port(&self, label: &str) -> Result<&PortMapping, String> {
        let found = self.allocation.allocated_resources.shared.ports.iter().find(|port| port.label == label);
        found
            .ok_or_else(|| format!("its sidecar names the port {label:?}, which the group's `network` lacks"))
    }

    fn sidecar(&self, service: &Service, sidecar: &SidecarService) -> Result<Value, String> {
        let made_up = format!("connect-proxy-{}", service.name);
        let port = self.port(if sidecar.port.is_empty() { &made_up } else { &sidecar.port })?;
        let mut checks =
            vec![json!({"Name": format!("Connect Sidecar Aliasing {}", self.id), "AliasService": self.id})];
        if !sidecar.disable_default_tcp_check {
            checks.push(json!({"Name": "Connect Sidecar Listening", "Interval": "10s", "TCP": crate::task::address(port)}));
        }
        let proxy = self.proxy(service, &sidecar.proxy.clone().unwrap_or_default(), port)?;
        Ok(json!({
            "Address": port.host_ip, "Port": port.value, "Tags": sidecar.tags, "Meta": sidecar.meta,
            "Checks": checks, "Proxy": proxy,
        }))
    }

    fn proxy(&self, service: &Service, proxy: &Proxy, port: &PortMapping) -> Result<Value, String> {
        let mut paths = Vec::new();
        for path in proxy.expose.iter().flat_map(|expose| &expose.paths) {
            paths.push(json!({
                "Path": path.path, "Protocol": path.protocol, "LocalPathPort": path.local_path_port,
                "ListenerPort": self.port(&path.listener_port)?.inner(),
            }));
        }
        // Consul would take the port that is advertised, which the proxy beside the service cannot reach it on.
        let local_port = match proxy.local_service_port {
            0 => self.port(&service.port_label).map_or(0, PortMapping::inner),
            given => given,
        };
        Ok(json!({
            "LocalServiceAddress": proxy.local_service_address,
            "LocalServicePort": local_port,
            "Upstreams": Vec::from_iter(proxy.upstreams.iter().map(upstream)),
            "Expose": {"Paths": paths},
            "Config": self.config(proxy, port),
        }))
    }

    fn config(&self, proxy: &Proxy, port: &PortMapping) -> Map<String, Value> {
        let mut config = Map::from_iter(proxy.config.clone());
        config.entry("bind_address").or_insert(json!(if port.host_ip.contains(':') {
            "::"
        } else {
            "0.0.0.0"
        }));
        config.entry("bind_port").or_insert(json!(port.inner()));
        if let Value::Array(tags) = config.entry("envoy_stats_tags").or_insert(json!([])) {
            let Allocation { id, task_group, job_id, namespace, .. } = self.allocation;
            for (name, value) in [
                ("alloc_id", &id.to_string()),
                ("group", task_group),
                ("job", job_id),
                ("namespace", namespace),
            ] {
                let prefix = format!("nomad.{name}=");
                if !tags.iter().any(|tag| tag.as_str().is_some_and(|tag| tag.starts_with(&prefix))) {
                    tags.push(json!(prefix + value));
                }
            }
        }
        config
    }

    /// Fills in `${...}`, and leaves out what is unset, since Consul refuses keys that are newer than itself.
    fn tidy(&self, json: Value) -> Value {
        let is_set = |json: &Value| ![json!(""), json!(0), json!([]), json!({})].contains(json);
        match json {
            Value::Array(items) => items.into_iter().map(|item| self.tidy(item)).collect(),
            Value::Object(members) => {
                let tidied = members.into_iter().map(|(key, member)| match key.as_str() {
                    // These are the job's own, in which a zero means something.
                    "Config" | "Meta" => (key, self.filled(member)),
                    _ => (key, self.tidy(member)),
                });
                tidied.filter(|(_, member)| is_set(member)).collect()
            }
            other => self.filled(other),
        }
    }

    fn filled(&self, json: Value) -> Value {
        match json {
            Value::String(text) => (self.fill)(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.filled(item)).collect(),
            Value::Object(members) => members.into_iter().map(|(key, it)| (key, self.filled(it))).collect(),
            other => other,
        }
    }
}

fn upstream(upstream: &Upstream) -> Value {
    json!({
        "DestinationName": upstream.destination_name,
        "DestinationNamespace": upstream.destination_namespace,
        "DestinationPeer": upstream.destination_peer,
        "DestinationPartition": upstream.destination_partition,
        "DestinationType": upstream.destination_type,
        "Datacenter": upstream.datacenter,
        "LocalBindAddress": upstream.local_bind_address,
        "LocalBindPort": upstream.local_bind_port,
        "LocalBindSocketPath": upstream.local_bind_socket_path,
        "LocalBindSocketMode": upstream.local_bind_socket_mode,
        "MeshGateway": {"Mode": upstream.mesh_gateway.mode},
        "Config": upstream.config,
    })
}

#[cfg(test)]
mod tests {
    use yurta_job::{Connect, Expose, ExposePath};

    use super::*;

    fn register(proxy: Proxy) -> Result<Option<Value>, String> {
        let mut allocation = Allocation::default();
        let port = |(label, value, to): (&str, _, _)| PortMapping {
            label: label.into(),
            value,
            to,
            host_ip: "10.0.0.1".into(),
        };
        std::sync::Arc::make_mut(&mut allocation.allocated_resources).shared.ports =
            [("connect-proxy-api", 20_001, -1), ("http", 20_002, 80)].map(port).into();
        let sidecar_service = Some(SidecarService { proxy: Some(proxy), ..Default::default() });
        let connect = Some(Connect { sidecar_service, ..Default::default() });
        let service =
            Service { name: "api".into(), port_label: "http".into(), connect, ..Default::default() };
        registration(
            &service,
            &Site { allocation: &allocation, id: "id", fill: &|text| text.replace("${X}", "db") },
        )
    }

    #[test]
    fn a_sidecar_is_advertised_outside_and_speaks_to_its_service_inside() {
        let upstreams =
            vec![Upstream { destination_name: "${X}".into(), local_bind_port: 5000, ..Default::default() }];
        let config =
            [("timeout_ms".into(), json!(0)), ("envoy_stats_tags".into(), json!(["nomad.job=j"]))].into();
        let sidecar =
            &register(Proxy { upstreams, config, ..Default::default() }).unwrap().unwrap()["SidecarService"];
        assert_eq!(
            (&sidecar["Port"], &sidecar["Checks"][1]["TCP"]),
            (&json!(20_001), &json!("10.0.0.1:20001"))
        );
        let proxy = &sidecar["Proxy"];
        assert_eq!(proxy["Upstreams"], json!([{"DestinationName": "db", "LocalBindPort": 5000}]));
        assert_eq!(
            [&proxy["LocalServicePort"], &proxy["Config"]["bind_port"], &proxy["Config"]["timeout_ms"]],
            [80, 20_001, 0]
        );
        assert_eq!(proxy["Config"]["envoy_stats_tags"].as_array().unwrap().len(), 4);
        assert!(sidecar.get("Tags").is_none() && proxy.get("Expose").is_none());
    }

    #[test]
    fn an_exposed_path_listens_on_a_port_of_the_group() {
        let exposing = |label: &str| {
            let paths =
                vec![ExposePath { path: "/up".into(), listener_port: label.into(), ..Default::default() }];
            register(Proxy { expose: Some(Expose { paths }), ..Default::default() })
        };
        let found = exposing("http").unwrap().unwrap();
        assert_eq!(
            found["SidecarService"]["Proxy"]["Expose"]["Paths"],
            json!([{"Path": "/up", "ListenerPort": 80}])
        );
        assert!(exposing("htp").unwrap_err().contains("\"htp\""));
    }
}
