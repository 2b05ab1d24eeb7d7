//! The files in a task's state folder.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Raised when a record changes in any way but a new optional field.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    record: T,
}

/// Makes the folder, for this user alone.
pub(crate) fn create_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Removes the folder, if there is one.
pub(crate) fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Replaces a record in one step. It is not synced: what a power cut loses, it has also stopped.
pub(crate) fn write(folder: &Path, name: &str, record: &impl Serialize) -> io::Result<()> {
    let draft = folder.join(format!("{name}.new"));
    fs::write(&draft, serde_json::to_vec(&Stored { format: FORMAT, record })?)?;
    fs::rename(draft, folder.join(name))
}

/// Reads a record. One that a power cut left unfinished counts as never written.
pub(crate) fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> io::Result<Option<T>> {
    let path = folder.join(name);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let Ok(Stored { format, record }) = serde_json::from_slice(&bytes) else { return Ok(None) };
    if format > FORMAT {
        let path = path.display();
        return Err(io::Error::other(format!("{path} was written by a newer Yurta: run that version again")));
    }
    Ok(Some(serde_json::from_value(record)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_record_is_absent_and_a_newer_one_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        write(dir.path(), "r", &7).unwrap();
        assert_eq!(read(dir.path(), "r").unwrap(), Some(7));
        fs::write(dir.path().join("r"), "").unwrap();
        assert_eq!(read::<u8>(dir.path(), "r").unwrap(), None);
        fs::write(dir.path().join("r"), r#"{"format":2,"record":{}}"#).unwrap();
        assert!(read::<u8>(dir.path(), "r").unwrap_err().to_string().contains("newer Yurta"));
    }
}
