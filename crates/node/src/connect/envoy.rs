//! Prepares a sidecar's task: the version of Envoy, and its bootstrap file.
//!
//! The `consul` program writes the file, so that it suits that release of Consul and its `envoy_*` settings.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::{Instant, timeout};
use yurta_consul::{Client, Fault, Scope};
use yurta_driver::TaskLaunch;
use yurta_job::{Service, TaskGroup};
use yurta_model::AllocId;

use super::sockets::{self, GRPC_SOCKET};
use super::{Error, Secrets};
use crate::alloc::TaskSpec;
use crate::backoff::Backoff;
use crate::credentials::{self, Offer};
use crate::task::events::told;
use crate::task::{Environment, Handle};
use crate::templates::Env;

const BOOTSTRAP: &str = "envoy_bootstrap.json";
const VERSION: &str = "NOMAD_envoy_version";
const IMAGE: &str = "docker.io/envoyproxy/envoy:v${NOMAD_envoy_version}";
/// How long a wait for Consul lasts before an event tells of it.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_RUN: Duration = Duration::from_secs(60);

/// What the default sidecar reads from the node, unless `client.meta` says otherwise.
pub(crate) fn node_meta() -> impl Iterator<Item = (String, String)> {
    let all = [
        ("sidecar_image", IMAGE),
        ("gateway_image", IMAGE),
        ("log_level", "info"),
        ("proxy_concurrency", "1"),
    ];
    all.into_iter().map(|(key, value)| (format!("connect.{key}"), value.to_owned()))
}

/// An image that comes from the node's meta still names the version, since filling in goes one level deep.
pub(crate) fn choose_image(launch: &mut TaskLaunch) {
    if let (Some(Value::String(image)), Some(version)) =
        (launch.config.get_mut("image"), launch.env.get(VERSION))
    {
        *image = image.replace(&format!("${{{VERSION}}}"), version);
    }
}

/// Envoy's admin and readiness listeners, which differ for each task of a group.
pub(super) fn listeners(task: &TaskSpec) -> (String, String) {
    let place = task.spec.group().tasks.iter().position(|it| it.name == task.name).unwrap_or_default();
    (format!("127.0.0.2:{}", 19_000 + place), format!("127.0.0.1:{}", 19_100 + place))
}

/// The ID that Consul gives the sidecar of one of the group's services.
pub(super) fn proxy_id(alloc: AllocId, group: &TaskGroup, service: &Service) -> String {
    format!("_nomad-task-{alloc}-group-{}-{}-{}-sidecar-proxy", group.name, service.name, service.port_label)
}

pub(super) struct Proxy<'a> {
    pub(super) task: &'a Handle,
    pub(super) spec: &'a TaskSpec,
    pub(super) service: &'a Service,
    pub(super) client: &'a Client,
}

