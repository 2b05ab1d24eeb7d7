//! `yurta up`: one job on a throwaway cluster.

use std::process::ExitCode;

use yurta_cli::{JobFile, JobFileArgs};
use yurta_config::{AgentConfig, Overrides};

use crate::agent::Agent;
use crate::error::Error;
use crate::signals::Signals;
use crate::{logging, say, style};

#[derive(clap::Args)]
pub(crate) struct Flags {
    #[command(flatten)]
    job: JobFileArgs,
    /// How much of the agent's own log to show: TRACE, DEBUG, INFO, WARN, ERROR or OFF
    #[arg(long, value_name = "LEVEL", default_value = "ERROR")]
    log_level: String,
}

pub(crate) async fn run(flags: Flags) -> Result<ExitCode, Error> {
    let file = flags.job.load(style()).await?;
    file.validate()?;
    let mut signals = Signals::catch()?;
    let mut config = configure(&file, flags.log_level)?;
    let log = logging::start(&config)?;
    let agent = match Agent::start(config.clone(), log.clone()).await {
        Err(Error::Listen { .. }) => {
            config.endpoints.http.iter_mut().for_each(|address| address.set_port(0));
            config.endpoints.advertise_http.set_port(0);
            Agent::start(config, log).await?
        }
        started => started?,
    };

    let address = format!("http://{}", agent.config().endpoints.advertise_http);
    say(format_args!("A one-node cluster is up (NOMAD_ADDR={address}). Ctrl-C stops everything."));
    let outcome = tokio::select! {
        ended = yurta_cli::attend(&address, &file) => ended.map(ExitCode::from).map_err(Error::from),
        fatal = agent.failed() => Err(fatal.into()),
        _ = signals.next() => {
            say("\nStopping...");
            Ok(ExitCode::SUCCESS)
        }
    };
    agent.stop(&mut signals).await;
    outcome
}

/// A development agent in the place that the job asks for. Only its API has a usual port, so that other
/// commands find it without settings.
fn configure(file: &JobFile, log_level: String) -> Result<AgentConfig, Error> {
    let [region, datacenter, node_pool] = file.home();
    let overrides = Overrides {
        dev: true,
        region,
        datacenter,
        node_pool,
        rpc_port: Some(0),
        serf_port: Some(0),
        log_level: Some(log_level),
        // It is nobody's server, and joins none.
        blocks: ["auto_advertise", "server_auto_join"].map(|key| ("consul", key, "false".to_owned())).into(),
        ..Overrides::default()
    };
    Ok(yurta_config::load(&[], overrides)?.config)
}
