//! Storage that outlives an allocation.

use yurta_job_derive::Spec;

use crate::Duration;
use crate::schema::words;

words! {
    /// Who provides a volume.
    VolumeKind {
        /// The node.
        Host = "host",
        /// A CSI plugin.
        Csi = "csi",
    }
}

/// A group's request for storage.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct Volume {
    /// What mounts call it.
    #[spec(label, key)]
    pub name: String,
    /// Who provides it.
    #[spec(json = "Type", hcl = "type", required)]
    pub kind: VolumeKind,
    /// What the provider calls it.
    pub source: String,
    /// Whether no task may write to it.
    pub read_only: bool,
    /// Whether a replacement must get the same volume.
    pub sticky: bool,
    /// Who may use it at once, such as `single-node-writer`.
    pub access_mode: String,
    /// `file-system` or `block-device`.
    pub attachment_mode: String,
    /// How a CSI volume is mounted.
    #[spec(block)]
    pub mount_options: Option<MountOptions>,
    /// Whether the allocation's index is added to the source.
    pub per_alloc: bool,
}

impl Volume {
    /// The name of the storage that the allocation with this index uses.
    pub fn source_for(&self, index: u32) -> String {
        if self.per_alloc { format!("{}[{index}]", self.source) } else { self.source.clone() }
    }
}

/// How a CSI volume is mounted.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct MountOptions {
    /// The file system.
    #[spec(json = "FSType")]
    pub fs_type: String,
    /// Options for `mount`.
    #[spec(may_hold_secrets)]
    pub mount_flags: Vec<String>,
}

words! {
    /// Which way later mounts under a volume are shared.
    PropagationMode {
        /// Neither.
        Private = "private",
        /// From the node to the task.
        HostToTask = "host-to-task",
        /// Both.
        Bidirectional = "bidirectional",
    }
}

/// Where a task sees one of its group's volumes.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = Replace)]
pub struct VolumeMount {
    /// The group's name for it.
    pub volume: String,
    /// The path inside the task.
    #[spec(key)]
    pub destination: String,
    /// Whether this task may not write to it.
    pub read_only: bool,
    /// Which way later mounts are shared.
    pub propagation_mode: PropagationMode,
    /// `z`, `Z` or empty.
    #[spec(json = "SELinuxLabel")]
    pub selinux_label: String,
}

words! {
    /// Which of the CSI services a plugin offers.
    CsiPluginKind {
        /// Both.
        Monolith = "monolith",
        /// It mounts volumes on its node.
        Node = "node",
        /// It creates and attaches volumes.
        Controller = "controller",
    }
}

/// Makes a task a storage plugin.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(on_change = Replace)]
pub struct CsiPlugin {
    /// What volumes call the plugin.
    #[spec(required)]
    pub id: String,
    /// Which services it offers.
    #[spec(json = "Type", hcl = "type", required)]
    pub kind: CsiPluginKind,
    /// Where it puts its socket.
    #[spec(default = "/csi")]
    pub mount_dir: String,
    /// Where it mounts volumes.
    #[spec(default = "/local/csi")]
    pub stage_publish_base_dir: String,
    /// How long it may take to become healthy.
    #[spec(default = "30s")]
    pub health_timeout: Duration,
}
