//! The scheduler's configuration, and scaling policies.

use yurta_model::SchedulerSettings;
use yurta_model::api::ScalingPolicyReply;

use super::View;
use super::layout::{Table, fields, page, section};

pub(crate) fn settings(settings: &SchedulerSettings) -> String {
    let preemption = &settings.preemption_config;
    fields(pairs![
        "Scheduler Algorithm" => settings.scheduler_algorithm,
        "Memory Oversubscription" => settings.memory_oversubscription_enabled,
        "Reject Job Registration" => settings.reject_job_registration,
        "Pause Eval Broker" => settings.pause_eval_broker,
        "Preemption System Scheduler" => preemption.system_scheduler_enabled,
        "Preemption Service Scheduler" => preemption.service_scheduler_enabled,
        "Preemption Batch Scheduler" => preemption.batch_scheduler_enabled,
        "Preemption SysBatch Scheduler" => preemption.sys_batch_scheduler_enabled,
        "Modify Index" => settings.modify_index,
    ])
}

fn target(policy: &ScalingPolicyReply) -> String {
    let parts = ["Namespace", "Job", "Group", "Task"].into_iter();
    parts.filter_map(|key| Some(format!("{key}:{}", policy.target.get(key)?))).collect::<Vec<_>>().join(",")
}

pub(crate) fn policies(policies: &[ScalingPolicyReply], view: &View) -> String {
    let rows = policies
        .iter()
        .map(|policy| cells![view.id(&policy.id), policy.enabled, policy.kind, target(policy)]);
    Table::new("ID|Enabled|Type|Target", rows).or("No policies found")
}

pub(crate) fn policy(policy: &ScalingPolicyReply, view: &View) -> String {
    let facts = fields(pairs![
        "ID" => view.id(&policy.id),
        "Enabled" => policy.enabled,
        "Target" => target(policy),
        "Min" => policy.min,
        "Max" => policy.max,
    ]);
    let block = policy.policy.as_ref().filter(|block| !block.is_empty());
    page([Some(facts), section("Policy:", block.map(|block| serde_json::json!(block).to_string()))])
}
