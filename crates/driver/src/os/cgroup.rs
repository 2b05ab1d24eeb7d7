//! Control groups, versions 1 and 2: a task's limits, its figures, and the list of its processes.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, thread};

use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::procfs;
use crate::Limits;
use crate::usage::Sample;

const MOUNT: &str = "/sys/fs/cgroup";
const V1_PARENT: &str = "yurta";
const V1_CONTROLLERS: [&str; 3] = ["memory", "cpu", "cpuacct"];
const V2_PARENT: &str = "yurta.slice";
const MOVING_ROUNDS: usize = 16;
/// The kernel gives no event when a version 1 group has emptied, so removal is tried for five seconds.
const REMOVAL_TRIES: u32 = 1000;
const REMOVAL_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Version {
    V1,
    V2,
}

impl Version {
    /// The version that this machine uses.
    pub(crate) fn mounted() -> Self {
        if Path::new(MOUNT).join("cgroup.controllers").exists() { Self::V2 } else { Self::V1 }
    }

    /// The version that this machine uses, if this process can make groups with it.
    pub(crate) fn usable() -> Option<Self> {
        let writable = |path: PathBuf| rustix::fs::access(path, Access::WRITE_OK).is_ok();
        let (version, mount) = (Self::mounted(), Path::new(MOUNT));
        let usable = match version {
            Self::V1 => V1_CONTROLLERS.iter().all(|name| writable(mount.join(name).join("tasks"))),
            Self::V2 => {
                let delegate = |folder: &Path| write(folder, "cgroup.subtree_control", "+cpu +memory");
                let parent = mount.join(V2_PARENT);
                delegate(mount)
                    .and_then(|()| fs::create_dir_all(&parent))
                    .and_then(|()| delegate(&parent))
                    .is_ok()
            }
        };
        usable.then_some(version)
    }

    /// The file through which a process joins the group at `path`, which may be relative to `controller`.
    pub(crate) fn entrance(self, controller: &str, path: &Path) -> PathBuf {
        // Moving the caller's only thread through `tasks` avoids a machine-wide lock.
        let file = if self == Self::V1 { "tasks" } else { "cgroup.procs" };
        Path::new(MOUNT).join(controller).join(path).join(file)
    }
}

/// The group of one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cgroup {
    version: Version,
    mount: PathBuf,
    name: String,
}

/// A value for a file of a group. The file's name starts with that of its controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setting {
    file: String,
    value: String,
}

impl Cgroup {
    pub(crate) fn new(version: Version, name: String) -> Self {
        Self { version, mount: MOUNT.into(), name }
    }

    /// The settings that hold a task to `limits`.
    pub(crate) fn settings(&self, limits: &Limits) -> Vec<Setting> {
        let (hard, soft, shares) = (limits.hard_memory(), limits.soft_memory(), limits.cpu_shares());
        let wanted = match self.version {
            Version::V1 => [
                ("memory.limit_in_bytes", hard),
                ("memory.soft_limit_in_bytes", soft),
                ("memory.swappiness", Some(0)),
                ("cpu.shares", Some(shares)),
            ],
            Version::V2 => [
                ("memory.max", hard),
                ("memory.low", soft),
                ("memory.swap.max", Some(0)),
                // The range of shares, 2 to 262,144, laid over that of weights, 1 to 10,000.
                ("cpu.weight", Some(1 + (shares - 2) * 9999 / 262_142)),
            ],
        };
        let setting = |(file, value): (&str, Option<i64>)| {
            Some(Setting { file: file.to_owned(), value: value?.to_string() })
        };
        wanted.into_iter().filter_map(setting).collect()
    }

    /// Makes the group, and returns the files through which a process joins it.
    pub(crate) fn create(&self, settings: &[Setting]) -> io::Result<Vec<PathBuf>> {
        self.folders().iter().try_for_each(fs::create_dir_all)?;
        for Setting { file, value } in settings {
            match write(&self.folder_of(file), file, value) {
                // A kernel without swap has no settings for it.
                Err(error) if error.kind() == io::ErrorKind::NotFound && file.contains("swap") => {}
                other => other?,
            }
        }
        Ok(self.folders().iter().map(|folder| self.version.entrance("", folder)).collect())
    }

