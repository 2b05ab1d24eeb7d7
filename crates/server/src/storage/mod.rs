//! What a server keeps on disk. Everything here blocks, so it runs off the async threads.

mod files;
mod folder;
mod journal;
mod records;
mod snapshots;
mod synced;

pub(crate) use files::{private_folder, remove_durably, write_atomically};
pub(crate) use folder::Folder;
pub(crate) use journal::Journal;
pub(crate) use snapshots::Snapshots;
