//! An ephemeral disk on its way from one node to another.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// One step of a walk through an allocation's folder. Each name is a single step of a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiskFrame {
    /// The frames up to the matching `Leave` are inside this folder.
    Enter(DiskEntry),
    Leave,
    /// The `Data` frames that follow are this file's contents.
    File(DiskEntry),
    Data(Bytes),
    Link {
        entry: DiskEntry,
        target: Bytes,
    },
    /// Nothing is missing.
    End,
}

/// A file, folder or symbolic link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiskEntry {
    pub name: Bytes,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub modified: yurta_model::Timestamp,
}
