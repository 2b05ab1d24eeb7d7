//! Metadata that operators change while the node runs.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tokio::sync::watch;
use yurta_model::Node;
use yurta_model::api::{MetaChanges, NodeMeta};

use crate::context::lock;
use crate::store::{self, Survives};

pub(crate) struct Meta {
    file: PathBuf,
    configured: BTreeMap<String, String>,
    dynamic: Mutex<MetaChanges>,
}

impl Meta {
    /// Lays the changes that are stored in `state_dir` over the metadata of `node`.
    pub(crate) fn restore(state_dir: &Path, node: &mut Node) -> io::Result<Self> {
        let file = state_dir.join("meta.json");
        let dynamic = match store::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => MetaChanges::new(),
            other => other?,
        };
        let configured = node.meta.clone();
        overlay(&mut node.meta, &dynamic);
        Ok(Self { file, configured, dynamic: dynamic.into() })
    }

    /// Stores `changes`, and then has the servers told. It waits for the disk.
    pub(crate) fn apply(&self, changes: &MetaChanges, node: &watch::Sender<Node>) -> io::Result<NodeMeta> {
        let mut dynamic = lock(&self.dynamic);
        if !changes.is_empty() {
            let mut wanted = dynamic.clone();
            wanted.extend(changes.clone());
            // An unset key is remembered only to hide a configured one.
            wanted.retain(|key, value| value.is_some() || self.configured.contains_key(key));
            store::write(&self.file, &wanted, Survives::PowerLoss)?;
            *dynamic = wanted;
            node.send_modify(|node| overlay(&mut node.meta, changes));
        }
        Ok(NodeMeta {
            meta: node.borrow().meta.clone(),
            dynamic: dynamic.clone(),
            configured: self.configured.clone(),
        })
    }
}

fn overlay(meta: &mut BTreeMap<String, String>, changes: &MetaChanges) {
    for (key, value) in changes {
        meta.remove(key);
        meta.extend(value.clone().map(|value| (key.clone(), value)));
    }
}
