//! Reads, rebuilds and moves trees that tasks have written, without following any link.
//!
//! Everything is opened by its own name from its folder's descriptor, so no name leads out of the tree.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use yurta_model::Timestamp;
use yurta_rpc::{DiskEntry, DiskFrame};

use super::{at, machine, path_of};

/// Each level holds a descriptor open.
const MAX_DEPTH: usize = 128;
const CHUNK_BYTES: u64 = 128 << 10;
/// A file from another machine never gets the set-ID bits.
const FILE_BITS: u32 = 0o777;
const FOLDER_BITS: u32 = 0o3777;

type Sink<'a> = dyn FnMut(DiskFrame) -> io::Result<()> + 'a;

fn open_folder(parent: &File, name: &OsStr) -> io::Result<File> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?.into())
}

/// The folders that lead to `path`, starting with `root`. `None` if one is missing or is no real folder.
fn descend(root: &Path, path: &Path) -> io::Result<Option<Vec<File>>> {
    let mut folders = Vec::new();
    for name in std::iter::once(root.as_os_str()).chain(path) {
        match folders.last().map_or_else(|| File::open(root), |parent| open_folder(parent, name)) {
            Ok(folder) => folders.push(folder),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            Err(error) => return Err(at(&root.join(path))(error)),
        }
    }
    Ok(Some(folders))
}

/// Moves the folder `path` from under `from` to under `to`, where its parent must exist. It does nothing if there
/// is no such folder, or if the place is taken by one with contents, so it can be repeated.
pub(crate) fn transplant(from: &Path, to: &Path, path: &Path) -> io::Result<()> {
    let (Some(above), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
    let (Some(source), Some(target)) = (descend(from, path)?, descend(to, above)?) else { return Ok(()) };
    let (Some(source), Some(target)) = (source.iter().nth_back(1), target.last()) else { return Ok(()) };
    match rustix::fs::renameat(source, name, target, name) {
        Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(()),
        other => other.map_err(at(&to.join(path))),
    }
}

/// Describes each of the folders `paths` under `root`. Pipes, sockets and devices are left out.
pub(crate) fn export(root: &Path, paths: &[PathBuf], send: &mut Sink<'_>) -> io::Result<()> {
    for path in paths {
        let Some(folders) = descend(root, path)? else { continue };
        for (name, folder) in path.iter().zip(folders.iter().skip(1)) {
            send(DiskFrame::Enter(entry(name, &folder.metadata()?)))?;
        }
        if let Some(folder) = folders.last() {
            export_folder(folder, folders.len(), send).map_err(at(path))?;
        }
        path.iter().try_for_each(|_| send(DiskFrame::Leave))?;
    }
    send(DiskFrame::End)
}

fn export_folder(folder: &File, depth: usize, send: &mut Sink<'_>) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    for child in std::fs::read_dir(path_of(folder))? {
        let name = child?.file_name();
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let found = File::from(rustix::fs::openat(folder, &name, flags, Mode::empty())?);
        let metadata = found.metadata()?;
        let entry = entry(&name, &metadata);
        if metadata.is_symlink() {
            let target = rustix::fs::readlinkat(&found, "", Vec::new())?.into_bytes().into();
            send(DiskFrame::Link { entry, target })?;
        } else if metadata.is_dir() {
            send(DiskFrame::Enter(entry))?;
            export_folder(&found, depth + 1, send)?;
            send(DiskFrame::Leave)?;
        } else if metadata.is_file() {
            send(DiskFrame::File(entry))?;
            export_file(&File::open(path_of(&found)).map_err(at(name.as_ref()))?, send)?;
        }
    }
    Ok(())
}

fn export_file(file: &File, send: &mut Sink<'_>) -> io::Result<()> {
    loop {
        let mut chunk = Vec::new();
        if file.take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
            return Ok(());
        }
        send(DiskFrame::Data(chunk.into()))?;
    }
}

fn entry(name: &OsStr, metadata: &Metadata) -> DiskEntry {
    DiskEntry {
        name: Bytes::copy_from_slice(name.as_bytes()),
        mode: metadata.mode(),
        uid: metadata.uid(),
        gid: metadata.gid(),
        modified: metadata.modified().map(Timestamp::from).unwrap_or_default(),
    }
}

fn too_deep() -> io::Error {
    io::Error::other(format!("it has more than {MAX_DEPTH} levels of folders"))
}

/// Rebuilds in the empty folder `root` what [`export`] described. It trusts none of the frames.
pub(crate) fn import(root: &Path, frames: impl Iterator<Item = DiskFrame>) -> io::Result<()> {
    let top = File::open(root).map_err(at(root))?;
    let (mut folders, mut writing) = (Vec::<(File, DiskEntry)>::new(), None::<(File, DiskEntry)>);
    let disorder = || io::Error::other("the other node sent its files out of order");
    for frame in frames {
        if !matches!(frame, DiskFrame::Data(_)) {
            writing.take().map_or(Ok(()), |(file, entry)| finish(&file, &entry, FILE_BITS))?;
        }
        let parent = folders.last().map_or(&top, |(folder, _)| folder);
        match frame {
            DiskFrame::Enter(_) if folders.len() >= MAX_DEPTH => return Err(too_deep()),
            DiskFrame::Enter(entry) => {
                rustix::fs::mkdirat(parent, name_of(&entry)?, Mode::RWXU)?;
                folders.push((open_folder(parent, name_of(&entry)?)?, entry));
            }
            DiskFrame::Leave => {
                let (folder, entry) = folders.pop().ok_or_else(disorder)?;
                finish(&folder, &entry, FOLDER_BITS)?;
            }
            DiskFrame::File(entry) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                writing =
                    Some((rustix::fs::openat(parent, name_of(&entry)?, flags, Mode::RUSR)?.into(), entry));
            }
            DiskFrame::Data(bytes) => writing.as_mut().ok_or_else(disorder)?.0.write_all(&bytes)?,
            DiskFrame::Link { entry, target } => {
                rustix::fs::symlinkat(OsStr::from_bytes(&target), parent, name_of(&entry)?)?;
                let (uid, gid) = owner(&entry);
                rustix::fs::chownat(parent, name_of(&entry)?, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
            }
            DiskFrame::End if folders.is_empty() => return Ok(()),
            DiskFrame::End => return Err(disorder()),
        }
    }
    Err(io::Error::other("the transfer was cut short"))
}

