//! The questions that a template asks of the world, and their answers.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::net::IpAddr;

use crate::{ConsulQuery, Document, VaultQuery};

/// The answers known so far. It must not block, and must not change during one rendering.
pub trait DataSource {
    /// `None` if the answer is not known yet.
    fn answer(&self, query: &Query) -> Option<&Answer>;
}

impl DataSource for HashMap<Query, Answer> {
    fn answer(&self, query: &Query) -> Option<&Answer> {
        self.get(query)
    }
}

/// Where to look. What is absent is the task's own.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    pub namespace: Option<String>,
    pub region: Option<String>,
}

/// Something that a template reads. Its `Display` completes "waiting for ...".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// One variable, with its items.
    Variable { path: String, scope: Scope },
    /// The variables whose paths start with a prefix.
    Variables { prefix: String, scope: Scope },
    /// Every instance of a native service.
    Service { name: String, scope: Scope },
    /// The names of all native services.
    Services { scope: Scope },
    /// A file. The path is as the template wrote it: whoever answers must confine it.
    File { path: String },
    /// The addresses of the node's interfaces that are up, those of the default route first.
    Addresses,
    /// Something in Consul. It is answered with a [`Document`].
    Consul(ConsulQuery),
    /// Something in Vault. It is answered with a [`Document`].
    Vault(VaultQuery),
}

/// The answer to the [`Query`] of the same name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// `None` if there is no such variable.
    Variable(Option<Variable>),
    Variables(Vec<VariableMeta>),
    Service(Vec<Instance>),
    Services(Vec<ServiceName>),
    File(Vec<u8>),
    Addresses(Vec<InterfaceAddress>),
    /// What Consul or Vault replied.
    Document(Document),
    /// The query will not be answered, for this reason. The rendering fails where it was asked.
    Refused(String),
}

/// A variable without its items. Times are nanoseconds since the epoch.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VariableMeta {
    pub namespace: String,
    pub path: String,
    pub create_index: u64,
    pub modify_index: u64,
    pub create_time: i64,
    pub modify_time: i64,
}

/// A decrypted variable.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Variable {
    pub meta: VariableMeta,
    pub items: BTreeMap<String, String>,
}

impl fmt::Debug for Variable {
    /// Leaves out the values, which are secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variable").field("meta", &self.meta).field("keys", &self.items.keys()).finish()
    }
}

/// One registration of a native service.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub name: String,
    pub node_id: String,
    pub address: String,
    pub port: u16,
    pub datacenter: String,
    pub tags: Vec<String>,
    pub job_id: String,
    pub alloc_id: String,
}

/// A native service, with the tags of all its instances.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServiceName {
    pub name: String,
    pub tags: Vec<String>,
}

/// One address of a network interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InterfaceAddress {
    pub interface: String,
    pub address: IpAddr,
}

/// A source of data outside the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum System {
    Consul,
    Vault,
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Consul => "Consul",
            Self::Vault => "Vault",
        })
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, " in namespace {namespace:?}"))?;
        self.region.iter().try_for_each(|region| write!(f, " in region {region:?}"))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable { path, scope } => write!(f, "variable {path:?}{scope}"),
            Self::Variables { prefix, scope } => write!(f, "variables under {prefix:?}{scope}"),
            Self::Service { name, scope } => write!(f, "service {name:?}{scope}"),
            Self::Services { scope } => write!(f, "the list of services{scope}"),
            Self::File { path } => write!(f, "file {path:?}"),
            Self::Addresses => f.write_str("the node's network addresses"),
            Self::Consul(query) => query.fmt(f),
            Self::Vault(query) => query.fmt(f),
        }
    }
}
