//! What a route asks of its caller.

use yurta_acl::{Area, Level, Namespace, NodePool, Operator, Variable};

use super::require;
use crate::call::Call;
use crate::error::{ApiError, Result};
use crate::routes::{allocations, deployments, evaluations};

/// The two routes of access control that answer while it is off.
const ABOUT_SELF: [&str; 2] = ["acl/token/self", "acl/policy/self"];

/// Who may use a route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    /// Anybody. A token is not looked at, so an expired one does not stand in the way of logging in again.
    Open,
    /// Anybody with a valid token or none. The handler gives them only what they may see.
    Narrowed,
    Management,
    OnNodes(Level),
    OnAgent(Level),
    OnCluster(Level),
    AsOperator(Operator),
    /// A capability in the query's namespace.
    In(Namespace),
    /// Likewise for a list, which may ask for every namespace and is narrowed to those that allow it.
    Across(Namespace),
    /// A capability in a namespace that only the handler can tell, and checks. Until then, in any.
    Somewhere(Namespace),
    /// A capability in the namespace of the allocation in the path.
    OnAlloc(Namespace),
    OnEval(Namespace),
    OnDeployment(Namespace),
    /// Any capability in the namespace in the path.
    SeesNamespace,
    /// `read-job` in the query's namespace, or being one of its tasks.
    ReadsServices,
    /// A capability on the variable in the path.
    OnVariable(Variable),
    /// A capability on the node pool in the path. If only the body names it, the handler checks that.
    OnPool(NodePool),
    Both(&'static Rule, &'static Rule),
    Either(&'static Rule, &'static Rule),
    /// For a WebSocket, whose token may come in its first message.
    Socket(&'static Rule),
}

impl Rule {
    /// Refuses a request that the rule does not allow. It does not look at the body.
    pub(crate) fn check(self, call: &Call) -> Result<()> {
        check_enabled(call)?;
        let (permissions, query, name) = (call.permissions(), &call.query, call.name());
        match self {
            Self::Open | Self::Narrowed => Ok(()),
            Self::Management => call.require_management(),
            Self::OnNodes(level) => call.require_area(Area::Node, level),
            Self::OnAgent(level) => call.require_area(Area::Agent, level),
            Self::OnCluster(level) => call.require_area(Area::Operator, level),
            Self::AsOperator(capability) => {
                require(permissions.as_operator(capability), format_args!("`operator:{capability}`"))
            }
            Self::In(capability) => call.require_in(query.namespace(), capability),
            Self::Across(capability) => call.namespaces(capability).require_any(),
            Self::Somewhere(capability) => call.namespaces(capability).regardless_of_query().require_any(),
            Self::OnAlloc(capability) => on_object(call, capability, allocations::missing, |state, id| {
                state.allocs().get(id).map(|alloc| &alloc.namespace)
            }),
            Self::OnEval(capability) => on_object(call, capability, evaluations::missing, |state, id| {
                state.evals().get(id).map(|eval| &eval.namespace)
            }),
            Self::OnDeployment(capability) => {
                on_object(call, capability, deployments::missing, |state, id| {
                    state.deployments().get(id).map(|deployment| &deployment.namespace)
                })
            }
            Self::SeesNamespace => require(
                permissions.sees_namespace(name),
                format_args!("some capability in namespace \"{name:.128}\""),
            ),
            Self::ReadsServices => match query.one_namespace() {
                Some(one) if !permissions.reads_services(one) => call.require_in(one, Namespace::ReadJob),
                _ => Ok(()),
            },
            // The body of a write may name the namespace.
            Self::OnVariable(Variable::Write) if query.text("namespace").is_none() => require(
                permissions.on_some_variable(Variable::Write),
                format_args!("`write` on variable \"{name:.128}\""),
            ),
            Self::OnVariable(capability) => call.require_variable(query.namespace(), capability),
            Self::OnPool(capability) if name.is_empty() => require(
                permissions.on_some_node_pool(capability),
                format_args!("`{capability}` on a node pool"),
            ),
            Self::OnPool(capability) => call.require_pool(name, capability),
            Self::Both(first, second) => first.check(call).and_then(|()| second.check(call)),
            Self::Either(first, second) => {
                first.check(call).or_else(|error| second.check(call).or(Err(error)))
            }
            Self::Socket(inner) => inner.check(call),
        }
    }
}

/// Tools test for these words before they carry on without a token.
fn check_enabled(call: &Call) -> Result<()> {
    let path = call.route.path;
    if !call.config().acl.enabled && path.starts_with("acl/") && !ABOUT_SELF.contains(&path) {
        return Err(ApiError::invalid("ACL support disabled"));
    }
    Ok(())
}

/// Judges a request by the namespace of the object in its path. One that is hidden from the caller and one that
/// does not exist are both answered here, so that nothing tells them apart.
fn on_object<Id: std::str::FromStr<Err: std::fmt::Display>>(
    call: &Call,
    capability: Namespace,
    missing: fn(Id) -> ApiError,
    namespace_of: impl for<'a> Fn(&'a yurta_state::State, &Id) -> Option<&'a String>,
) -> Result<()> {
    let (state, id) = (call.server()?.snapshot(), call.id::<Id>());
    let namespace = id.as_ref().ok().and_then(|id| namespace_of(&state, id));
    call.trail.place(namespace.map_or("", String::as_str));
    call.namespaces(capability).regardless_of_query().require_any()?;
    let permissions = call.permissions();
    match namespace {
        _ if permissions.is_management() => Ok(()),
        Some(namespace) if permissions.in_namespace(namespace, capability) || call.reads(namespace) => {
            call.require_in(namespace, capability)
        }
        _ => Err(missing(id?)),
    }
}
