//! The variables that tell tasks of the mesh. A task's own `env` wins over them.

use std::net::{IpAddr, SocketAddr};

use yurta_config::ConsulConfig;
use yurta_driver::TaskPaths;
use yurta_job::TaskGroup;
use yurta_model::AllocId;

use super::sockets::{self, HTTP_SOCKET};
use super::{Role, envoy, is_isolated, role, tls_files};
use crate::alloc::TaskSpec;
use crate::context::Context;
use crate::task::clean;
use crate::templates::Env;

/// Where every task of the group reaches each upstream.
pub(crate) fn upstreams(group: &TaskGroup) -> Env {
    let all = group.services.iter().filter_map(|service| service.proxy()).flat_map(|proxy| &proxy.upstreams);
    let mut variables = Env::new();
    for upstream in all.filter(|upstream| upstream.local_bind_port > 0) {
        let bound = upstream.local_bind_address.parse().ok().filter(|ip: &IpAddr| !ip.is_unspecified());
        let address = SocketAddr::new(bound.unwrap_or([127, 0, 0, 1].into()), upstream.local_bind_port);
        let values = [
            ("IP", address.ip().to_string()),
            ("PORT", address.port().to_string()),
            ("ADDR", address.to_string()),
        ];
        let name = clean(&upstream.destination_name);
        variables.extend(values.map(|(kind, value)| (format!("NOMAD_UPSTREAM_{kind}_{name}"), value)));
    }
    variables
}

/// What a native task or a proxy needs to reach Consul. Any other task gets nothing.
pub(crate) fn variables(context: &Context, alloc: AllocId, task: &TaskSpec, paths: &TaskPaths) -> Env {
    let group = task.spec.group();
    let Some((role, service)) = role(group, task) else { return Env::new() };
    let Ok(client) = super::client(context, &task.spec, service) else { return Env::new() };
    let mut variables = of_consul(client.config(), is_isolated(group), paths);
    if role == Role::Proxy {
        let ((admin, ready), name) = (envoy::listeners(task), clean(&service.name));
        variables.extend([
            (format!("NOMAD_ENVOY_ADMIN_ADDR_{name}"), admin),
            (format!("NOMAD_ENVOY_READY_ADDR_{name}"), ready),
            ("NOMAD_CONNECT_PROXY_ID".into(), envoy::proxy_id(alloc, group, service)),
        ]);
    }
    variables
}

fn of_consul(config: &ConsulConfig, is_isolated: bool, paths: &TaskPaths) -> Env {
    let address = if is_isolated { sockets::url(&paths.alloc, HTTP_SOCKET) } else { config.address.clone() };
    let mut all = vec![
        ("CONSUL_HTTP_ADDR", address),
        ("CONSUL_HTTP_SSL", config.uses_tls().to_string()),
        ("CONSUL_HTTP_SSL_VERIFY", config.verify_ssl.to_string()),
    ];
    // A socket has no name, and every agent's certificate has this one.
    all.extend(is_isolated.then(|| ("CONSUL_TLS_SERVER_NAME", "localhost".into())));
    all.extend(
        tls_files(config)
            .into_iter()
            .map(|(variable, name, _)| (variable, format!("{}/{name}", paths.secrets))),
    );
    all.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_reaches_consul_as_the_agent_does_unless_it_has_a_network_of_its_own() {
        let paths = TaskPaths { alloc: "/alloc".into(), local: "/local".into(), secrets: "/secrets".into() };
        let mut config = ConsulConfig {
            address: "https://consul:8501".into(),
            ca_file: Some("/etc/ca".into()),
            ..Default::default()
        };
        let (on_host, isolated) = (of_consul(&config, false, &paths), of_consul(&config, true, &paths));
        assert_eq!(
            [&on_host["CONSUL_HTTP_ADDR"], &on_host["CONSUL_HTTP_SSL"]],
            ["https://consul:8501", "true"]
        );
        assert_eq!(isolated["CONSUL_HTTP_ADDR"], "unix:///alloc/tmp/consul_http.sock");
        assert_eq!(isolated["CONSUL_CACERT"], "/secrets/consul_ca_file.pem");
        config.share_ssl = false;
        assert!(!of_consul(&config, true, &paths).contains_key("CONSUL_CACERT"));
    }
}
