//! The schema of `nomad_job`, and its arguments in typed form.

use std::time::Duration;

use super::facts;
use super::jobspec::Jobspec;
use super::snapshot::Preserve;
use super::spec_map::View;
use crate::diagnostic::{Diagnostic, Result};
use crate::resource::Context;
use crate::schema::{Block, Nesting, Type, computed, optional, required};
use crate::value::Value;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The switches and their defaults.
const SWITCHES: [(&str, bool); 10] = [
    ("deregister_on_destroy", true),
    ("deregister_on_id_change", true),
    ("detach", true),
    ("json", false),
    ("policy_override", false),
    ("preserve_counts", false),
    ("preserve_resources", false),
    ("purge_on_destroy", false),
    ("read_allocation_ids", false),
    ("rerun_if_dead", false),
];

pub(super) fn schema() -> Block {
    let own = [
        required("jobspec", Type::String),
        computed("namespace", Type::String),
        computed("datacenters", Type::String.set()),
        computed("modify_index", Type::String),
        computed("deployment_id", Type::String),
        computed("deployment_status", Type::String),
        computed("allocation_ids", Type::String.list()),
        computed("spec", Type::String.map()),
        computed("effects", Type::String.list()),
    ];
    let switches = SWITCHES.map(|(name, default)| optional(name, Type::Bool).or(default));
    // `vars` is computed so that a stored empty map can stand for one that is left out.
    let hcl2 =
        [optional("allow_fs", Type::Bool).or(false), optional("vars", Type::String.map()).or_computed()];
    let timeouts = ["create", "update"].map(|name| optional(name, Type::String));
    Block::new(own.into_iter().chain(switches).chain(facts::attributes()))
        .nest("hcl2", Nesting::AtMostOne, Block::new(hcl2))
        .nest("timeouts", Nesting::Single, Block::new(timeouts))
}

/// The job file of a configuration or a state.
pub(super) fn jobspec(value: &Value) -> Jobspec {
    let hcl2 = value["hcl2"].first();
    let vars = hcl2["vars"].entries().iter();
    Jobspec {
        text: value["jobspec"].text().to_owned(),
        json: value["json"].is_true(),
        allow_fs: hcl2["allow_fs"].is_true(),
        vars: vars.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect(),
    }
}

pub(super) fn preserve(value: &Value) -> Preserve {
    Preserve { counts: value["preserve_counts"].is_true(), resources: value["preserve_resources"].is_true() }
}

pub(super) fn view(context: &Context, value: &Value) -> View {
    View { preserve: preserve(value), show_values: context.show_values() }
}

/// How long a `create` or an `update` waits for its deployment.
pub(super) fn timeout(config: &Value, action: &str) -> Result<Duration> {
    let Some(text) = config["timeouts"][action].as_str() else { return Ok(DEFAULT_TIMEOUT) };
    let nanos = text.parse::<yurta_job::Duration>().ok().and_then(|time| time.as_nanos().try_into().ok());
    nanos.map(Duration::from_nanos).ok_or_else(|| {
        let detail = format!("`{action}` must be a duration such as \"10m\", but is {text:?}.");
        Diagnostic::new("Invalid timeout", detail).at("timeouts")
    })
}
