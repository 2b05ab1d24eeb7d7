//! The routes that Nomad documents and Yurta lacks, so that a caller learns what is missing by name.

use std::sync::LazyLock;

use yurta_acl::Level::{Read, Write};
use yurta_acl::Namespace::ReadJob;

use crate::access::Rule::{self, *};
use crate::call::{Call, Reply};
use crate::error::ApiError;
use crate::router::{Place, Route, Verb};

/// Each feature, the rule that a caller meets first, and its paths.
/// A path that is in the table of routes as well lacks only the methods that are not.
const MISSING: &[(&str, Rule, &[&str])] = &[
    ("introduction tokens for nodes", OnNodes(Write), &["acl/identity/client-introduction-token"]),
    ("node identities", OnNodes(Read), &["client/identity", "client/identity/renew"]),
    ("task schedules", OnAlloc(ReadJob), &["client/allocation/:id/pause"]),
    (
        "CSI and dynamic host volumes",
        Narrowed,
        &["volumes", "volumes/*rest", "volume/*rest", "plugins", "plugin/*rest"],
    ),
    ("gossip keys, since TLS protects all traffic between servers", OnAgent(Write), &["agent/keyring/*rest"]),
    ("exporting an agent's past log", OnAgent(Read), &["agent/monitor/export"]),
    (
        "debugging an agent through the API",
        OnAgent(Read),
        &["agent/host", "agent/pprof", "agent/pprof/*rest"],
    ),
    ("configuring scheduler workers", OnAgent(Read), &["agent/schedulers", "agent/schedulers/config"]),
    ("upgrade checks", OnCluster(Read), &["operator/upgrade-check/*rest"]),
    ("quotas", Narrowed, &["quotas", "quota", "quota/*rest", "quota-usages"]),
    ("Sentinel policies", Narrowed, &["sentinel/*rest"]),
    (
        "recommendations",
        Narrowed,
        &["recommendations", "recommendations/apply", "recommendation", "recommendation/:id"],
    ),
    ("licences", Narrowed, &["operator/license", "operator/utilization"]),
];

/// A route for each method on each of those paths.
pub(crate) static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let paths = MISSING.iter().flat_map(|(_, rule, paths)| paths.iter().map(|path| (*rule, *path)));
    let routes = |(rule, path)| {
        [Verb::Get, Verb::Put, Verb::Delete].map(|verb| Route {
            verb,
            path,
            place: Place::Server,
            rule,
            handler: |call| Box::pin(refuse(call)),
        })
    };
    paths.flat_map(routes).collect()
});

async fn refuse(call: Call) -> Reply {
    let feature =
        MISSING.iter().find(|(.., paths)| paths.contains(&call.route.path)).map_or("", |(name, ..)| name);
    Err(ApiError::unsupported(format_args!("{feature} ({:.256})", call.head.uri.path())))
}
