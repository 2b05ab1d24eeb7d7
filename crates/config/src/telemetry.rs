//! The `telemetry` block.

use std::time::Duration;

use crate::reader::section;
use crate::scalar::{interval, seconds};
use crate::{AgentConfig, machine};

section! {
    /// Which metrics the agent serves, and where it pushes them.
    pub struct Telemetry {
        prometheus_metrics: bool = false,
        publish_allocation_metrics: bool = false,
        publish_node_metrics: bool = false,
        disable_dispatched_job_summary_metrics: bool = false,
        disable_hostname: bool = false,
        use_node_name: bool = false,
        /// Whether a metric that no prefix fits is served.
        filter_default: bool = true,
        /// Prefixes of names, each after `+` to serve or `-` to leave out.
        prefix_filter: Vec<String> = Vec::new(),
        statsd_address: Option<String> = None,
        datadog_address: Option<String> = None,
        /// Added to all that goes to `datadog_address`, each as `name:value`.
        datadog_tags: Vec<String> = Vec::new(),
        /// How often metrics are pushed.
        collection_interval: Duration = seconds(1) => interval,
    }
}

impl Telemetry {
    /// Whether the metric with this dotted name is served. The longest prefix decides, and `-` wins a tie.
    pub fn publishes(&self, name: &str) -> bool {
        let rules = self.prefix_filter.iter().filter_map(|rule| rule.split_at_checked(1));
        let fitting = rules.filter(|(_, prefix)| name.starts_with(prefix));
        let deciding = fitting.map(|(sign, prefix)| (prefix.len(), sign == "-")).max();
        deciding.map_or(self.filter_default, |(_, blocks)| !blocks)
    }
}

impl AgentConfig {
    /// The `host` label of every metric, unless there is to be none.
    pub fn metrics_host(&self) -> Option<String> {
        match self.telemetry.use_node_name {
            true => Some(self.name.clone()),
            false => (!self.telemetry.disable_hostname).then(machine::host_name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_decides_and_blocking_wins_a_tie() {
        let prefix_filter = ["-nomad.client", "+nomad.client.host", "-nomad.raft", "+nomad.raft"];
        let settings =
            Telemetry { prefix_filter: prefix_filter.map(String::from).into(), ..Default::default() };
        let names = ["nomad.client.uptime", "nomad.client.host.cpu", "nomad.raft.x", "nomad.nomad.x"];
        assert_eq!(names.map(|name| settings.publishes(name)), [false, true, false, true]);
        assert!(!Telemetry { filter_default: false, ..settings }.publishes("nomad.nomad.x"));
    }
}
