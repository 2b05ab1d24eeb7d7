//! Unpacks an archive in the work folder.
//!
//! Symbolic links are made last, when every folder exists, so no entry is ever written through one.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tar::EntryType;
use yurta_config::ArtifactConfig;

use crate::error::{Cause, Result, doing};
use crate::format::{Compression, Format};
use crate::paths;
use crate::work::Work;

/// The most bytes of tar headers before one entry. The library holds them in memory.
const MAX_HEADERS: u64 = 1 << 20;
const MAX_LINK: u64 = 4096;

/// Unpacks `archive` into the new folder `top`. A lone compressed file gets the name `single`.
pub(crate) fn unpack(
    archive: &Path,
    format: Format,
    top: &Path,
    single: &Path,
    limits: &ArtifactConfig,
    work: &Work,
) -> Result<()> {
    let file = File::open(archive).map_err(doing("read the download"))?;
    make_folder(top).map_err(doing("make a folder to unpack in"))?;
    let mut tree = Tree { top, limits, work, entries: 0, bytes: 0, links: Vec::new() };
    match format {
        Format::Tar(compression) => tree.add_tar(file, compression)?,
        Format::Zip => tree.add_zip(file)?,
        Format::Single(compression) => tree.file(single, 0o644, None, compression.reader(file))?,
    }
    if tree.entries == 0 {
        return Err(Cause::Content("the archive is empty".into()));
    }
    for (name, path, target) in &tree.links {
        std::os::unix::fs::symlink(target, path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Cause::Content(format!(
                "its symbolic link {name:?} has another entry in its place or beneath it; pack it without that link"
            )),
            _ => unpacking(name)(error),
        })?;
    }
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> Cause {
    Cause::Content(format!(
        "it is no sound archive of its format ({error}); the `archive` option names another, or `false` for none"
    ))
}

fn unpacking(name: &Path) -> impl Fn(io::Error) -> Cause {
    move |error| Cause::Io { action: format!("unpack {name:?}"), error }
}

/// Makes a folder that every user can read, whatever the agent's umask.
fn make_folder(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        made => made.and_then(|()| fs::set_permissions(path, Permissions::from_mode(0o755))),
    }
}

struct Tree<'a> {
    top: &'a Path,
    limits: &'a ArtifactConfig,
    work: &'a Work,
    entries: u64,
    bytes: u64,
    /// The name, the place and the target of each symbolic link.
    links: Vec<(PathBuf, PathBuf, PathBuf)>,
}

