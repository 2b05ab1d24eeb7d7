//! Moves a finished artifact into the allocation's folder, where tasks may be running.
//!
//! Every step names one entry of a folder that is already open, and files arrive by `rename`, which follows
//! no link. So whatever a task swaps meanwhile, nothing is written outside the allocation's folder.

use std::ffi::OsStr;
use std::fs::{self, DirEntry, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::error::{Cause, Result, doing};
use crate::paths;
use crate::work::Work;

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// The kernel asks for another try when anything on the machine is renamed during a walk through `..`.
const OPEN_TRIES: usize = 64;

pub(crate) struct Placer<'a> {
    pub(crate) alloc_dir: &'a Path,
    /// The user and group that get what is placed.
    pub(crate) owner: Option<(u32, u32)>,
    /// Whether a link that leads outside is left out. Otherwise it fails the artifact.
    pub(crate) drops_links: bool,
    pub(crate) work: &'a Work,
}

impl Placer<'_> {
    /// Puts the file `staged` at `destination`, which is a clean path from the allocation's folder.
    pub(crate) fn file(&self, staged: &Path, destination: &Path) -> Result<()> {
        let (Some(parent), Some(name)) = (destination.parent(), destination.file_name()) else {
            return Err(placing(destination)(Errno::ISDIR.into()));
        };
        let (folder, _) = self.open(parent)?;
        self.put(staged, &folder, name).map_err(placing(destination))
    }

    /// Adds what the folder `staged` holds to `destination`, replacing files of the same name.
    pub(crate) fn folder(&self, staged: &Path, destination: &Path) -> Result<()> {
        let (folder, depth) = self.open(destination)?;
        self.inspect(staged, destination, depth)?;
        self.merge(staged, &folder, destination)
    }

    /// Opens a folder, making it if need be, and says how many real folders are known to be above it.
    fn open(&self, path: &Path) -> Result<(OwnedFd, usize)> {
        self.work.go_on()?;
        let top = rustix::fs::open(self.alloc_dir, FOLDER, Mode::empty());
        let top = top.map_err(doing("open the allocation's folder"))?;
        let mut folder = top.try_clone().map_err(placing(path))?;
        let (mut walked, mut depth) = (std::path::PathBuf::new(), 0);
        for name in path {
            walked.push(name);
            (folder, depth) = match self.enter(&folder, name, 0o755) {
                Err(error) if is_no_folder(&error) => (follow(&top, &walked)?, 0),
                other => (other.map_err(placing(&walked))?, depth + 1),
            };
        }
        Ok((folder, depth))
    }

    /// Opens or makes the real folder `name`. One that was there keeps its mode and owner.
    fn enter(&self, parent: &OwnedFd, name: &OsStr, mode: u32) -> io::Result<OwnedFd> {
        let mode = Mode::from_raw_mode(mode & 0o777);
        let made = match rustix::fs::mkdirat(parent, name, mode) {
            Err(Errno::EXIST) => false,
            other => other.map(|()| true)?,
        };
        let folder = rustix::fs::openat(parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty())?;
        if made {
            rustix::fs::fchmod(&folder, mode)?;
            self.owner.map_or(Ok(()), |(user, group)| fchown(&folder, Some(user), Some(group)))?;
        }
        Ok(folder)
    }

    /// Checks every link before anything is placed.
    fn inspect(&self, staged: &Path, shown: &Path, depth: usize) -> Result<()> {
        if shown.components().count() > paths::MAX_DEPTH {
            return Err(paths::too_deep());
        }
        for entry in entries(staged).map_err(placing(shown))? {
            self.work.go_on()?;
            let shown = shown.join(entry.file_name());
            let kind = entry.file_type().map_err(placing(&shown))?;
            if kind.is_dir() {
                self.inspect(&entry.path(), &shown, depth + 1)?;
            } else if kind.is_symlink() {
                let target = fs::read_link(entry.path()).map_err(placing(&shown))?;
                if paths::link_stays(&target, depth) {
                    continue;
                }
                if !self.drops_links {
                    return Err(Cause::Escapes(format!("the link from {shown:?} to {target:?}")));
                }
                tracing::warn!(alloc_dir = ?self.alloc_dir, link = ?shown, ?target, "left out an archive's link that may lead outside the allocation");
                fs::remove_file(entry.path()).map_err(placing(&shown))?;
            }
        }
        Ok(())
    }

    fn merge(&self, staged: &Path, folder: &OwnedFd, shown: &Path) -> Result<()> {
        for entry in entries(staged).map_err(placing(shown))? {
            self.work.go_on()?;
            let name = entry.file_name();
            let shown = shown.join(&name);
            let metadata = entry.metadata().map_err(placing(&shown))?;
            if !metadata.is_dir() {
                self.put(&entry.path(), folder, &name).map_err(placing(&shown))?;
                continue;
            }
            let inner = self.enter(folder, &name, metadata.mode()).or_else(|error| {
                if !is_no_folder(&error) {
                    return Err(error);
                }
                rustix::fs::unlinkat(folder, &name, AtFlags::empty())?;
                self.enter(folder, &name, metadata.mode())
            });
            self.merge(&entry.path(), &inner.map_err(placing(&shown))?, &shown)?;
        }
        Ok(())
    }

    /// Moves a file or a link.
    fn put(&self, staged: &Path, folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
        self.owner.map_or(Ok(()), |(user, group)| lchown(staged, Some(user), Some(group)))?;
        match rustix::fs::renameat(CWD, staged, folder, name) {
            Err(Errno::XDEV) => self.copy(staged, folder, name),
            other => Ok(other?),
        }
    }

    /// [`Self::put`] for another file system, such as that of `secrets/`.
    fn copy(&self, staged: &Path, folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
        let remove = || rustix::fs::unlinkat(folder, name, AtFlags::empty());
        match remove() {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(error) => return Err(error.into()),
        }
        let metadata = fs::symlink_metadata(staged)?;
        if metadata.is_symlink() {
            return Ok(rustix::fs::symlinkat(fs::read_link(staged)?, folder, name)?);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(folder, name, flags, Mode::RUSR)?);
        self.fill(file, staged, &metadata).inspect_err(|_| {
            // Half a file is worse than none.
            let _ = remove();
        })
    }

    fn fill(&self, mut file: File, staged: &Path, metadata: &fs::Metadata) -> io::Result<()> {
        let original = File::open(staged)?;
        while io::copy(&mut io::Read::take(&original, 1 << 24), &mut file)? > 0 {
            self.work.go_on().map_err(io::Error::other)?;
        }
        file.set_modified(metadata.modified()?)?;
        file.set_permissions(metadata.permissions())?;
        self.owner.map_or(Ok(()), |(user, group)| fchown(&file, Some(user), Some(group)))
    }
}

