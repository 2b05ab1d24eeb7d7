//! `yurta operator scheduler`.

use serde_json::Value;
use yurta_client::Client;
use yurta_model::Index;

use crate::arguments::boolean;
use crate::console::finish;
use crate::error::{Error, Exit};
use crate::flags::{Format, typed};
use crate::render;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Show the scheduler's configuration
    GetConfig {
        #[command(flatten)]
        format: Format,
    },
    /// Change the settings that are named, and keep the rest
    SetConfig(SetConfig),
}

#[derive(Debug, clap::Args)]
pub(super) struct SetConfig {
    /// Change it only if its modify index is still this
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    /// Prefer the fullest nodes or the emptiest
    #[arg(long, value_parser = ["binpack", "spread"])]
    scheduler_algorithm: Option<String>,
    /// Give tasks their `memory_max`
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    memory_oversubscription: Option<bool>,
    /// Let only management tokens register, scale and dispatch jobs
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    reject_job_registration: Option<bool>,
    /// Leave evaluations pending
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    pause_eval_broker: Option<bool>,
    /// Let system jobs evict those of a lower priority
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    preempt_system_scheduler: Option<bool>,
    /// Let sysbatch jobs evict those of a lower priority
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    preempt_sysbatch_scheduler: Option<bool>,
    /// Let service jobs evict those of a lower priority
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    preempt_service_scheduler: Option<bool>,
    /// Let batch jobs evict those of a lower priority
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = boolean)]
    preempt_batch_scheduler: Option<bool>,
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let mut reply = client.scheduler_config().await?;
        match self {
            Self::GetConfig { format } if format.is_data() => format.print(&reply),
            Self::GetConfig { .. } => finish(render::scheduling::settings(&typed(config_of(&mut reply))?)),
            Self::SetConfig(changes) => changes.write(client, config_of(&mut reply)).await,
        }
    }
}

fn config_of(reply: &mut Value) -> Value {
    reply.get_mut("SchedulerConfig").map(Value::take).unwrap_or_default()
}

impl SetConfig {
    /// It edits the JSON as it came, so that the settings of a newer server survive.
    async fn write(self, client: &Client, mut config: Value) -> Exit {
        let switches = [
            ("/MemoryOversubscriptionEnabled", self.memory_oversubscription),
            ("/RejectJobRegistration", self.reject_job_registration),
            ("/PauseEvalBroker", self.pause_eval_broker),
            ("/PreemptionConfig/SystemSchedulerEnabled", self.preempt_system_scheduler),
            ("/PreemptionConfig/SysBatchSchedulerEnabled", self.preempt_sysbatch_scheduler),
            ("/PreemptionConfig/ServiceSchedulerEnabled", self.preempt_service_scheduler),
            ("/PreemptionConfig/BatchSchedulerEnabled", self.preempt_batch_scheduler),
        ];
        let switches = switches.into_iter().filter_map(|(path, on)| Some((path, Value::from(on?))));
        for (path, value) in
            switches.chain(self.scheduler_algorithm.map(|name| ("/SchedulerAlgorithm", name.into())))
        {
            let unknown = || Error::refused(format!("the agent's configuration has no {path}"));
            *config.pointer_mut(path).ok_or_else(unknown)? = value;
        }
        let index = self.check_index.or(config["ModifyIndex"].as_u64()).unwrap_or_default();
        if client.set_scheduler_config(&config, index).await?["Updated"] != true {
            return Err(Error::refused(format!(
                "the configuration's modify index is not {index}, so nothing was changed: read it again with `get-config`"
            )));
        }
        finish("Scheduler configuration updated!")
    }
}
