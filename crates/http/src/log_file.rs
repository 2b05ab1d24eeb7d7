//! A private file of lines, which is rotated by size and age.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use yurta_config::Rotation;

/// The audit log or the agent's own.
pub struct LogFile {
    path: PathBuf,
    settings: Rotation,
    /// The file, and when it was begun.
    open: Option<(File, Timestamp)>,
}

impl LogFile {
    /// The file is opened by the first line.
    pub fn new(path: PathBuf, settings: Rotation) -> Self {
        Self { path, settings, open: None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// After a failure, the next line opens the file again. So does one that finds it moved or deleted.
    pub fn append(&mut self, line: &str, now: Timestamp) -> io::Result<()> {
        let still_there = self.open.take().filter(|_| self.path.exists());
        let (mut file, mut begun) = still_there.map_or_else(|| self.open(now), Ok)?;
        let (size, Rotation { bytes, age, .. }) = (file.metadata()?.len(), &self.settings);
        let is_full = bytes.is_some_and(|most| size.saturating_add(line.len() as u64) > most);
        let is_old = age.is_some_and(|most| now.duration_since(begun).unsigned_abs() >= most);
        if size > 0 && (is_full || is_old) {
            self.archive(now)?;
            (file, begun) = self.open(now)?;
        }
        file.write_all(line.as_bytes())?;
        self.open = Some((file, begun));
        Ok(())
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn open(&self, now: Timestamp) -> io::Result<(File, Timestamp)> {
        let mode = self.settings.mode;
        // Whoever may read the file may enter its folder.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700 | (mode & 0o044) | ((mode & 0o044) >> 2))
            .create(self.folder())?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).mode(mode).open(&self.path)?;
        let found = file.metadata()?;
        if !found.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        file.set_permissions(Permissions::from_mode(mode))?;
        let Some(end) = found.len().checked_sub(1) else { return Ok((file, now)) };
        // A full disk or a crash may have cut the last line short, and the next must not run into it.
        let mut last = [0];
        file.read_exact_at(&mut last, end)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        Ok((file, found.created().ok().and_then(|time| time.try_into().ok()).unwrap_or(now)))
    }

    /// Renames `audit.log` to `audit-NANOSECONDS.log`, and deletes the oldest such files that are too many.
    fn archive(&self, now: Timestamp) -> io::Result<()> {
        let before = format!("{}-", self.path.file_stem().unwrap_or_default().display());
        let after = self.path.extension().map(|end| format!(".{}", end.display())).unwrap_or_default();
        let mut archives = Vec::new();
        for entry in fs::read_dir(self.folder())? {
            let name = entry?.file_name();
            let time = name.to_str().and_then(|name| name.strip_prefix(&before)?.strip_suffix(&after));
            archives.extend(time.filter(|time| time.len() == 19).and_then(|time| time.parse::<u64>().ok()));
        }
        archives.sort_unstable();
        // Names keep their order even if the clock steps back.
        let next = archives.last().map_or(0, |latest| latest + 1);
        let time = next.max(now.as_nanosecond().try_into().unwrap_or_default());
        let path_at = |time: u64| self.folder().join(format!("{before}{time:019}{after}"));
        fs::rename(&self.path, path_at(time))?;
        archives.push(time);
        let kept = self.settings.files.unwrap_or(usize::MAX);
        archives.into_iter().rev().skip(kept).try_for_each(|time| fs::remove_file(path_at(time)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use yurta_config::AuditSink;

    use super::*;

    fn contents(folder: &Path) -> Vec<String> {
        let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    #[test]
    fn a_full_file_is_archived_and_only_the_newest_archives_are_kept() {
        let (folder, now) = (tempfile::tempdir().unwrap(), Timestamp::now());
        fs::write(folder.path().join("audit-0.log"), "not ours").unwrap();
        let settings = AuditSink { rotate_bytes: Some(4), rotate_max_files: Some(2), ..AuditSink::default() };
        let mut file = LogFile::new(folder.path().join("audit.log"), settings.rotation());
        (1..=7).for_each(|line| file.append(&format!("{line}\n"), now).unwrap());
        assert_eq!(contents(folder.path()), ["not ours", "3\n4\n", "5\n6\n", "7\n"]);
        assert_eq!(fs::metadata(file.path()).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_cut_line_is_closed_and_an_old_file_is_archived() {
        let (folder, now) = (tempfile::tempdir().unwrap(), Timestamp::now());
        let mut file = LogFile::new(folder.path().join("audit.log"), AuditSink::default().rotation());
        fs::write(file.path(), "{\"ti").unwrap();
        file.append("1\n", now).unwrap();
        file.append("2\n", now + Duration::from_secs(25 * 3600)).unwrap();
        assert_eq!(contents(folder.path()), ["{\"ti\n1\n", "2\n"]);
    }
}