fn name_of(entry: &DiskEntry) -> io::Result<&OsStr> {
    let name = OsStr::from_bytes(&entry.name);
    let single = Path::new(name).file_name().filter(|whole| *whole == name);
    single.ok_or_else(|| io::Error::other(format!("{} is not the name of a file", name.display())))
}

/// Only root can give files away. The highest ID stands for "unchanged".
fn owner(entry: &DiskEntry) -> (Option<Uid>, Option<Gid>) {
    let usable = |id: u32| Some(id).filter(|id| *id != u32::MAX && machine::is_root());
    (usable(entry.uid).map(Uid::from_raw), usable(entry.gid).map(Gid::from_raw))
}

fn finish(file: &File, entry: &DiskEntry, bits: u32) -> io::Result<()> {
    let (uid, gid) = owner(entry);
    file.set_modified(UNIX_EPOCH + (entry.modified - Timestamp(0)).to_std())?;
    rustix::fs::fchown(file, uid, gid)?;
    Ok(rustix::fs::fchmod(file, Mode::from_raw_mode(entry.mode & bits))?)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// A folder that holds `old/task/local`, an empty `new`, and `outside/file`.
    fn scene() -> (tempfile::TempDir, PathBuf, PathBuf) {
        let top = tempfile::tempdir().unwrap();
        for folder in ["old/task/local", "new", "outside"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        fs::write(top.path().join("outside/file"), "private").unwrap();
        let (old, new) = (top.path().join("old"), top.path().join("new"));
        (top, old, new)
    }

    fn frames(root: &Path, path: &str) -> Vec<DiskFrame> {
        let mut frames = Vec::new();
        let mut keep = |frame| {
            frames.push(frame);
            Ok(())
        };
        export(root, &[path.into()], &mut keep).unwrap();
        frames
    }

    fn named(name: &str) -> DiskEntry {
        DiskEntry { name: name.to_owned().into(), mode: 0o700, ..DiskEntry::default() }
    }

    #[test]
    fn a_tree_arrives_with_its_contents_modes_times_and_links() {
        let (top, old, new) = scene();
        let (local, large) = (old.join("task/local"), vec![7; 300_000]);
        fs::create_dir(local.join("deep")).unwrap();
        fs::write(local.join("deep/large"), &large).unwrap();
        fs::set_permissions(local.join("deep/large"), Permissions::from_mode(0o4750)).unwrap();
        fs::write(old.join("task/secret"), "").unwrap();
        symlink(top.path().join("outside"), local.join("away")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, local.join("pipe"), Mode::RWXU).unwrap();

        let sent = frames(&old, "task/local");
        assert!(!sent.contains(&DiskFrame::Data("private".into())));
        import(&new, sent.into_iter()).unwrap();
        let [before, after] = [&old, &new].map(|root| root.join("task/local/deep/large").metadata().unwrap());
        assert_eq!((after.mode() & 0o7777, after.modified().unwrap()), (0o750, before.modified().unwrap()));
        assert_eq!(fs::read(new.join("task/local/deep/large")).unwrap(), large);
        assert_eq!(fs::read_link(new.join("task/local/away")).unwrap(), top.path().join("outside"));
        assert!(!new.join("task/local/pipe").exists() && !new.join("task/secret").exists());
    }

    #[test]
    fn a_link_in_place_of_a_folder_is_neither_read_nor_moved() {
        let (top, old, new) = scene();
        symlink(top.path().join("outside"), old.join("task/away")).unwrap();
        fs::create_dir(new.join("task")).unwrap();
        assert_eq!(frames(&old, "task/away"), [DiskFrame::End]);
        transplant(&old, &new, Path::new("task/away")).unwrap();
        assert_eq!(fs::read_dir(new.join("task")).unwrap().count(), 0);
    }

    #[test]
    fn no_frames_write_outside_or_pass_for_whole_when_cut_short() {
        let link = |target: &str| DiskFrame::Link { entry: named("a"), target: target.to_owned().into() };
        for frames in [
            vec![DiskFrame::File(named("../outside/new")), DiskFrame::End],
            vec![
                DiskFrame::Enter(named("..")),
                DiskFrame::File(named("new")),
                DiskFrame::Leave,
                DiskFrame::End,
            ],
            vec![DiskFrame::Leave, DiskFrame::End],
            vec![link("../outside"), DiskFrame::Enter(named("a")), DiskFrame::File(named("new"))],
            vec![link("../outside/file"), DiskFrame::File(named("a")), DiskFrame::Data("x".into())],
            vec![DiskFrame::File(named("a")), DiskFrame::Data("x".into())],
        ] {
            let (top, _, new) = scene();
            assert!(import(&new, frames.iter().cloned()).is_err(), "{frames:?}");
            assert_eq!(fs::read_dir(top.path().join("outside")).unwrap().count(), 1);
            assert_eq!(fs::read_to_string(top.path().join("outside/file")).unwrap(), "private");
        }
    }
}
