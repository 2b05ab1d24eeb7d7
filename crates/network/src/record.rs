//! What it takes to undo a connection.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::unless_missing;
use crate::{Error, Network};

const FILE: &str = "cni.json";
pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) format: u32,
    pub(crate) boot_id: String,
    /// As it was when the connection was made: its file may have changed or gone since.
    pub(crate) network: Network,
    pub(crate) namespace: PathBuf,
    /// The value of `CNI_ARGS`.
    pub(crate) arguments: String,
    pub(crate) port_mappings: Vec<Value>,
    /// How many of the network's plugins may have done something that has not been undone.
    pub(crate) begun: usize,
    /// What the latest plugin to succeed printed.
    pub(crate) result: Option<Value>,
    pub(crate) phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// The last plugin that was begun has not succeeded.
    Adding,
    Connected,
    /// With the number of times that the last plugin has failed to undo its part.
    Removing(u32),
}

impl Record {
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let path = folder.join(FILE);
        let Some(bytes) = unless_missing(fs::read(&path)).map_err(Error::at("read", &path))? else {
            return Ok(None);
        };
        if serde_json::from_slice(&bytes).is_ok_and(|Header { format }| format > FORMAT) {
            return Err(Error::NewerFormat(path));
        }
        serde_json::from_slice(&bytes).map(Some).map_err(Error::at("read", &path))
    }

    /// Waits for the disk, because leases outlast a power cut.
    pub(crate) async fn write(&self, folder: &Path) -> Result<(), Error> {
        let (path, draft) = (folder.join(FILE), folder.join("cni.new"));
        let failed = Error::at("write", &path);
        unless_missing(fs::remove_file(&draft)).map_err(&failed)?;
        let mut file =
            File::options().write(true).create_new(true).mode(0o600).open(&draft).map_err(&failed)?;
        serde_json::to_vec(self)
            .map_err(Into::into)
            .and_then(|bytes| file.write_all(&bytes))
            .map_err(&failed)?;
        tokio::fs::File::from_std(file).sync_data().await.map_err(&failed)?;
        // Not on another thread: a caller that is cancelled must not be overtaken by its own write.
        fs::rename(&draft, &path).map_err(&failed)?;
        tokio::fs::File::from_std(File::open(folder).map_err(&failed)?).sync_all().await.map_err(&failed)
    }

    pub(crate) fn remove(folder: &Path) -> Result<(), Error> {
        let path = folder.join(FILE);
        unless_missing(fs::remove_file(&path)).map(drop).map_err(Error::at("remove", &path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_is_read_whole() {
        yurta_testkit::samples::read_as_json::<Record>("network");
    }
}
