use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::log::Log;
use super::machine::Machine;
use super::{Stores, Types};
use crate::storage::Folder;

struct InTemporaryFolder;

impl StoreBuilder<Types, Log, Machine, TempDir> for InTemporaryFolder {
    async fn build(&self) -> Result<(TempDir, Log, Machine), openraft::StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let folder = Folder::open(dir.path()).unwrap();
        let Stores { log, machine } = Stores::load(folder.journal, folder.snapshots).unwrap();
        Ok((dir, log, machine))
    }
}

#[tokio::test]
async fn the_stores_pass_the_suite_of_the_raft_library() {
    Suite::test_all(InTemporaryFolder).await.unwrap();
}
