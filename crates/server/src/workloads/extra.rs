//! The claims that an operator adds to identities with `extra_claims`.

use std::collections::BTreeMap;

use yurta_config::IdentityConfig;
use yurta_job::{Job, Task};
use yurta_model::Allocation;
use yurta_state::State;

use super::access::known_as;

pub(super) fn extra_claims(
    pattern: Option<&IdentityConfig>,
    state: &State,
    alloc: &Allocation,
    job: &Job,
    task: Option<&Task>,
) -> BTreeMap<String, String> {
    let (node, vault) = (state.nodes().get(&alloc.node_id), task.and_then(|task| task.vault.as_ref()));
    let value = |name: &str| {
        Some(match name {
            "job.region" => job.region.clone(),
            "job.namespace" => alloc.namespace.clone(),
            "job.id" => known_as(job).to_owned(),
            "job.node_pool" => job.node_pool.clone(),
            "group.name" => alloc.task_group.clone(),
            "alloc.id" => alloc.id.to_string(),
            "task.name" => task?.name.clone(),
            "node.id" => alloc.node_id.to_string(),
            "node.datacenter" => node?.datacenter.clone(),
            "node.pool" => node?.node_pool.clone(),
            "node.class" => node?.node_class.clone(),
            "vault.cluster" => vault?.cluster.clone(),
            "vault.namespace" => vault?.namespace.clone(),
            "vault.role" => vault?.role.clone(),
            _ => return None,
        })
    };
    let claims = pattern.into_iter().flat_map(|pattern| &pattern.extra_claims);
    claims.map(|(name, text)| (name.clone(), fill(text, value))).collect()
}

/// In one pass, so that a job cannot name itself after another value. What is not known stays as it is written.
fn fill(text: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let known = part.split_once('}').and_then(|(name, rest)| Some(value(name)? + rest));
        filled + &known.unwrap_or_else(|| format!("${{{part}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_not_filled_in_again() {
        let value = |name: &str| (name == "job.id").then(|| "${job.id}x".to_owned());
        assert_eq!(fill("a:${job.id}:${other}:${", value), "a:${job.id}x:${other}:${");
    }
}
