//! Why a node cannot start.

use std::path::PathBuf;

/// Why a node cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another agent is using {}: stop it, or give this one a data_dir of its own", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} has format {found} and this release reads up to {known}: run the newer release that wrote it",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{} holds a Nomad client's state, which Yurta cannot read: choose another data_dir", .0.display())]
    NomadState(PathBuf),
    #[error("{} is damaged ({cause}): restore it, or remove it to join as a new node", path.display())]
    Damaged { path: PathBuf, cause: serde_json::Error },
    #[error("the network interface {name:?} has no address: set client.network_interface to one that has")]
    NoInterface { name: String },
    #[error(transparent)]
    Consul(#[from] yurta_consul::SetupError),
    #[error("cannot prepare the node: {0}")]
    Io(#[from] std::io::Error),
}
