//! The routes that Nomad documents and Yurta lacks, so that a caller learns what is missing by name.

use crate::error::ApiError;

/// Something that Nomad has routes for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Feature(&'static str);

const ACCESS_CONTROL: &str = "access control";

/// A path that is in the table of routes as well lacks only the methods that are not.
const MISSING: &[(&str, &[&str])] = &[
    (ACCESS_CONTROL, &["acl/*rest"]),
    ("dispatching parameterized jobs", &["job/*job/dispatch", "job/*job/dispatch/payload"]),
    ("launching periodic jobs", &["job/*job/periodic/force"]),
    ("multi-region deployments", &["deployment/unblock/:id"]),
    ("draining nodes", &["node/:id/drain"]),
    ("changing a running node's metadata", &["client/metadata"]),
    ("node identities", &["client/identity", "client/identity/renew"]),
    ("task schedules", &["client/allocation/:id/pause"]),
    ("scaling policies", &["scaling/policies", "scaling/policy/:id"]),
    (
        "CSI and dynamic host volumes",
        &["volumes", "volumes/*rest", "volume/*rest", "plugins", "plugin/*rest"],
    ),
    (
        "clusters of several servers",
        &[
            "agent/join",
            "agent/force-leave",
            "agent/keyring/*rest",
            "operator/raft/peer",
            "operator/raft/transfer-leadership",
            "operator/autopilot/*rest",
        ],
    ),
    ("exporting an agent's past log", &["agent/monitor/export"]),
    ("debugging an agent through the API", &["agent/host", "agent/pprof", "agent/pprof/*rest"]),
    (
        "configuring the scheduler through the API",
        &["operator/scheduler/configuration", "agent/schedulers", "agent/schedulers/config"],
    ),
    ("saving and restoring snapshots", &["operator/snapshot"]),
    ("upgrade checks", &["operator/upgrade-check/*rest"]),
    ("reconciling summaries, which each write keeps exact", &["system/reconcile/summaries"]),
    ("quotas", &["quotas", "quota", "quota/*rest", "quota-usages"]),
    ("Sentinel policies", &["sentinel/*rest"]),
    (
        "recommendations",
        &["recommendations", "recommendations/apply", "recommendation", "recommendation/:id"],
    ),
    ("licences", &["operator/license", "operator/utilization"]),
];

pub(crate) fn patterns() -> impl Iterator<Item = &'static str> {
    MISSING.iter().flat_map(|(_, patterns)| patterns.iter().copied())
}

pub(crate) fn feature_at(pattern: &str) -> Option<Feature> {
    MISSING.iter().find(|(_, patterns)| patterns.contains(&pattern)).map(|(name, _)| Feature(name))
}

impl Feature {
    pub(crate) fn refusal(self, path: &str) -> ApiError {
        match self.0 {
            // Nomad's answer when its ACLs are off, which tools test for before they carry on without a token.
            ACCESS_CONTROL => {
                ApiError::invalid("ACL support disabled: Yurta does not support access control")
            }
            name => ApiError::unsupported(format_args!("{name} ({path:.256})")),
        }
    }
}
