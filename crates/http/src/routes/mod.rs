//! Every route, in one table.

pub(crate) mod acl;
mod agent;
pub(crate) mod allocations;
mod client;
pub(crate) mod deployments;
pub(crate) mod evaluations;
mod events;
mod jobs;
mod keyring;
pub(crate) mod metrics;
pub(crate) mod missing;
mod monitor;
mod nodes;
mod revocations;
mod scaling;
mod scheduler;
mod scopes;
mod search;
mod servers;
mod services;
mod variables;

use yurta_acl::Level::{Read, Write};
use yurta_acl::Namespace::*;
use yurta_acl::Operator::{KeyringDelete, KeyringRead, KeyringRotate, SnapshotSave};
use yurta_acl::{NodePool, Variable};

use crate::access::Rule::{self, *};
use crate::access::remote;
use crate::router::{Place, Route, Verb};

macro_rules! routes {
    ($($verb:ident $path:literal $place:ident $rule:expr => $handler:path;)*) => {
        &[$(Route { verb: Verb::$verb, path: $path, place: Place::$place, rule: $rule, handler: |call| Box::pin($handler(call)) }),*]
    };
}

const READS_SCALE: Rule = Either(&In(ReadJobScaling), &In(ReadJob));
const LISTS_SCALING: Rule = Either(&Across(ListScalingPolicies), &Both(&Across(ListJobs), &Across(ReadJob)));
const READS_SCALING: Rule =
    Either(&Somewhere(ReadScalingPolicy), &Both(&Somewhere(ListJobs), &Somewhere(ReadJob)));
const READS_POOL_NODES: Rule = Both(&OnPool(NodePool::Read), &OnNodes(Read));
const READS_POOL_JOBS: Rule = Both(&OnPool(NodePool::Read), &Across(ReadJob));

