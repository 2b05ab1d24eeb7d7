//! What a node asks for on behalf of a task.
//!
//! A server answers only on a connection that carries the session of the allocation's node, and only with what
//! the task's own identity may read.

use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, ServiceRegistration, ServiceTags, Timestamp, Variable, VariableMeta};

/// A task of an allocation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Workload {
    pub alloc: AllocId,
    pub task: String,
}

/// A workload identity.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedIdentity {
    pub jwt: String,
    /// `None` if the identity has no `ttl`.
    pub expires: Option<Timestamp>,
}

/// Data that a template reads. Services are those of the allocation's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataQuery {
    Variable { namespace: String, path: String },
    Variables { namespace: String, prefix: String },
    Service { name: String },
    Services,
}

/// The answer to the [`DataQuery`] of the same name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum DataAnswer {
    Variable(Option<Variable>),
    Variables(Vec<VariableMeta>),
    Service(Vec<ServiceRegistration>),
    Services(Vec<ServiceTags>),
}
