//! What a template asks of Consul and Vault.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// The JSON of a reply, which is null where there is no such thing. Clones share it.
#[derive(Clone, PartialEq, Eq)]
pub struct Document(pub Arc<serde_json::Value>);

impl From<serde_json::Value> for Document {
    fn from(json: serde_json::Value) -> Self {
        Self(Arc::new(json))
    }
}

impl fmt::Debug for Document {
    /// Leaves out the content, which may be secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Document(..)")
    }
}

/// One read of Consul's API.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConsulQuery {
    pub topic: ConsulTopic,
    /// The key, prefix, service or node, for a topic that has one.
    pub name: String,
    /// By their names in Consul's API, such as `dc`, `ns` and `tag`.
    pub parameters: BTreeMap<&'static str, String>,
}

/// What kind of thing is read from Consul.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ConsulTopic {
    Key,
    /// Every key that starts with a prefix.
    Keys,
    /// The instances of a service, healthy or not.
    Service,
    /// Those through which the mesh reaches it.
    MeshService,
    Services,
    /// With an empty name, the agent's own.
    Node,
    Nodes,
    Datacenters,
    /// Those whose servers answer.
    LiveDatacenters,
    Roots,
    Leaf,
    Partitions,
    Peerings,
    ExportedServices,
    ImportedServices,
}

/// One request to Vault. A path may end in a query, such as `?version=2`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VaultQuery {
    Read { path: String },
    Write { path: String, data: BTreeMap<String, String> },
    List { path: String },
}

impl VaultQuery {
    /// The path as the template wrote it, without slashes at its ends.
    pub fn path(&self) -> &str {
        let (Self::Read { path } | Self::Write { path, .. } | Self::List { path }) = self;
        path
    }
}

impl fmt::Display for ConsulQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.topic {
            ConsulTopic::Key => write!(f, "Consul key {name:?}"),
            ConsulTopic::Keys => write!(f, "Consul keys under {name:?}"),
            ConsulTopic::Service | ConsulTopic::MeshService => write!(f, "Consul service {name:?}"),
            ConsulTopic::Services => f.write_str("Consul's services"),
            ConsulTopic::Node if name.is_empty() => f.write_str("the Consul agent's node"),
            ConsulTopic::Node => write!(f, "Consul node {name:?}"),
            ConsulTopic::Nodes => f.write_str("Consul's nodes"),
            ConsulTopic::Datacenters | ConsulTopic::LiveDatacenters => f.write_str("Consul's datacenters"),
            ConsulTopic::Roots => f.write_str("Consul's root certificates"),
            ConsulTopic::Leaf => write!(f, "Consul's certificate for {name:?}"),
            ConsulTopic::Partitions => f.write_str("Consul's partitions"),
            ConsulTopic::Peerings => f.write_str("Consul's peerings"),
            ConsulTopic::ExportedServices => f.write_str("Consul's exported services"),
            ConsulTopic::ImportedServices => f.write_str("Consul's imported services"),
        }?;
        self.parameters.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

impl fmt::Display for VaultQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { path } | Self::Write { path, .. } => write!(f, "Vault secret {path:?}"),
            Self::List { path } => write!(f, "Vault secrets under {path:?}"),
        }
    }
}

impl fmt::Debug for VaultQuery {
    /// Leaves out what is written, which may be secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