impl Tree<'_> {
    fn add_tar(&mut self, file: File, compression: Compression) -> Result<()> {
        let allowance = Cell::new(MAX_HEADERS);
        let mut archive =
            tar::Archive::new(Rationed { input: compression.reader(file), allowance: &allowance });
        for entry in archive.entries().map_err(damaged)? {
            let mut entry = entry.map_err(damaged)?;
            allowance.set(u64::MAX);
            let name = entry.path().map_err(damaged)?.into_owned();
            let target = entry.link_name().map_err(damaged)?.unwrap_or_default().into_owned();
            let mode = entry.header().mode().unwrap_or(0o644);
            let age = entry.header().mtime().ok().filter(|seconds| *seconds > 0).map(Duration::from_secs);
            let modified = age.and_then(|age| SystemTime::UNIX_EPOCH.checked_add(age));
            match entry.header().entry_type() {
                EntryType::Directory => self.folder(&name, mode)?,
                EntryType::Regular if entry.path_bytes().ends_with(b"/") => self.folder(&name, mode)?,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                    self.file(&name, mode, modified, &mut entry)?;
                }
                EntryType::Symlink => self.symlink(&name, target)?,
                EntryType::Link => self.hard_link(&name, &target)?,
                // Devices, pipes and headers about the whole archive are left out.
                _ => self.count_entry()?,
            }
            self.copy(&mut entry, &mut io::sink(), &name)?;
            allowance.set(MAX_HEADERS);
        }
        // A compressed stream's own checksum comes after the end of the archive.
        allowance.set(u64::MAX);
        self.copy(archive.into_inner(), &mut io::sink(), Path::new(""))
    }

    fn add_zip(&mut self, file: File) -> Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            let name = PathBuf::from(&*entry.name().map_err(damaged)?);
            let mode = entry.unix_mode().filter(|mode| mode & 0o777 != 0);
            if entry.is_dir() {
                self.folder(&name, mode.unwrap_or(0o755))?;
            } else if entry.is_symlink() {
                let mut target = Vec::new();
                entry.take(MAX_LINK).read_to_end(&mut target).map_err(damaged)?;
                self.symlink(&name, OsString::from_vec(target).into())?;
            } else {
                self.file(&name, mode.unwrap_or(0o644), None, entry)?;
            }
        }
        Ok(())
    }

    fn count_entry(&mut self) -> Result<()> {
        self.entries += 1;
        match self.limits.decompression_file_count_limit {
            Some(most) if self.entries > most => {
                Err(Cause::Limit { key: "decompression_file_count_limit", most, unit: "files" })
            }
            _ => self.work.go_on(),
        }
    }

    /// Counts an entry, makes the folders above it, and removes an earlier file of the same name.
    fn prepare(&mut self, name: &Path) -> Result<PathBuf> {
        self.count_entry()?;
        let mut path = self.top.to_owned();
        for part in &paths::inside(name)? {
            make_folder(&path).map_err(unpacking(name))?;
            path.push(part);
        }
        if path.is_file() {
            fs::remove_file(&path).map_err(unpacking(name))?;
        }
        Ok(path)
    }

    fn folder(&mut self, name: &Path, mode: u32) -> Result<()> {
        let path = self.prepare(name)?;
        let permissions = Permissions::from_mode(mode & 0o777 | 0o700);
        make_folder(&path).and_then(|()| fs::set_permissions(&path, permissions)).map_err(unpacking(name))
    }

    fn file(
        &mut self,
        name: &Path,
        mode: u32,
        modified: Option<SystemTime>,
        content: impl Read,
    ) -> Result<()> {
        let mut file = File::create_new(self.prepare(name)?).map_err(unpacking(name))?;
        self.copy(content, &mut file, name)?;
        file.set_permissions(Permissions::from_mode(mode & 0o777)).map_err(unpacking(name))?;
        modified.map_or(Ok(()), |time| file.set_modified(time)).map_err(unpacking(name))
    }

    fn symlink(&mut self, name: &Path, target: PathBuf) -> Result<()> {
        if target.as_os_str().len() as u64 >= MAX_LINK {
            return Err(damaged(format_args!("the target of the link {name:?} is too long")));
        }
        let path = self.prepare(name)?;
        self.links.push((name.to_owned(), path, target));
        Ok(())
    }

    fn hard_link(&mut self, name: &Path, target: &Path) -> Result<()> {
        let original = self.top.join(paths::inside(target)?);
        // tar writes a file that it was given twice as a link to itself.
        if original == self.top.join(paths::inside(name)?) {
            return self.count_entry();
        }
        fs::hard_link(original, self.prepare(name)?).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Cause::Content(format!(
                "its hard link {name:?} leads to {target:?}, which is no earlier file of the archive"
            )),
            _ => unpacking(name)(error),
        })
    }

    fn copy(&mut self, mut content: impl Read, output: &mut impl Write, name: &Path) -> Result<()> {
        let mut buffer = [0; 1 << 15];
        loop {
            self.work.go_on()?;
            let count = content.read(&mut buffer).map_err(damaged)?;
            if count == 0 {
                return Ok(());
            }
            self.bytes = self.bytes.saturating_add(count as u64);
            if let Some(most) = self.limits.decompression_size_limit.filter(|most| self.bytes > *most) {
                return Err(Cause::Limit {
                    key: "decompression_size_limit",
                    most,
                    unit: "bytes when unpacked",
                });
            }
            output.write_all(&buffer[..count]).map_err(unpacking(name))?;
        }
    }
}

/// A reader that fails when it has given out its allowance.
struct Rationed<'a> {
    input: Box<dyn Read>,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(count)
    }
}