/// Of two paths that fit a request equally well, the earlier wins.
pub(crate) static ROUTES: &[Route] = routes! {
    Get    "jobs"                               Server Across(ListJobs)            => jobs::read::list;
    Put    "jobs"                               Server Somewhere(RegisterJob)         => jobs::submit::register;
    Put    "jobs/parse"                         Server In(ParseJob)                => jobs::submit::parse;
    Get    "jobs/statuses"                      Server Across(ReadJob)             => jobs::statuses::list;
    Put    "jobs/statuses"                      Server Somewhere(ReadJob)             => jobs::statuses::list;
    Put    "validate/job"                       Server Somewhere(ReadJob)             => jobs::submit::validate;
    Get    "job/*job"                           Server In(ReadJob)                 => jobs::read::job;
    Put    "job/*job"                           Server Somewhere(RegisterJob)         => jobs::submit::register;
    Delete "job/*job"                           Server In(DeregisterJob)           => jobs::change::stop;
    Put    "job/*job/plan"                      Server Somewhere(PlanJob)             => jobs::submit::plan;
    Get    "job/*job/summary"                   Server In(ReadJob)                 => jobs::read::summary;
    Get    "job/*job/versions"                  Server In(ReadJob)                 => jobs::read::versions;
    Put    "job/*job/versions/:tag/tag"         Server In(TagJobVersion)           => jobs::change::tag;
    Delete "job/*job/versions/:tag/tag"         Server In(TagJobVersion)           => jobs::change::untag;
    Get    "job/*job/submission"                Server In(ReadJob)                 => jobs::read::submission;
    Put    "job/*job/revert"                    Server In(RevertJob)               => jobs::change::revert;
    Put    "job/*job/stable"                    Server In(StableJob)               => jobs::change::mark_stable;
    Get    "job/*job/scale"                     Server READS_SCALE                 => jobs::scale::status;
    Put    "job/*job/scale"                     Server In(ScaleJob)                => jobs::scale::scale;
    Put    "job/*job/evaluate"                  Server In(EvaluateJob)             => jobs::change::evaluate;
    Put    "job/*job/dispatch"                  Server In(DispatchJob)             => jobs::launch::dispatch;
    Put    "job/*job/dispatch/payload"          Server In(DispatchJob)             => jobs::launch::dispatch_payload;
    Put    "job/*job/periodic/force"            Server In(ForcePeriodicJob)        => jobs::launch::force;
    Get    "job/*job/allocations"               Server In(ReadJob)                 => allocations::of_job;
    Get    "job/*job/evaluations"               Server In(ReadJob)                 => evaluations::of_job;
    Get    "job/*job/deployments"               Server In(ReadJob)                 => deployments::of_job;
    Get    "job/*job/deployment"                Server In(ReadJob)                 => deployments::latest_of_job;
    Get    "job/*job/services"                  Server In(ReadJob)                 => services::of_job;
    Get    "job/*job/actions"                   Server In(ReadJob)                 => jobs::actions::list;
    Get    "job/*job/action"                    Server Socket(&In(AllocExec))      => jobs::actions::run;

    Get    "scaling/policies"                   Server LISTS_SCALING               => scaling::list;
    Get    "scaling/policy/:id"                 Server READS_SCALING               => scaling::read;

    Get    "allocations"                        Server Across(ReadJob)             => allocations::list;
    Get    "allocation/:id"                     Server OnAlloc(ReadJob)            => allocations::read;
    Put    "allocation/:id/stop"                Server OnAlloc(AllocLifecycle)     => allocations::stop;
    Get    "allocation/:id/services"            Server OnAlloc(ReadJob)            => services::of_alloc;
    Get    "allocation/:id/checks"              Server OnAlloc(ReadJob)            => client::checks;

    Get    "evaluations"                        Server Across(ReadJob)             => evaluations::list;
    Delete "evaluations"                        Server Management                  => evaluations::delete;
    Get    "evaluations/count"                  Server Across(ReadJob)             => evaluations::count;
    Get    "evaluation/:id"                     Server OnEval(ReadJob)             => evaluations::read;
    Get    "evaluation/:id/allocations"         Server OnEval(ReadJob)             => allocations::of_evaluation;

    Get    "deployments"                        Server Across(ReadJob)             => deployments::list;
    Get    "deployment/:id"                     Server OnDeployment(ReadJob)       => deployments::read;
    Get    "deployment/allocations/:id"         Server OnDeployment(ReadJob)       => allocations::of_deployment;
    Put    "deployment/promote/:id"             Server OnDeployment(PromoteDeployment) => deployments::promote;
    Put    "deployment/fail/:id"                Server OnDeployment(FailDeployment) => deployments::fail;
    Put    "deployment/unblock/:id"             Server OnDeployment(UnblockDeployment) => deployments::unblock;
    Put    "deployment/pause/:id"               Server OnDeployment(PauseDeployment) => deployments::pause;
    Put    "deployment/allocation-health/:id"   Server OnDeployment(SetAllocHealthDeployment) => deployments::set_health;

    Get    "node/pools"                         Server Narrowed                    => scopes::pools;
    Put    "node/pools"                         Server OnPool(NodePool::Write)     => scopes::put_pool;
    Put    "node/pool"                          Server OnPool(NodePool::Write)     => scopes::put_pool;
    Get    "node/pool/:name"                    Server OnPool(NodePool::Read)      => scopes::pool;
    Put    "node/pool/:name"                    Server OnPool(NodePool::Write)     => scopes::put_pool;
    Delete "node/pool/:name"                    Server OnPool(NodePool::Delete)    => scopes::delete_pool;
    Get    "node/pool/:name/nodes"              Server READS_POOL_NODES            => nodes::list;
    Get    "node/pool/:name/jobs"               Server READS_POOL_JOBS             => jobs::read::in_pool;

    Get    "nodes"                              Server OnNodes(Read)               => nodes::list;
    Get    "node/:id"                           Server OnNodes(Read)               => nodes::read;
    Get    "node/:id/allocations"               Server OnNodes(Read)               => allocations::of_node;
    Put    "node/:id/drain"                     Server OnNodes(Write)              => nodes::drain;
    Put    "node/:id/eligibility"               Server OnNodes(Write)              => nodes::set_eligibility;
    Put    "node/:id/evaluate"                  Server OnNodes(Write)              => nodes::evaluate;
    Put    "node/:id/purge"                     Server OnNodes(Write)              => nodes::purge;

    Get    "namespaces"                         Server Narrowed                    => scopes::namespaces;
    Put    "namespace"                          Server Management                  => scopes::put_namespace;
    Get    "namespace/:name"                    Server SeesNamespace               => scopes::namespace;
    Put    "namespace/:name"                    Server Management                  => scopes::put_namespace;
    Delete "namespace/:name"                    Server Management                  => scopes::delete_namespace;

    Get    "services"                           Server ReadsServices               => services::list;
    Get    "service/:name"                      Server ReadsServices               => services::instances;
    Delete "service/:name/*id"                  Server In(DeleteServiceRegistration) => services::delete;

    Get    "vars"                               Server Narrowed                    => variables::list;
    Get    "var/*path"                          Server OnVariable(Variable::Read)  => variables::read;
    Put    "var/*path"                          Server OnVariable(Variable::Write) => variables::put;
    Delete "var/*path"                          Server OnVariable(Variable::Destroy) => variables::delete;

    Get    "operator/keyring/keys"              Server AsOperator(KeyringRead)     => keyring::keys;
    Put    "operator/keyring/rotate"            Server AsOperator(KeyringRotate)   => keyring::rotate;
    Delete "operator/keyring/key/:id"           Server AsOperator(KeyringDelete)   => keyring::remove;
    Get    "/.well-known/jwks.json"             Server Open                        => keyring::jwks;
    Get    "/.well-known/openid-configuration"  Server Open                        => keyring::openid_configuration;

    Get    "yurta/revocations"                  Server OnCluster(Read)             => revocations::list;
    Put    "yurta/revocations/retry"            Server OnCluster(Write)            => revocations::retry_all;
    Put    "yurta/revocation/:id/retry"         Server OnCluster(Write)            => revocations::retry;
    Delete "yurta/revocation/:id"               Server OnCluster(Write)            => revocations::forget;

    Get    "event/stream"                       Server Narrowed                    => events::stream;
    Get    "metrics"                            Agent  Narrowed                    => metrics::metrics;
    Get    "agent/monitor"                      Agent  OnAgent(Read)               => monitor::monitor;

    Put    "search"                             Server Narrowed                    => search::by_prefix;
    Put    "search/fuzzy"                       Server Narrowed                    => search::fuzzy;

    Get    "client/stats"                       Node   OnNodes(Read)               => client::host_stats;
    Get    "client/metadata"                    Node   OnNodes(Read)               => client::meta::read;
    Put    "client/metadata"                    Node   OnNodes(Write)              => client::meta::apply;
    Get    "client/gc"                          Node   OnNodes(Write)              => client::collect_node;
    Put    "client/gc"                          Node   OnNodes(Write)              => client::collect_node;
    Get    "client/allocation/:id/stats"        Server OnAlloc(ReadJob)            => client::alloc_stats;
    Get    "client/allocation/:id/gc"           Server OnAlloc(GcAllocation)       => client::collect_alloc;
    Put    "client/allocation/:id/gc"           Server OnAlloc(GcAllocation)       => client::collect_alloc;
    Put    "client/allocation/:id/signal"       Server OnAlloc(AllocLifecycle)     => client::signal;
    Put    "client/allocation/:id/restart"      Server OnAlloc(AllocLifecycle)     => client::restart;
    Get    "client/allocation/:id/exec"         Server Socket(&OnAlloc(AllocExec)) => client::exec::exec;
    Get    "client/allocation/:id/checks"       Server OnAlloc(ReadJob)            => client::checks;
    Get    "client/fs/ls/:id"                   Server OnAlloc(ReadFs)             => client::files::list;
    Get    "client/fs/stat/:id"                 Server OnAlloc(ReadFs)             => client::files::stat;
    Get    "client/fs/cat/:id"                  Server OnAlloc(ReadFs)             => client::files::cat;
    Get    "client/fs/readat/:id"               Server OnAlloc(ReadFs)             => client::files::read_at;
    Get    "client/fs/stream/:id"               Server OnAlloc(ReadFs)             => client::files::stream;
    Get    "client/fs/logs/:id"                 Server OnAlloc(ReadLogs)           => client::files::logs;

    Get    "agent/self"                         Agent  OnAgent(Read)               => agent::describe;
    Get    "agent/health"                       Agent  Open                        => agent::health;
    Get    "agent/servers"                      Agent  OnAgent(Read)               => agent::servers;
    Put    "agent/servers"                      Agent  OnAgent(Write)              => servers::set_servers;
    Put    "agent/join"                         Agent  OnAgent(Write)              => servers::join;
    Put    "agent/force-leave"                  Agent  OnAgent(Write)              => servers::force_leave;
    Get    "agent/members"                      AnyServer OnNodes(Read)            => agent::members;
    Get    "regions"                            AnyServer Open                     => agent::regions;
    Get    "status/leader"                      Server Open                        => agent::leader;
    Get    "status/peers"                       Server Open                        => agent::peers;
    Get    "operator/raft/configuration"        Server Management                  => agent::raft_configuration;
    Delete "operator/raft/peer"                 Server Management                  => servers::remove_peer;
    Put    "operator/raft/transfer-leadership"  Server Management                  => servers::transfer_leadership;
    Get    "operator/autopilot/configuration"   Server OnCluster(Read)             => servers::autopilot;
    Put    "operator/autopilot/configuration"   Server OnCluster(Write)            => servers::configure_autopilot;
    Get    "operator/autopilot/health"          Server OnCluster(Read)             => servers::health;
    Get    "operator/snapshot"                  Server AsOperator(SnapshotSave)    => servers::save_snapshot;
    Put    "operator/snapshot"                  Server Management                  => servers::restore_snapshot;
    Get    "operator/scheduler/configuration"   Server OnCluster(Read)             => scheduler::read;
    Put    "operator/scheduler/configuration"   Server OnCluster(Write)            => scheduler::put;
    Put    "system/gc"                          Server Management                  => agent::collect_garbage;
    Put    "system/reconcile/summaries"         Server Management                  => agent::reconcile_summaries;

    Put    "acl/bootstrap"                      Server Open                        => acl::tokens::bootstrap;
    Get    "acl/policies"                       Server Narrowed                    => acl::policies::list;
    Get    "acl/policy/self"                    Server Narrowed                    => acl::policies::own;
    Get    "acl/policy/:name"                   Server Narrowed                    => acl::policies::read;
    Put    "acl/policy/:name"                   Server Management                  => acl::policies::put;
    Delete "acl/policy/:name"                   Server Management                  => acl::policies::delete;
    Get    "acl/tokens"                         Server Management                  => acl::tokens::list;
    Put    "acl/token"                          Server Management                  => acl::tokens::put;
    Get    "acl/token/self"                     Server Narrowed                    => acl::tokens::own;
    Put    "acl/token/onetime"                  Server Narrowed                    => acl::one_time::create;
    Put    "acl/token/onetime/exchange"         Server Open                        => acl::one_time::exchange;
    Get    "acl/token/:accessor"                Server Narrowed                    => acl::tokens::read;
    Put    "acl/token/:accessor"                Server Management                  => acl::tokens::put;
    Delete "acl/token/:accessor"                Server Management                  => acl::tokens::delete;
    Get    "acl/roles"                          Server Narrowed                    => acl::roles::list;
    Put    "acl/role"                           Server Management                  => acl::roles::put;
    Get    "acl/role/:id"                       Server Narrowed                    => acl::roles::by_id;
    Put    "acl/role/:id"                       Server Management                  => acl::roles::put;
    Delete "acl/role/:id"                       Server Management                  => acl::roles::delete;
    Get    "acl/role/name/:name"                Server Narrowed                    => acl::roles::by_name;
    Get    "acl/auth-methods"                   Server Open                        => acl::methods::list;
    Put    "acl/auth-method"                    Server Management                  => acl::methods::put;
    Get    "acl/auth-method/:name"              Server Management                  => acl::methods::read;
    Put    "acl/auth-method/:name"              Server Management                  => acl::methods::put;
    Delete "acl/auth-method/:name"              Server Management                  => acl::methods::delete;
    Get    "acl/binding-rules"                  Server Management                  => acl::methods::rules;
    Put    "acl/binding-rule"                   Server Management                  => acl::methods::put_rule;
    Get    "acl/binding-rule/:id"               Server Management                  => acl::methods::rule;
    Put    "acl/binding-rule/:id"               Server Management                  => acl::methods::put_rule;
    Delete "acl/binding-rule/:id"               Server Management                  => acl::methods::delete_rule;
    Put    "acl/login"                          Server Open                        => acl::login::with_jwt;
    Put    "acl/oidc/auth-url"                  Server Open                        => acl::login::auth_url;
    Put    "acl/oidc/complete-auth"             Server Open                        => acl::login::complete;
    Get    "yurta/access"                       Server Narrowed                    => remote::standing;
};
