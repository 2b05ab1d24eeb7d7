//! The fields of what Consul's functions give.

use crate::functions::documents::Layout;
use crate::functions::documents::Shape::{
    Bool, Int, Labels, List, Map, Object, Record, Tags, Text, Texts, Time,
};

pub(super) const PAIR: Layout = Layout(
    "*dependency.KeyPair",
    &[
        ("Path", "/Key", Text),
        ("Key", "/Key", Text),
        ("Value", "/Value", Text),
        ("CreateIndex", "/CreateIndex", Int),
        ("ModifyIndex", "/ModifyIndex", Int),
        ("LockIndex", "/LockIndex", Int),
        ("Flags", "/Flags", Int),
        ("Session", "/Session", Text),
    ],
);

const ADDRESS: Layout =
    Layout("api.ServiceAddress", &[("Address", "/Address", Text), ("Port", "/Port", Int)]);
const WEIGHTS: Layout =
    Layout("api.AgentWeights", &[("Passing", "/Passing", Int), ("Warning", "/Warning", Int)]);

const CHECK: Layout = Layout(
    "*api.HealthCheck",
    &[
        ("Node", "/Node", Text),
        ("CheckID", "/CheckID", Text),
        ("Name", "/Name", Text),
        ("Status", "/Status", Text),
        ("Notes", "/Notes", Text),
        ("Output", "/Output", Text),
        ("ServiceID", "/ServiceID", Text),
        ("ServiceName", "/ServiceName", Text),
        ("ServiceTags", "/ServiceTags", Texts),
        ("Type", "/Type", Text),
        ("ExposedPort", "/ExposedPort", Int),
        ("Definition", "/Definition", Object),
        ("CreateIndex", "/CreateIndex", Int),
        ("ModifyIndex", "/ModifyIndex", Int),
    ],
);

pub(super) const INSTANCE: Layout = Layout(
    "*dependency.HealthService",
    &[
        ("Node", "/Node/Node", Text),
        ("NodeID", "/Node/ID", Text),
        ("NodeAddress", "/Node/Address", Text),
        ("NodeTaggedAddresses", "/Node/TaggedAddresses", Labels),
        ("NodeMeta", "/Node/Meta", Labels),
        ("ServiceMeta", "/Service/Meta", Labels),
        ("Address", "/Service/Address", Text),
        ("ServiceTaggedAddresses", "/Service/TaggedAddresses", Map(&ADDRESS)),
        ("ID", "/Service/ID", Text),
        ("Name", "/Service/Service", Text),
        ("Tags", "/Service/Tags", Tags),
        ("Checks", "/Checks", List(&CHECK)),
        ("Status", "/Status", Text),
        ("Port", "/Service/Port", Int),
        ("Weights", "/Service/Weights", Record(&WEIGHTS)),
    ],
);

pub(super) const NODE: Layout = Layout(
    "*dependency.Node",
    &[
        ("ID", "/ID", Text),
        ("Node", "/Node", Text),
        ("Address", "/Address", Text),
        ("Datacenter", "/Datacenter", Text),
        ("TaggedAddresses", "/TaggedAddresses", Labels),
        ("Meta", "/Meta", Labels),
    ],
);

pub(super) const NODE_SERVICE: Layout = Layout(
    "*dependency.CatalogNodeService",
    &[
        ("ID", "/ID", Text),
        ("Service", "/Service", Text),
        ("Tags", "/Tags", Tags),
        ("Meta", "/Meta", Labels),
        ("Port", "/Port", Int),
        ("Address", "/Address", Text),
        ("EnableTagOverride", "/EnableTagOverride", Bool),
    ],
);

pub(super) const ROOT: Layout = Layout(
    "*api.CARoot",
    &[
        ("ID", "/ID", Text),
        ("Name", "/Name", Text),
        ("RootCertPEM", "/RootCert", Text),
        ("Active", "/Active", Bool),
        ("CreateIndex", "/CreateIndex", Int),
        ("ModifyIndex", "/ModifyIndex", Int),
    ],
);

pub(super) const LEAF: Layout = Layout(
    "*api.LeafCert",
    &[
        ("SerialNumber", "/SerialNumber", Text),
        ("CertPEM", "/CertPEM", Text),
        ("PrivateKeyPEM", "/PrivateKeyPEM", Text),
        ("Service", "/Service", Text),
        ("ServiceURI", "/ServiceURI", Text),
        ("ValidAfter", "/ValidAfter", Time),
        ("ValidBefore", "/ValidBefore", Time),
        ("CreateIndex", "/CreateIndex", Int),
        ("ModifyIndex", "/ModifyIndex", Int),
    ],
);

pub(super) const PARTITION: Layout =
    Layout("*dependency.Partition", &[("Name", "/Name", Text), ("Description", "/Description", Text)]);

pub(super) const PEERING: Layout = Layout(
    "*dependency.Peering",
    &[
        ("ID", "/ID", Text),
        ("Name", "/Name", Text),
        ("Partition", "/Partition", Text),
        ("Meta", "/Meta", Labels),
        ("PeeringState", "/State", Text),
        ("PeerID", "/PeerID", Text),
        ("PeerServerName", "/PeerServerName", Text),
        ("PeerServerAddresses", "/PeerServerAddresses", Texts),
        ("StreamStatus", "/StreamStatus", Object),
        ("Remote", "/Remote", Object),
    ],
);

const CONSUMERS: Layout = Layout(
    "dependency.ResolvedConsumers",
    &[
        ("Peers", "/Peers", Texts),
        ("Partitions", "/Partitions", Texts),
        ("SamenessGroups", "/SamenessGroups", Texts),
    ],
);

pub(super) const EXPORTED: Layout = Layout(
    "dependency.ExportedService",
    &[
        ("Service", "/Service", Text),
        ("Partition", "/Partition", Text),
        ("Namespace", "/Namespace", Text),
        ("Consumers", "/Consumers", Record(&CONSUMERS)),
    ],
);

pub(super) const IMPORTED: Layout = Layout(
    "dependency.ImportedService",
    &[
        ("Service", "/Service", Text),
        ("Namespace", "/Namespace", Text),
        ("SourcePeer", "/SourcePeer", Text),
        ("SourcePartition", "/SourcePartition", Text),
    ],
);