fn placing(path: &Path) -> impl Fn(io::Error) -> Cause {
    move |error| Cause::Io { action: format!("write {path:?}"), error }
}

fn entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?.collect()
}

fn is_no_folder(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOTDIR | Errno::LOOP))
}

/// Opens a folder by way of links, as long as they stay under `top`.
fn follow(top: &OwnedFd, path: &Path) -> Result<OwnedFd> {
    let rules = ResolveFlags::BENEATH | ResolveFlags::NO_MAGICLINKS;
    let mut tries = (0..OPEN_TRIES).map(|_| rustix::fs::openat2(top, path, FOLDER, Mode::empty(), rules));
    match tries.find(|outcome| !matches!(outcome, Err(Errno::AGAIN))).unwrap_or(Err(Errno::AGAIN)) {
        // Before Linux 5.6 there is no safe way to follow a link.
        Err(Errno::XDEV | Errno::NOSYS) => Err(Cause::Escapes(format!("the link at {path:?}"))),
        other => other.map_err(|error| placing(path)(error.into())),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[tokio::test]
    async fn a_copy_replaces_a_link_and_keeps_the_mode() {
        let top = tempfile::tempdir().unwrap();
        let work = Work::create(top.path().into(), Default::default()).await.unwrap();
        let (staged, victim, placed) =
            (work.path("new"), top.path().join("victim"), top.path().join("placed"));
        fs::write(&staged, "new").unwrap();
        fs::set_permissions(&staged, fs::Permissions::from_mode(0o751)).unwrap();
        symlink(&victim, &placed).unwrap();
        let placer = Placer { alloc_dir: top.path(), owner: None, drops_links: false, work: &work };
        placer.copy(&staged, &placer.open(Path::new("")).unwrap().0, "placed".as_ref()).unwrap();
        assert_eq!(fs::read_to_string(&placed).unwrap(), "new");
        assert_eq!(fs::metadata(&placed).unwrap().mode() & 0o777, 0o751);
        assert!(!victim.exists());
    }
}