    /// Holds the group's processes to `cores`. The controller is set up only now, so that a node on which nobody
    /// reserves cores does not depend on it.
    pub(crate) fn confine(&self, cores: &[u16]) -> io::Result<()> {
        let folder = self.folder_of("cpuset");
        let parent = folder.parent().unwrap_or(&self.mount);
        if self.version == Version::V2 {
            [&self.mount, parent]
                .into_iter()
                .try_for_each(|it| write(it, "cgroup.subtree_control", "+cpuset"))?;
            return write(&folder, "cpuset.cpus", &list(cores));
        }
        // A version 1 group takes no process until it has been given both cores and memory.
        let of_root = |file| fs::read_to_string(self.mount.join("cpuset").join(file));
        let (all, memory) = (of_root("cpuset.cpus")?, of_root("cpuset.mems")?);
        for (group, cores) in [(parent, all), (&folder, list(cores))] {
            fs::create_dir_all(group)?;
            write(group, "cpuset.mems", &memory)?;
            write(group, "cpuset.cpus", &cores)?;
        }
        // A process may fork while it is being moved, and one that has ended cannot be.
        for _ in 0..MOVING_ROUNDS {
            let (members, moved) =
                (self.read_of("cpu", "cgroup.procs"), self.read_of("cpuset", "cgroup.procs"));
            let moved: std::collections::HashSet<_> = moved.lines().collect();
            let outside = members.lines().filter(|process| !moved.contains(process));
            if outside.filter(|process| write(&folder, "cgroup.procs", process).is_ok()).count() == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Whether the kernel has killed a process of the group for want of memory.
    pub(crate) fn saw_oom_kill(&self) -> bool {
        let file = if self.version == Version::V1 { "memory.oom_control" } else { "memory.events" };
        figure(&self.read(file), "oom_kill").is_some_and(|kills| kills > 0)
    }

    /// What the group uses, or `None` if it is gone.
    pub(crate) fn sample(&self) -> Option<Sample> {
        let number = |file| self.read(file).trim().parse().ok();
        let (memory, cpu) = (self.read("memory.stat"), self.read("cpu.stat"));
        let micros = |key| figure(&cpu, key).map(|micros| micros.saturating_mul(1000));
        Some(match self.version {
            Version::V1 => {
                let ticks = self.read("cpuacct.stat");
                Sample {
                    user_nanos: procfs::ticks_to_nanos(figure(&ticks, "user")?),
                    system_nanos: procfs::ticks_to_nanos(figure(&ticks, "system")?),
                    throttled: figure(&cpu, "nr_throttled").zip(figure(&cpu, "throttled_time")),
                    rss: figure(&memory, "total_rss"),
                    cache: figure(&memory, "total_cache"),
                    swap: figure(&memory, "total_swap"),
                    usage: number("memory.usage_in_bytes"),
                    max_usage: number("memory.max_usage_in_bytes"),
                }
            }
            Version::V2 => Sample {
                user_nanos: micros("user_usec")?,
                system_nanos: micros("system_usec")?,
                throttled: figure(&cpu, "nr_throttled").zip(micros("throttled_usec")),
                rss: figure(&memory, "anon"),
                cache: figure(&memory, "file"),
                swap: number("memory.swap.current"),
                usage: number("memory.current"),
                max_usage: number("memory.peak"),
            },
        })
    }

    /// Kills what is in the group and removes it. A group that does not exist is no error.
    pub(crate) fn remove(&self) -> io::Result<()> {
        self.folders().iter().chain([&self.folder_of("cpuset")]).try_for_each(|folder| remove_tree(folder))
    }

    fn folders(&self) -> Vec<PathBuf> {
        match self.version {
            Version::V1 => V1_CONTROLLERS.iter().map(|controller| self.folder_of(controller)).collect(),
            Version::V2 => vec![self.folder_of("")],
        }
    }

    fn folder_of(&self, file: &str) -> PathBuf {
        let controller = file.split('.').next().unwrap_or_default();
        match self.version {
            Version::V1 => self.mount.join(controller).join(V1_PARENT).join(&self.name),
            Version::V2 => self.mount.join(V2_PARENT).join(format!("{}.scope", self.name)),
        }
    }

    fn read(&self, file: &str) -> String {
        self.read_of(file, file)
    }

    fn read_of(&self, controller: &str, file: &str) -> String {
        fs::read_to_string(self.folder_of(controller).join(file)).unwrap_or_default()
    }
}

/// Cores as a cpuset lists them.
pub(crate) fn list(cores: &[u16]) -> String {
    cores.iter().map(u16::to_string).collect::<Vec<_>>().join(",")
}

/// Removes a group, and any that the task made inside it.
fn remove_tree(folder: &Path) -> io::Result<()> {
    for _ in 0..REMOVAL_TRIES {
        match fs::remove_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {}
            Err(error) if folder.exists() => return Err(error),
            _ => return Ok(()),
        }
        let members = fs::read_to_string(folder.join("cgroup.procs")).unwrap_or_default();
        members.lines().filter_map(|line| line.parse().ok()).for_each(procfs::kill);
        for inner in fs::read_dir(folder)?.flatten().filter(|entry| entry.path().is_dir()) {
            remove_tree(&inner.path())?;
        }
        thread::sleep(REMOVAL_PAUSE);
    }
    Err(io::Error::other(format!("processes in {} do not end", folder.display())))
}

fn write(folder: &Path, file: &str, value: &str) -> io::Result<()> {
    let path = folder.join(file);
    let written = fs::File::options().write(true).open(&path);
    written.and_then(|mut file| io::Write::write_all(&mut file, value.as_bytes())).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot write {value} to {}: {error}", path.display()))
    })
}

