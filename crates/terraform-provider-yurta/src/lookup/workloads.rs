//! Lookups of what jobs give rise to.

use serde_json::{Value as Json, json};
use yurta_client::Client;

use super::{Lookup, entries, narrowed, option};
use crate::field::{derived, flag, number, text, text_map, texts};
use crate::schema::{Type, required};
use crate::value::Value;

const READ_JOB: &str = "the capability read-job in the namespace";

pub(crate) fn allocations() -> Lookup {
    let call = |client: &Client, config: &Value| {
        narrowed(client.get_json(&["allocations"]), config).maybe("namespace", config["namespace"].given())
    };
    let fields = [
        text("id", "ID"),
        text("eval_id", "EvalID"),
        text("name", "Name"),
        text("namespace", "Namespace"),
        text("node_id", "NodeID"),
        text("node_name", "NodeName"),
        text("job_id", "JobID"),
        text("job_type", "JobType"),
        number("job_version", "JobVersion"),
        text("task_group", "TaskGroup"),
        text("desired_status", "DesiredStatus"),
        text("client_status", "ClientStatus"),
        text("followup_eval_id", "FollowupEvalID"),
        text("next_allocation", "NextAllocation"),
        text("preempted_by_allocation", "PreemptedByAllocation"),
        number("create_index", "CreateIndex"),
        number("modify_index", "ModifyIndex"),
        number("create_time", "CreateTime"),
        number("modify_time", "ModifyTime"),
    ];
    Lookup::new("allocations", READ_JOB, call)
        .taking([option("prefix"), option("filter"), option("namespace")])
        .listing("allocations", fields)
}

pub(crate) fn deployments() -> Lookup {
    Lookup::new("deployments", READ_JOB, |client, _| client.get_json(&["deployments"])).listing(
        "deployments",
        ["ID", "JobID", "JobVersion", "Status", "StatusDescription"].map(|key| text(key, key)),
    )
}

pub(crate) fn service() -> Lookup {
    let call = |client: &Client, config: &Value| {
        let call = client.get_json(&["service", config["service_name"].text()]);
        narrowed(call, config)
            .param("namespace", config["namespace"].text())
            .maybe("choose", config["choose"].given())
    };
    let fields = [
        text("id", "ID"),
        text("address", "Address"),
        number("port", "Port"),
        text("node_id", "NodeID"),
        text("datacenter", "Datacenter"),
        text("alloc_id", "AllocID"),
        text("job_id", "JobID"),
        text("namespace", "Namespace"),
        texts("tags", "Tags"),
        number("create_index", "CreateIndex"),
        number("modify_index", "ModifyIndex"),
    ];
    let name = required("service_name", Type::String);
    Lookup::new("the service", READ_JOB, call)
        .taking([name, option("namespace").or("default"), option("filter"), option("choose")])
        .listing("registrations", fields)
}

pub(crate) fn services() -> Lookup {
    let call = |client: &Client, config: &Value| {
        client.get_json(&["services"]).param("namespace", config["namespace"].text())
    };
    Lookup::new("services", READ_JOB, call)
        .taking([option("namespace").or("default")])
        .prepared(|namespaces, _| entries(&namespaces).flat_map(services_in).collect())
        .listing("services", [text("namespace", "Namespace"), text("name", "Name"), texts("tags", "Tags")])
}

fn services_in(namespace: &Json) -> impl Iterator<Item = Json> {
    entries(&namespace["Services"]).map(
        |one| json!({"Namespace": namespace["Namespace"], "Name": one["ServiceName"], "Tags": one["Tags"]}),
    )
}

pub(crate) fn scaling_policies() -> Lookup {
    let call = |client: &Client, config: &Value| {
        let call = client.get_json(&["scaling", "policies"]);
        call.maybe("job", config["job_id"].given()).maybe("type", config["type"].given())
    };
    let fields =
        [text("id", "ID"), flag("enabled", "Enabled"), text("type", "Type"), text_map("target", "Target")];
    Lookup::new("scaling policies", "the capability list-scaling-policies in the namespace", call)
        .taking([option("job_id"), option("type")])
        .listing("policies", fields)
}

pub(crate) fn scaling_policy() -> Lookup {
    let call = |client: &Client, config: &Value| client.get_json(&["scaling", "policy", config["id"].text()]);
    Lookup::new("the scaling policy", "the capability read-scaling-policy in the namespace", call)
        .taking([required("id", Type::String)])
        .giving([
            flag("enabled", "Enabled"),
            text("type", "Type"),
            number("min", "Min"),
            number("max", "Max"),
            derived("policy", "Policy", Type::String, |policy| policy.to_string().into()),
            text_map("target", "Target"),
        ])
}
