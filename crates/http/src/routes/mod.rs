//! Every route, in one table.

mod agent;
mod allocations;
mod client;
mod deployments;
mod evaluations;
mod events;
mod jobs;
mod keyring;
mod metrics;
pub(crate) mod missing;
mod monitor;
mod nodes;
mod scopes;
mod search;
mod services;
mod variables;

use crate::router::{Place, Route, Verb};

macro_rules! routes {
    ($($verb:ident $path:literal $place:ident $handler:path;)*) => {
        &[$(Route { verb: Verb::$verb, path: $path, place: Place::$place, handler: |call| Box::pin($handler(call)) }),*]
    };
}

/// Of two paths that fit a request equally well, the earlier wins.
pub(crate) static ROUTES: &[Route] = routes! {
    Get    "jobs"                              Server jobs::read::list;
    Put    "jobs"                              Server jobs::submit::register;
    Put    "jobs/parse"                        Server jobs::submit::parse;
    Get    "jobs/statuses"                     Server jobs::statuses::list;
    Put    "jobs/statuses"                     Server jobs::statuses::list;
    Put    "validate/job"                      Server jobs::submit::validate;
    Get    "job/*job"                          Server jobs::read::job;
    Put    "job/*job"                          Server jobs::submit::register;
    Delete "job/*job"                          Server jobs::change::stop;
    Put    "job/*job/plan"                     Server jobs::submit::plan;
    Get    "job/*job/summary"                  Server jobs::read::summary;
    Get    "job/*job/versions"                 Server jobs::read::versions;
    Put    "job/*job/versions/:tag/tag"        Server jobs::change::tag;
    Delete "job/*job/versions/:tag/tag"        Server jobs::change::untag;
    Get    "job/*job/submission"               Server jobs::read::submission;
    Put    "job/*job/revert"                   Server jobs::change::revert;
    Put    "job/*job/stable"                   Server jobs::change::mark_stable;
    Get    "job/*job/scale"                    Server jobs::scale::status;
    Put    "job/*job/scale"                    Server jobs::scale::scale;
    Put    "job/*job/evaluate"                 Server jobs::change::evaluate;
    Get    "job/*job/allocations"              Server allocations::of_job;
    Get    "job/*job/evaluations"              Server evaluations::of_job;
    Get    "job/*job/deployments"              Server deployments::of_job;
    Get    "job/*job/deployment"               Server deployments::latest_of_job;
    Get    "job/*job/services"                 Server services::of_job;
    Get    "job/*job/actions"                  Server jobs::actions::list;
    Get    "job/*job/action"                   Server jobs::actions::run;

    Get    "allocations"                       Server allocations::list;
    Get    "allocation/:id"                    Server allocations::read;
    Put    "allocation/:id/stop"               Server allocations::stop;
    Get    "allocation/:id/services"           Server services::of_alloc;
    Get    "allocation/:id/checks"             Server client::checks;

    Get    "evaluations"                       Server evaluations::list;
    Delete "evaluations"                       Server evaluations::delete;
    Get    "evaluations/count"                 Server evaluations::count;
    Get    "evaluation/:id"                    Server evaluations::read;
    Get    "evaluation/:id/allocations"        Server allocations::of_evaluation;

    Get    "deployments"                       Server deployments::list;
    Get    "deployment/:id"                    Server deployments::read;
    Get    "deployment/allocations/:id"        Server allocations::of_deployment;
    Put    "deployment/promote/:id"            Server deployments::promote;
    Put    "deployment/fail/:id"               Server deployments::fail;
    Put    "deployment/pause/:id"              Server deployments::pause;
    Put    "deployment/allocation-health/:id"  Server deployments::set_health;

    Get    "node/pools"                        Server scopes::pools;
    Put    "node/pools"                        Server scopes::put_pool;
    Put    "node/pool"                         Server scopes::put_pool;
    Get    "node/pool/:name"                   Server scopes::pool;
    Put    "node/pool/:name"                   Server scopes::put_pool;
    Delete "node/pool/:name"                   Server scopes::delete_pool;
    Get    "node/pool/:name/nodes"             Server nodes::list;
    Get    "node/pool/:name/jobs"              Server jobs::read::in_pool;

    Get    "nodes"                             Server nodes::list;
    Get    "node/:id"                          Server nodes::read;
    Get    "node/:id/allocations"              Server allocations::of_node;
    Put    "node/:id/eligibility"              Server nodes::set_eligibility;
    Put    "node/:id/evaluate"                 Server nodes::evaluate;
    Put    "node/:id/purge"                    Server nodes::purge;

    Get    "namespaces"                        Server scopes::namespaces;
    Put    "namespace"                         Server scopes::put_namespace;
    Get    "namespace/:name"                   Server scopes::namespace;
    Put    "namespace/:name"                   Server scopes::put_namespace;
    Delete "namespace/:name"                   Server scopes::delete_namespace;

    Get    "services"                          Server services::list;
    Get    "service/:name"                     Server services::instances;
    Delete "service/:name/*id"                 Server services::delete;

    Get    "vars"                              Server variables::list;
    Get    "var/*path"                         Server variables::read;
    Put    "var/*path"                         Server variables::put;
    Delete "var/*path"                         Server variables::delete;

    Get    "operator/keyring/keys"             Server keyring::keys;
    Put    "operator/keyring/rotate"           Server keyring::rotate;
    Delete "operator/keyring/key/:id"          Server keyring::remove;
    Get    "/.well-known/jwks.json"            Server keyring::jwks;
    Get    "/.well-known/openid-configuration" Server keyring::openid_configuration;

    Get    "event/stream"                      Server events::stream;
    Get    "metrics"                           Agent  metrics::metrics;
    Get    "agent/monitor"                     Agent  monitor::monitor;

    Put    "search"                            Server search::by_prefix;
    Put    "search/fuzzy"                      Server search::fuzzy;

    Get    "client/stats"                      Node   client::host_stats;
    Get    "client/gc"                         Node   client::collect_node;
    Put    "client/gc"                         Node   client::collect_node;
    Get    "client/allocation/:id/stats"       Server client::alloc_stats;
    Get    "client/allocation/:id/gc"          Server client::collect_alloc;
    Put    "client/allocation/:id/gc"          Server client::collect_alloc;
    Put    "client/allocation/:id/signal"      Server client::signal;
    Put    "client/allocation/:id/restart"     Server client::restart;
    Get    "client/allocation/:id/exec"        Server client::exec::exec;
    Get    "client/allocation/:id/checks"      Server client::checks;
    Get    "client/fs/ls/:id"                  Server client::files::list;
    Get    "client/fs/stat/:id"                Server client::files::stat;
    Get    "client/fs/cat/:id"                 Server client::files::cat;
    Get    "client/fs/readat/:id"              Server client::files::read_at;
    Get    "client/fs/stream/:id"              Server client::files::stream;
    Get    "client/fs/logs/:id"                Server client::files::logs;

    Get    "agent/self"                        Agent  agent::describe;
    Get    "agent/health"                      Agent  agent::health;
    Get    "agent/servers"                     Agent  agent::servers;
    Get    "agent/members"                     Server agent::members;
    Get    "regions"                           Server agent::regions;
    Get    "status/leader"                     Server agent::leader;
    Get    "status/peers"                      Server agent::peers;
    Get    "operator/raft/configuration"       Server agent::raft_configuration;
    Get    "operator/scheduler/configuration"  Server agent::scheduler_configuration;
    Put    "system/gc"                         Server agent::collect_garbage;
};
