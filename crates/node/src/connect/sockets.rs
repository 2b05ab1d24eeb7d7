//! Sockets in the allocation's folder whose connections reach the Consul agent.
//!
//! They carry bytes and nothing more, so TLS and tokens are between the task and Consul.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpStream, UnixStream};
use tokio_util::sync::DropGuard;
use yurta_config::ConsulConfig;

use super::is_isolated;
use crate::alloc::Alloc;
use crate::context::Context;
use crate::os::place::{self, Access};
use crate::os::{beneath::OpenError, blocking};
use crate::task::Handle;
use crate::task::events::told;

pub(super) const HTTP_SOCKET: &str = "consul_http.sock";
pub(super) const GRPC_SOCKET: &str = "consul_grpc.sock";
const DEFAULT_GRPC_PORT: &str = "8502";
/// What a socket's address holds.
const LONGEST_PATH: usize = 107;

/// A socket's address, for a task that knows the shared folder as `alloc`.
pub(super) fn url(alloc: &str, socket: &str) -> String {
    let path = format!("{alloc}/tmp/{socket}");
    // Only a path of the machine is so long, and such a task starts in its own folder.
    if path.len() > LONGEST_PATH { format!("unix://../alloc/tmp/{socket}") } else { format!("unix://{path}") }
}

/// Serves them for a group in the mesh that has a network of its own, until the guards are dropped.
pub(crate) async fn open_sockets(alloc: &Arc<Alloc>) -> Vec<DropGuard> {
    let spec = alloc.read().spec.clone();
    let group = spec.group();
    let service = group.services.iter().find(|service| service.connect.is_some() && is_isolated(group));
    let Some(client) = service.and_then(|service| super::client(&alloc.context, &spec, service).ok()) else {
        return Vec::new();
    };
    let mut guards = Vec::new();
    for socket in [HTTP_SOCKET, GRPC_SOCKET] {
        match open(alloc, socket, Arc::new(client.config().clone())).await {
            Ok(guard) => guards.push(guard),
            Err(error) => {
                let message = format!("Consul is out of reach: cannot make alloc/tmp/{socket}: {error}");
                for task in group.tasks.iter().filter(|task| super::role(group, task).is_some()) {
                    Handle::new(alloc, &task.name).log(told("Connect", "message", &message));
                }
            }
        }
    }
    guards
}

async fn open(
    alloc: &Alloc,
    socket: &'static str,
    config: Arc<ConsulConfig>,
) -> Result<DropGuard, OpenError> {
    let (root, access) = (alloc.folder.path().to_owned(), Access { mode: 0o666, uid: None, gid: None });
    let listener =
        blocking(move || place::socket(&root, &Path::new("alloc/tmp").join(socket), access)).await?;
    let context = alloc.context.clone();
    let relay = move |stream| match socket {
        GRPC_SOCKET => relay(stream, grpc_address(&config, grpc_port(&context, &config).as_deref())),
        _ => relay(stream, config.address.clone()),
    };
    Ok(crate::listener::serve(&alloc.context, listener, relay)?)
}

/// As Consul last told the node.
fn grpc_port(context: &Context, config: &ConsulConfig) -> Option<String> {
    let name =
        if config.name == "default" { "consul.grpc".into() } else { format!("consul.{}.grpc", config.name) };
    context.node.borrow().attributes.get(&name).cloned()
}

fn grpc_address(config: &ConsulConfig, port: Option<&str>) -> String {
    config.grpc_address.clone().unwrap_or_else(|| {
        let host = host_and_port(&config.address).map_or("127.0.0.1".into(), |(host, _)| host);
        format!("{host}:{}", port.unwrap_or(DEFAULT_GRPC_PORT))
    })
}

/// `None` for the address of a socket.
fn host_and_port(address: &str) -> Option<(String, u16)> {
    let url = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let url = reqwest::Url::parse(&url).ok().filter(|url| url.scheme() != "unix")?;
    Some((url.host_str()?.to_owned(), url.port_or_known_default()?))
}

/// An error ends only this connection, and the task sees that for itself.
async fn relay(mut stream: UnixStream, address: String) -> io::Result<()> {
    match host_and_port(&address) {
        Some((host, port)) => {
            let mut consul = TcpStream::connect(format!("{host}:{port}")).await?;
            consul.set_nodelay(true)?;
            copy_bidirectional(&mut stream, &mut consul).await.map(drop)
        }
        None => {
            let mut consul = UnixStream::connect(address.trim_start_matches("unix://")).await?;
            copy_bidirectional(&mut stream, &mut consul).await.map(drop)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grpc_is_on_the_host_of_the_api_unless_configured() {
        for (address, configured, port, meant) in [
            ("10.0.0.1:8500", None, None, "10.0.0.1:8502"),
            ("https://[::1]:8501", None, Some("8503"), "[::1]:8503"),
            ("unix:///run/consul.sock", None, None, "127.0.0.1:8502"),
            ("10.0.0.1:8500", Some("unix:///run/grpc.sock"), Some("1"), "unix:///run/grpc.sock"),
        ] {
            let config = ConsulConfig {
                address: address.into(),
                grpc_address: configured.map(Into::into),
                ..Default::default()
            };
            assert_eq!(grpc_address(&config, port), meant);
        }
    }

    #[test]
    fn a_path_too_long_for_an_address_is_given_from_the_tasks_folder() {
        assert_eq!(url(&"/long".repeat(20), HTTP_SOCKET), "unix://../alloc/tmp/consul_http.sock");
    }
}
