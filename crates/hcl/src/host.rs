//! All that evaluation needs from the world outside.

use std::io;
use std::path::{Path, PathBuf};

/// The files and the randomness that HCL's functions use. Paths arrive as the job file gives them, so a
/// host takes a relative one from the job file's folder.
pub trait Host: Sync {
    /// The contents of a file, cut off after `limit` bytes.
    fn read_file(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;

    /// Whether there is a regular file at `path`. It is an error if something else is there.
    fn file_exists(&self, path: &Path) -> io::Result<bool>;

    /// The name of each entry of a folder, and whether it is itself a folder.
    fn list_folder(&self, path: &Path) -> io::Result<Vec<(String, bool)>>;

    /// The folder that `abspath` starts from.
    fn working_folder(&self) -> io::Result<PathBuf>;

    /// The folder that `~` stands for.
    fn home_folder(&self) -> io::Result<PathBuf>;

    /// Sixteen bytes that nobody can predict, for `uuidv4` and `bcrypt`.
    fn random(&self) -> [u8; 16];
}

/// The host of a server, which never reads its own files for a submitted job.
#[derive(Debug, Clone, Copy)]
pub struct Sandbox {
    /// The source of randomness.
    pub random: fn() -> [u8; 16],
}

fn refuse<T>() -> io::Result<T> {
    Err(io::Error::new(
        io::ErrorKind::PermissionDenied,
        "filesystem functions are disabled on a server; submit the job with the CLI, or pass the text in a variable",
    ))
}

impl Host for Sandbox {
    fn read_file(&self, _: &Path, _: u64) -> io::Result<Vec<u8>> {
        refuse()
    }

    fn file_exists(&self, _: &Path) -> io::Result<bool> {
        refuse()
    }

    fn list_folder(&self, _: &Path) -> io::Result<Vec<(String, bool)>> {
        refuse()
    }

    fn working_folder(&self) -> io::Result<PathBuf> {
        refuse()
    }

    fn home_folder(&self) -> io::Result<PathBuf> {
        refuse()
    }

    fn random(&self) -> [u8; 16] {
        (self.random)()
    }
}
