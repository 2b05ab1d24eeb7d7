//! Joins a group to Consul's service mesh.
//!
//! A native task is told where Consul is. A sidecar is registered with its service, and its task is given Envoy's
//! bootstrap file. Both reach Consul from a network of their own through sockets in the allocation's folder.

mod envoy;
mod registration;
mod sockets;
mod variables;

use std::io;
use std::path::PathBuf;

use yurta_config::ConsulConfig;
use yurta_consul::Client;
use yurta_job::{Service, Task, TaskGroup};
use yurta_model::ConsulPlace;

pub(crate) use envoy::{choose_image, node_meta};
pub(crate) use registration::{Site, registration};
pub(crate) use sockets::open_sockets;
pub(crate) use variables::{upstreams, variables};

use crate::alloc::{Spec, TaskSpec};
use crate::context::Context;
use crate::os::beneath::OpenError;
use crate::os::place::Access;
use crate::os::{at, blocking};
use crate::task::{Environment, Handle};
use crate::templates::{Env, Files};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("this node has no `consul` block named {0:?}")]
    NoCluster(String),
    #[error("cannot give the task its files for Consul: {0}")]
    Files(#[from] OpenError),
    #[error(
        "Consul names no version of Envoy, as it does from 1.9 on: set the node's meta `connect.sidecar_image`"
    )]
    NoVersion,
    #[error("cannot run `consul` to make Envoy's bootstrap file; it must be on the agent's PATH: {0}")]
    NoProgram(io::Error),
    #[error("`consul connect envoy` made no bootstrap file: {0}")]
    Bootstrap(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Native,
    Proxy,
}

/// What a task is in the mesh, and for which service.
fn role<'a>(group: &'a TaskGroup, task: &Task) -> Option<(Role, &'a Service)> {
    let (role, name) = match task.kind.split_once(':')? {
        ("connect-native", name) => (Role::Native, name),
        ("connect-proxy", name) => (Role::Proxy, name),
        _ => return None,
    };
    Some((role, group.services.iter().find(|it| it.name == name && it.connect.is_some())?))
}

fn is_isolated(group: &TaskGroup) -> bool {
    group.networks.iter().any(|network| !network.is_host())
}

/// The agent's TLS files that tasks share: each with its variable, and its name in `secrets`.
fn tls_files(config: &ConsulConfig) -> Vec<(&'static str, &'static str, PathBuf)> {
    let all = [
        ("CONSUL_CACERT", "consul_ca_file.pem", &config.ca_file),
        ("CONSUL_CLIENT_CERT", "consul_cert_file.pem", &config.cert_file),
        ("CONSUL_CLIENT_KEY", "consul_key_file.pem", &config.key_file),
    ];
    let shared = all.into_iter().filter(|_| config.share_ssl);
    shared.filter_map(|(variable, name, path)| Some((variable, name, path.clone()?))).collect()
}

/// Where a service of the group is registered.
fn place<'a>(spec: &'a Spec, service: &'a Service) -> ConsulPlace<'a> {
    ConsulPlace::of(spec.job(), spec.group(), None, Some(service))
}

fn client<'a>(context: &'a Context, spec: &Spec, service: &Service) -> Result<&'a Client, Error> {
    let cluster = place(spec, service).cluster;
    context.consul.client(cluster).ok_or_else(|| Error::NoCluster(cluster.to_owned()))
}

/// Before a start: writes the files of a task in the mesh, and gives the variables that only Consul could tell.
pub(crate) async fn provide(
    task: &Handle,
    spec: &TaskSpec,
    env: &Environment,
    access: impl Future<Output = Access>,
) -> Result<Env, Error> {
    let Some((role, service)) = role(spec.spec.group(), spec) else { return Ok(Env::new()) };
    let client = client(&task.alloc.context, &spec.spec, service)?;
    let secrets = Secrets { files: Files::of(task, &spec.driver), access: access.await };
    for (_, name, source) in tls_files(client.config()) {
        let bytes = tokio::fs::read(&source).await.map_err(at(&source)).map_err(OpenError::from)?;
        secrets.write(name, bytes).await?;
    }
    match role {
        Role::Native => Ok(Env::new()),
        Role::Proxy => envoy::Proxy { task, spec, service, client }.prepare(env, &secrets).await,
    }
}

/// A task's `secrets` folder.
#[derive(Clone)]
struct Secrets {
    files: Files,
    access: Access,
}

impl Secrets {
    async fn write(&self, name: &'static str, bytes: Vec<u8>) -> Result<(), OpenError> {
        let Self { files, access } = self.clone();
        blocking(move || files.write(&files.locate(&format!("secrets/{name}")), &bytes, access)).await
    }
}
