//! `yurta agent`.

mod block_flags;
mod consul;
mod exposure;
mod flags;
mod inert_flags;
mod listeners;
mod running;
mod systemd;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use yurta_config::{AgentConfig, Loaded, Overrides};
use yurta_tls::Tls;

pub(crate) use self::flags::Flags;
pub(crate) use self::running::Agent;
use crate::error::Error;
use crate::signals::{Request, Signals};
use crate::{logging, say};

const EXPIRY_NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);
const EXPIRY_REMINDER: Duration = Duration::from_secs(24 * 3600);

pub(crate) async fn run(flags: Flags) -> Result<ExitCode, Error> {
    let mut signals = Signals::catch()?;
    let inert = flags.inert.0.clone();
    let (paths, overrides) = flags.into_settings();
    let Loaded { config, warnings } = yurta_config::load(&paths, overrides.clone())?;
    let log = logging::start(&config)?;
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    inert.iter().for_each(|flag| tracing::warn!("the flag -{flag} has no effect in Yurta"));
    // Tasks would inherit the limit, and some programs break under a high one.
    if !config.client.enabled {
        crate::raise_file_limit();
    }

    let agent = Agent::start(config, log).await?;
    exposure::warnings(agent.config()).iter().for_each(|warning| tracing::warn!("{warning}"));
    announce(agent.config());
    systemd::ready();
    let mut reminder = tokio::time::interval(EXPIRY_REMINDER);
    let outcome = loop {
        tokio::select! {
            fatal = agent.failed() => break Err(fatal.into()),
            _ = reminder.tick() => agent.tls().into_iter().for_each(warn_of_expiry),
            request = signals.next() => match request {
                Request::Stop => break Ok(ExitCode::SUCCESS),
                Request::Hangup => {
                    if let Err(error) = reload(&agent, &paths, overrides.clone()) {
                        tracing::error!("nothing was reloaded, and the old settings stay in force: {error}");
                    }
                }
            },
        }
    };
    systemd::stopping();
    agent.stop(&mut signals).await;
    outcome
}

/// Reads the configuration again, and applies its `tls` block, its `log_level` and what the revocation ledger uses.
fn reload(agent: &Agent, paths: &[PathBuf], overrides: Overrides) -> Result<(), Error> {
    let config = yurta_config::load(paths, overrides)?.config;
    let settings = config.tls.clone();
    match agent.tls() {
        Some(tls) => {
            tls.reload(&settings)?;
            tracing::info!(expires = %tls.expires(), "reloaded the `tls` block and its files");
            let config = AgentConfig { tls: settings, ..agent.config().clone() };
            exposure::warnings(&config).iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        None if settings.http || settings.rpc => return Err(yurta_tls::Error::Switched.into()),
        None => {}
    }
    agent.server().inspect(|server| server.reload_issuers(&config));
    logging::set_level(&config);
    tracing::info!(
        "SIGHUP reloads only TLS, `log_level` and a server's means of revoking tokens: restart the agent to apply \
         other settings, which leaves tasks running"
    );
    Ok(())
}

fn warn_of_expiry(tls: &Tls) {
    let expires = tls.expires();
    if expires.duration_since(Timestamp::now()) < EXPIRY_NOTICE {
        tracing::warn!("this agent's certificate is valid only until {expires}: replace it and send SIGHUP");
    }
}

fn announce(config: &AgentConfig) {
    let endpoints = &config.endpoints;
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
        "      API: {}://{}\n{rpc}   Region: {} (datacenter {})\n     Data: {}\n==> Yurta agent started as {}",
        if config.tls.http { "https" } else { "http" },
        endpoints.advertise_http,
        config.region,
        config.datacenter,
        config.data_dir.display(),
        roles.join(" and "),
    ));
}
