//! The files that commands read and write.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use yurta_model::Secret;

use crate::error::{Error, Result};

/// An agent accepts no larger request.
pub(crate) const MAX_INPUT: u64 = 32 << 20;

/// The text of a file, or of standard input if `path` is `-`.
pub(crate) fn read_text(path: &str) -> Result<String> {
    as_text(path, Ok(read_bytes(path)?))
}

/// The one word in such a file, less the blanks and the byte-order mark that an editor or a shell has added.
pub(crate) fn read_secret(path: &str) -> Result<Secret> {
    Ok(Secret(read_text(path)?.trim_start_matches('\u{feff}').trim().to_owned()))
}

/// As [`read_text`], without reading it as text. It is cut off just past what an agent accepts.
pub(crate) fn read_bytes(path: &str) -> Result<Vec<u8>> {
    let read = match path {
        "-" => read_at_most(io::stdin(), MAX_INPUT + 1),
        _ => File::open(path).and_then(|file| read_at_most(file, MAX_INPUT + 1)),
    };
    read.map_err(|source| Error::File { action: "read", path: display_name(path).into(), source })
}

/// What was read from `path`, if it is text of a size that an agent accepts.
pub(crate) fn as_text(path: &str, read: io::Result<Vec<u8>>) -> Result<String> {
    let text = read.and_then(|bytes| match bytes.len() as u64 > MAX_INPUT {
        true => Err(io::Error::other("it is over the limit of 32 MiB")),
        false => yurta_hcl::decode_text(bytes).map_err(io::Error::other),
    });
    text.map_err(|source| Error::File { action: "read", path: display_name(path).into(), source })
}

/// What messages call `path`.
pub(crate) fn display_name(path: &str) -> &str {
    if path == "-" { "<stdin>" } else { path }
}

/// Writes a file that must not exist yet.
pub(crate) fn create(path: &str, text: &str) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|source| Error::File { action: "create", path: path.into(), source })
}

/// The variables of this process that are text.
pub(crate) fn environment() -> Vec<(String, String)> {
    let text = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    std::env::vars_os().filter_map(text).collect()
}

/// The files in `folder` that are not hidden, in order, and if `recursive` those of the folders in it. Links to
/// folders are not followed.
pub(crate) fn files_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let mut entries = entries.map_err(|source| Error::File {
        action: "list",
        path: folder.display().to_string(),
        source,
    })?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if !path.is_dir() {
            files.push(path);
        } else if recursive && !path.is_symlink() {
            files.extend(files_in(&path, true)?);
        }
    }
    Ok(files)
}

pub(crate) fn read_at_most(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The user's own files, for the functions of a job file in `folder`.
pub(crate) struct LocalHost<'a> {
    pub(crate) folder: &'a Path,
}

impl yurta_hcl::Host for LocalHost<'_> {
    fn read_file(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        read_at_most(File::open(self.folder.join(path))?, limit)
    }

    fn file_exists(&self, path: &Path) -> io::Result<bool> {
        match self.folder.join(path).metadata() {
            Ok(found) if found.is_file() => Ok(true),
            Ok(_) => Err(io::Error::other("it is not a regular file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn list_folder(&self, path: &Path) -> io::Result<Vec<(String, bool)>> {
        let describe =
            |entry: std::fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path().is_dir());
        Path::new(".").join(self.folder).join(path).read_dir()?.map(|entry| entry.map(describe)).collect()
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        std::env::current_dir()
    }

    fn home_folder(&self) -> io::Result<PathBuf> {
        std::env::home_dir().ok_or_else(|| io::Error::other("this user has no home folder"))
    }

    fn random(&self) -> [u8; 16] {
        rand::random()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_existing_file_is_never_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("job.hcl").to_str().unwrap().to_owned();
        create(&path, "mine").unwrap();
        assert!(matches!(create(&path, "example"), Err(Error::File { action: "create", .. })));
        assert_eq!(read_text(&path).unwrap(), "mine");
    }

    #[test]
    fn a_secret_is_read_as_windows_saves_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}hush \r\n").unwrap();
        assert_eq!(read_secret(file.path().to_str().unwrap()).unwrap().0, "hush");
    }

    #[test]
    fn binary_input_is_named() {
        let error = as_text("-", Ok(vec![0xff])).unwrap_err();
        assert!(error.to_string().starts_with("cannot read <stdin>: it is not UTF-8 text"));
    }
}
