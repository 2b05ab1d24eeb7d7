//! Making files so that a crash leaves the old or the new, and only their owner can read them.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::StorageError;

/// Makes a folder, or closes one that exists to other users. Its parents stay open, since tasks live there too.
pub(crate) fn private_folder(path: &Path) -> Result<(), StorageError> {
    let make = || {
        if !path.exists() {
            fs::create_dir_all(path)?;
            sync_parent(path)?;
        }
        fs::set_permissions(path, Permissions::from_mode(0o700))
    };
    if path.metadata().is_ok_and(|folder| folder.is_dir() && folder.permissions().mode() & 0o077 == 0) {
        return Ok(());
    }
    make().map_err(StorageError::at(path))
}

/// Opens a file for reading and writing, and makes it if it is missing.
pub(super) fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Where a file is written before it takes its name.
pub(super) fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("new")
}

/// Writes and syncs the draft of `path`.
pub(super) fn write_draft(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), StorageError> {
    let draft = draft_of(path);
    let written = private_file(&draft).and_then(|mut file| {
        file.set_len(0)?;
        fill(&mut file)?;
        file.sync_all()
    });
    if written.is_err() {
        // The disk may be full, and half a file is of no use.
        drop(fs::remove_file(&draft));
    }
    written.map_err(StorageError::at(&draft))
}

/// Puts the draft of `path` in its place, durably.
pub(super) fn publish_draft(path: &Path) -> Result<(), StorageError> {
    fs::rename(draft_of(path), path).and_then(|()| sync_parent(path)).map_err(StorageError::at(path))
}

/// Replaces a file in one step, durably.
pub(crate) fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<(), StorageError> {
    write_draft(path, fill)?;
    publish_draft(path)
}

/// Removes a file, so that a crash does not bring it back.
pub(crate) fn remove_durably(path: &Path) -> Result<(), StorageError> {
    fs::remove_file(path).and_then(|()| sync_parent(path)).map_err(StorageError::at(path))
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}
