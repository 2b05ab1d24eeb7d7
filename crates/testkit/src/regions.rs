//! Regions with ACLs that follow the region `west`, and jobs that span them.

use serde_json::json;

use crate::{Agent, AgentBuilder, task, wait_until};

/// The first management token, which the regions also replicate with.
pub const ROOT: &str = "0b5f6b0e-6c0c-4c53-9d0e-3a5a2f0c7e11";

/// Makes `setup` an agent of `region`.
pub fn member(setup: AgentBuilder, region: &str) -> AgentBuilder {
    setup.config(&format!(
        "region = \"{region}\"\nserver {{ authoritative_region = \"west\" }}\n\
         acl {{\nenabled = true\nreplication_token = \"{ROOT}\"\n}}"
    ))
}

/// Bootstraps ACLs through a server of `west`.
pub fn bootstrap(west: &mut Agent) {
    west.api.put("/v1/acl/bootstrap", &json!({"BootstrapSecret": ROOT}));
    west.api.token = ROOT.into();
}

/// Joins `other` to `west`, and waits until it knows the token.
pub fn join(west: &Agent, other: &mut Agent) {
    west.cli(&["server", "join", &other.rpc]).exits(0);
    other.api.token = ROOT.into();
    wait_until("the token to be replicated", || other.api.try_get("/v1/jobs").is_some());
}

/// One agent for each region, with a ready node. The first must be `west`.
pub fn federation<const N: usize>(names: [&str; N], setup: impl Fn() -> AgentBuilder) -> [Agent; N] {
    let mut agents = names.map(|name| member(setup(), name).start());
    if let [west, others @ ..] = agents.as_mut_slice() {
        bootstrap(west);
        others.iter_mut().for_each(|other| join(west, other));
    }
    agents.iter().for_each(Agent::wait_for_node);
    agents
}

/// A service that goes to `regions` one at a time, with `meta.site` set to each one's name. It gives up on its first
/// failure, and reverts.
pub fn everywhere(name: &str, regions: &[&str], on_failure: &str, script: &str, in_update: &str) -> String {
    let region = |name| format!("region \"{name}\" {{\ncount = 1\nmeta {{ site = \"{name}\" }}\n}}\n");
    let (regions, task) = (regions.iter().map(region).collect::<String>(), task("main", script, ""));
    format!(
        r#"job "{name}" {{
multiregion {{
strategy {{
max_parallel = 1
on_failure = "{on_failure}"
}}
{regions}}}
update {{
min_healthy_time = "500ms"
auto_revert = true
{in_update}
}}
group "app" {{
count = 0
restart {{
attempts = 0
mode = "fail"
}}
reschedule {{
attempts = 0
unlimited = false
}}
{task}}}
}}
"#
    )
}

/// As [`everywhere`], with a task that exits at once in `east`. It has longer to do so before it would count as
/// healthy, though not much longer, since the other regions wait that long.
pub fn broken_in_east(name: &str, regions: &[&str], on_failure: &str) -> String {
    everywhere(name, regions, on_failure, "[ $NOMAD_REGION != east ] && exec sleep 600", "")
        .replace(r#"min_healthy_time = "500ms""#, r#"min_healthy_time = "3s""#)
}
