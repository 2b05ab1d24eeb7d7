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
        let events = crate::events::Broker::new(&yurta_config::ServerConfig::default()).into();
        let Stores { log, machine } =
            Stores::load(folder.journal, folder.snapshots, events, &Default::default()).unwrap();
        Ok((dir, log, machine))
    }
}

#[tokio::test]
async fn the_stores_pass_the_suite_of_the_raft_library() {
    Suite::test_all(InTemporaryFolder).await.unwrap();
}

#[test]
fn a_fatal_storage_error_reads_as_its_cause_alone() {
    use openraft::{ErrorSubject, ErrorVerb, StorageError};
    for subject in [ErrorSubject::Logs, ErrorSubject::LogIndex(7)] {
        let cause = std::io::Error::other("cannot use log: the disk is full");
        let error = StorageError::from_io_error(subject, ErrorVerb::Write, cause);
        assert_eq!(super::explain(&error.into()).0, "cannot use log: the disk is full");
    }
}