impl Proxy<'_> {
    pub(super) async fn prepare(&self, env: &Environment, secrets: &Secrets) -> Result<Env, Error> {
        let id = env.fill(&proxy_id(self.task.alloc.id, self.spec.spec.group(), self.service));
        let (token, agent) = self.wait_for_registration(&id).await;
        // An image may read the file without being told to. Any other proxy that never names it does without.
        let config = env.fill(&json!([self.spec.config, self.spec.env]).to_string());
        let is_optional = !config.contains(BOOTSTRAP) && !self.spec.config.contains_key("image");
        match self.bootstrap(&id, token.as_deref(), env).await {
            Ok(file) => secrets.write(BOOTSTRAP, file).await?,
            Err(error) if is_optional => self.say(&format!("Starting without secrets/{BOOTSTRAP}: {error}")),
            Err(error) => return Err(error),
        }
        let mut given = Env::new();
        if token.is_some() && !self.spec.env.keys().any(|name| name.starts_with("CONSUL_HTTP_TOKEN")) {
            given.insert("CONSUL_HTTP_TOKEN_FILE".into(), env.fill("${NOMAD_SECRETS_DIR}/si_token"));
        }
        match agent["xDS"]["SupportedProxies"]["envoy"][0].as_str() {
            _ if env.vars.contains_key(VERSION) => {}
            Some(version) => given.extend([(VERSION.to_owned(), version.to_owned())]),
            None if config.contains(VERSION) => return Err(Error::NoVersion),
            None => {}
        }
        Ok(given)
    }

    fn say(&self, message: &str) {
        self.task.log(told("Connect", "message", message));
    }

    fn namespace(&self) -> Option<String> {
        let named = super::place(&self.spec.spec, self.service).namespace;
        [named]
            .into_iter()
            .chain(self.client.config().namespace.as_deref())
            .find(|it| !it.is_empty())
            .map(Into::into)
    }

    /// Gives the service's token, and what the Consul agent says of itself.
    async fn wait_for_registration(&self, id: &str) -> (Option<String>, Value) {
        let mut offers = credentials::consul_of_service(&self.task.alloc, self.service);
        let (mut backoff, mut said, began) = (Backoff::new(), String::new(), Instant::now());
        loop {
            let token = match offers.wait_for(|offer| *offer != Offer::Pending).await.as_deref() {
                Ok(Offer::Token(token)) => Some(token.to_string()),
                _ => None,
            };
            let client = self.client.within(&Scope {
                token: token.clone(),
                namespace: self.namespace(),
                partition: None,
            });
            let asking = async {
                client.get(&format!("/v1/agent/service/{id}")).send().await?;
                self.client.get("/v1/agent/self").read().await
            };
            let reason = match asking.await {
                Ok(agent) => return (token, agent),
                Err(error) if error.fault == Fault::NotFound => "it is not registered yet".to_owned(),
                Err(error) => error.to_string(),
            };
            if reason != said && began.elapsed() > PATIENCE {
                self.say(&format!(
                    "Waiting for Consul to know the sidecar of {:?}: {reason}",
                    self.service.name
                ));
                said = reason;
            }
            backoff.wait().await;
        }
    }

    /// The file holds the token that it is made with, so the program must never see the agent's.
    async fn bootstrap(&self, id: &str, token: Option<&str>, env: &Environment) -> Result<Vec<u8>, Error> {
        let (config, (admin, ready)) = (self.client.config(), listeners(self.spec));
        let grpc = sockets::url(&env.fill("${NOMAD_ALLOC_DIR}"), GRPC_SOCKET);
        let mut command = Command::new("consul");
        command.args(["connect", "envoy", "-bootstrap", "-proxy-id", id, "-grpc-addr", &grpc]);
        command.args(["-admin-bind", &admin, "-address", &ready]);
        let path = |path: &Option<std::path::PathBuf>| path.as_ref().map(|it| it.display().to_string());
        let settings = [
            ("PATH", self.task.alloc.context.host.env.get("PATH").cloned()),
            ("CONSUL_HTTP_ADDR", Some(config.address.clone())),
            ("CONSUL_HTTP_TOKEN", token.map(Into::into)),
            ("CONSUL_HTTP_AUTH", config.auth.as_ref().map(|auth| auth.0.clone())),
            ("CONSUL_HTTP_SSL", Some(config.uses_tls().to_string())),
            ("CONSUL_HTTP_SSL_VERIFY", Some(config.verify_ssl.to_string())),
            ("CONSUL_NAMESPACE", self.namespace().filter(|namespace| namespace != "default")),
            ("CONSUL_CACERT", path(&config.ca_file)),
            ("CONSUL_CLIENT_CERT", path(&config.cert_file)),
            ("CONSUL_CLIENT_KEY", path(&config.key_file)),
            ("CONSUL_GRPC_CACERT", path(&config.grpc_ca_file)),
        ];
        // The `envoy_*_url` settings may name variables.
        command.env_clear().envs(env.vars.iter().filter(|(name, _)| name.starts_with("NOMAD_")));
        command.envs(settings.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let output = timeout(LONGEST_RUN, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
        let output = output.map_err(|_| Error::Bootstrap(format!("it took more than {LONGEST_RUN:?}")))?;
        let output = output.map_err(Error::NoProgram)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::Bootstrap(format!(
            "{:.400} ({})",
            said.trim().lines().next().unwrap_or_default(),
            output.status
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_image_gets_the_version_that_consul_named() {
        let (_, image) = node_meta().find(|(key, _)| key == "connect.sidecar_image").unwrap();
        let mut launch = TaskLaunch::default();
        launch.config.insert("image".into(), image.into());
        launch.env.insert(VERSION.into(), "1.31.2".into());
        choose_image(&mut launch);
        assert_eq!(launch.config["image"], "docker.io/envoyproxy/envoy:v1.31.2");
    }
}