/// The number after `key` in a file of `key number` lines.
fn figure(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(' ')?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(version: Version, memory_max_mb: i64) -> String {
        let limits = Limits { cpu_mhz: 1024, memory_mb: 1, memory_max_mb, cores: Vec::new() };
        let all = Cgroup::new(version, "t".into()).settings(&limits);
        all.iter().map(|Setting { file, value }| format!("{file}={value}")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn memory_is_the_limit_unless_there_is_a_memory_max() {
        assert_eq!(
            settings(Version::V1, 0),
            "memory.limit_in_bytes=1048576 memory.swappiness=0 cpu.shares=1024"
        );
        assert_eq!(
            settings(Version::V2, 2),
            "memory.max=2097152 memory.low=1048576 memory.swap.max=0 cpu.weight=39"
        );
        assert_eq!(settings(Version::V2, -1), "memory.low=1048576 memory.swap.max=0 cpu.weight=39");
    }

    #[test]
    fn a_version_2_cpuset_is_delegated_when_it_is_first_needed() {
        let mount = tempfile::tempdir().unwrap();
        let files = [
            "cgroup.subtree_control",
            "yurta.slice/cgroup.subtree_control",
            "yurta.slice/t.scope/cpuset.cpus",
        ]
        .map(|file| mount.path().join(file));
        fs::create_dir_all(files[2].parent().unwrap()).unwrap();
        files.iter().for_each(|file| fs::write(file, "").unwrap());
        Cgroup { version: Version::V2, mount: mount.path().into(), name: "t".into() }
            .confine(&[1, 3])
            .unwrap();
        assert_eq!(files.map(|file| fs::read_to_string(file).unwrap()), ["+cpuset", "+cpuset", "1,3"]);
    }

    #[test]
    fn version_2_files_are_written_and_read() {
        let mount = tempfile::tempdir().unwrap();
        let group = Cgroup { version: Version::V2, mount: mount.path().into(), name: "t".into() };
        assert_eq!(group.sample(), None);
        let folder = mount.path().join("yurta.slice/t.scope");
        fs::create_dir_all(&folder).unwrap();
        for (file, text) in [
            ("memory.max", ""),
            ("cpu.weight", ""),
            ("memory.stat", "anon_thp 1\nanon 2\nfile 3\n"),
            ("memory.events", "oom 1\noom_kill 1\n"),
            ("cpu.stat", "user_usec 4\nsystem_usec 5\n"),
        ] {
            fs::write(folder.join(file), text).unwrap();
        }
        let entrances = group.create(&group.settings(&Limits { memory_mb: 1, ..Limits::default() })).unwrap();
        assert_eq!(entrances, [folder.join("cgroup.procs")]);
        assert_eq!(group.read("memory.max"), "1048576");
        let sample = group.sample().unwrap();
        assert_eq!(
            (sample.rss, sample.cache, sample.usage, sample.user_nanos),
            (Some(2), Some(3), None, 4000)
        );
        assert!(group.saw_oom_kill());
    }
}
