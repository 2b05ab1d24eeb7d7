//! `yurta agent`.

mod flags;
mod listeners;
mod running;

use std::process::ExitCode;

use yurta_config::{AgentConfig, Loaded};

pub(crate) use self::flags::Flags;
pub(crate) use self::running::Agent;
use crate::error::Error;
use crate::signals::{Request, Signals};
use crate::{logging, say};

pub(crate) async fn run(flags: Flags) -> Result<ExitCode, Error> {
    let mut signals = Signals::catch()?;
    let (paths, overrides) = flags.into_settings();
    let Loaded { config, warnings } = yurta_config::load(&paths, overrides)?;
    let log = logging::start(&config);
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));

    let agent = Agent::start(config, log).await?;
    announce(agent.config());
    let outcome = loop {
        tokio::select! {
            fatal = agent.failed() => break Err(fatal.into()),
            request = signals.next() => match request {
                Request::Stop => break Ok(ExitCode::SUCCESS),
                Request::Hangup => tracing::warn!(
                    "SIGHUP reloads nothing: restart the agent to apply new settings, which leaves tasks running"
                ),
            },
        }
    };
    agent.stop(&mut signals).await;
    outcome
}

fn announce(config: &AgentConfig) {
    let endpoints = &config.endpoints;
    if let Some(open) = endpoints.http.iter().find(|address| !address.ip().is_loopback()) {
        tracing::warn!(
            "the API listens on {open} without ACLs or TLS: whoever can reach it can run any program here"
        );
    }
    if config.log_json {
        return tracing::info!(http = %endpoints.advertise_http, "agent started");
    }
    let roles = [(config.server.enabled, "server"), (config.client.enabled, "node")];
    let roles: Vec<_> = roles.into_iter().filter_map(|(enabled, role)| enabled.then_some(role)).collect();
    let rpc = if config.server.enabled {
        format!("      RPC: {}\n", endpoints.advertise_rpc)
    } else {
        String::new()
    };
    say(format_args!(
        "      API: http://{}\n{rpc}   Region: {} (datacenter {})\n     Data: {}\n==> Yurta agent started as {}",
        endpoints.advertise_http,
        config.region,
        config.datacenter,
        config.data_dir.display(),
        roles.join(" and "),
    ));
}
