//! What the machine is and has. What cannot be read is left out, or zero.

use std::io;
use std::path::Path;

use yurta_model::{HostDisk, HostMemory};

fn read(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// The value after `key` and `separator`, on the first line that has them.
fn field<'a>(text: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(separator));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches('"'))
}

pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Differs after each start of the machine.
pub(crate) fn boot_id() -> String {
    read("/proc/sys/kernel/random/boot_id").trim().to_owned()
}

/// In seconds.
pub(crate) fn uptime() -> u64 {
    read("/proc/uptime").split('.').next().and_then(|seconds| seconds.parse().ok()).unwrap_or_default()
}

/// The kernel and the distribution, under their attribute names.
pub(crate) fn system() -> Vec<(&'static str, String)> {
    let kernel = rustix::system::uname();
    let text = |text: &std::ffi::CStr| text.to_string_lossy().into_owned();
    let release = read("/etc/os-release");
    let name = field(&release, "ID", '=').unwrap_or("linux");
    let version = match name {
        // Only this file has Debian's point release.
        "debian" => read("/etc/debian_version").trim().to_owned(),
        _ => field(&release, "VERSION_ID", '=').unwrap_or_default().to_owned(),
    };
    vec![
        ("kernel.name", text(kernel.sysname()).to_lowercase()),
        ("kernel.version", text(kernel.release())),
        ("kernel.arch", text(kernel.machine())),
        ("unique.hostname", text(kernel.nodename())),
        ("os.name", name.to_owned()),
        ("os.version", version),
    ]
}

pub(crate) fn cgroups_version() -> Option<u8> {
    let has = |name: &str| Path::new("/sys/fs/cgroup").join(name).exists();
    has("cgroup.controllers").then_some(2).or_else(|| has("memory").then_some(1))
}

pub(crate) struct Processor {
    pub(crate) model: String,
    pub(crate) cores: u16,
    pub(crate) mhz: Option<u64>,
}

pub(crate) fn processor() -> Processor {
    let info = read("/proc/cpuinfo");
    let rated_khz = read("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").trim().parse::<u64>().ok();
    let current_mhz = || field(&info, "cpu MHz", ':')?.split('.').next()?.parse().ok();
    Processor {
        model: field(&info, "model name", ':').unwrap_or_default().to_owned(),
        cores: cpu_times().len().try_into().unwrap_or(u16::MAX).max(1),
        mhz: rated_khz.map(|khz| khz / 1000).or_else(current_mhz).filter(|mhz| *mhz > 0),
    }
}

/// How one core has spent its time since the machine started, in ticks.
#[derive(Clone, Debug, Default)]
pub(crate) struct CpuTimes {
    pub(crate) name: String,
    pub(crate) user: u64,
    pub(crate) system: u64,
    pub(crate) idle: u64,
    pub(crate) total: u64,
}

pub(crate) fn cpu_times() -> Vec<CpuTimes> {
    let core = |line: &str| {
        let (name, rest) =
            line.split_once(' ').filter(|(name, _)| name.starts_with("cpu") && *name != "cpu")?;
        // The columns after these count guests' time a second time.
        let ticks: Vec<u64> = rest.split(' ').take(8).filter_map(|ticks| ticks.parse().ok()).collect();
        let [user, nice, system, idle, waiting, ..] = *ticks else { return None };
        let total = ticks.iter().sum();
        Some(CpuTimes { name: name.to_owned(), user: user + nice, system, idle: idle + waiting, total })
    };
    read("/proc/stat").lines().filter_map(core).collect()
}

pub(crate) fn memory() -> HostMemory {
    let info = read("/proc/meminfo");
    let bytes = |key| {
        let kib = field(&info, key, ':').and_then(|value| value.trim_end_matches(" kB").parse::<u64>().ok());
        kib.unwrap_or_default().saturating_mul(1024)
    };
    let (total, available) = (bytes("MemTotal"), bytes("MemAvailable"));
    HostMemory { total, available, used: total.saturating_sub(available), free: bytes("MemFree") }
}

/// Each mount's device and path, in the order in which they were made.
fn mounts() -> Vec<(String, String)> {
    let mount = |line: &str| {
        let mut words = line.split(' ').map(|word| word.replace("\\040", " "));
        words.next().zip(words.next())
    };
    read("/proc/self/mounts").lines().filter_map(mount).collect()
}

/// The file system that holds `path`.
pub(crate) fn disk(path: &Path) -> io::Result<HostDisk> {
    let real = path.canonicalize()?;
    let holding = mounts().into_iter().filter(|(_, mountpoint)| real.starts_with(mountpoint));
    let (device, mountpoint) = holding.max_by_key(|(_, mountpoint)| mountpoint.len()).unwrap_or_default();
    Ok(HostDisk { device, mountpoint, ..disk_usage(path)? })
}

/// Each device that is mounted, once.
pub(crate) fn disks() -> Vec<HostDisk> {
    let mut seen = std::collections::BTreeSet::new();
    let devices =
        mounts().into_iter().filter(|(device, _)| device.starts_with("/dev/") && seen.insert(device.clone()));
    let measure = |(device, mountpoint): (String, String)| {
        let usage = disk_usage(Path::new(&mountpoint)).ok()?;
        Some(HostDisk { device, mountpoint, ..usage })
    };
    devices.filter_map(measure).collect()
}

/// As [`disk`], without the names.
pub(crate) fn disk_usage(path: &Path) -> io::Result<HostDisk> {
    let stats = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
    let (used, available) = (bytes(stats.f_blocks.saturating_sub(stats.f_bfree)), bytes(stats.f_bavail));
    Ok(HostDisk {
        size: bytes(stats.f_blocks),
        used,
        available,
        used_percent: percent(used, used.saturating_add(available)),
        inodes_used_percent: percent(stats.f_files.saturating_sub(stats.f_ffree), stats.f_files),
        ..HostDisk::default()
    })
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}

/// The interface of the default route.
pub(crate) fn default_interface() -> Option<String> {
    let route = |line: &str| match *line.split_whitespace().collect::<Vec<_>>() {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => {
            Some((metric.parse::<u32>().ok()?, name.to_owned()))
        }
        _ => None,
    };
    read("/proc/net/route").lines().filter_map(route).min().map(|(_, name)| name)
}

/// An interface's hardware address, and its speed in Mbit/s.
pub(crate) fn link(interface: &str) -> (Option<String>, Option<u64>) {
    let property = |name| read(&format!("/sys/class/net/{interface}/{name}")).trim().to_owned();
    let address = Some(property("address")).filter(|address| address.chars().any(|c| c != '0' && c != ':'));
    (address, property("speed").parse().ok())
}

/// The IDs of the cores that this process may run on.
pub(crate) fn usable_cores() -> Vec<u16> {
    let Ok(set) = rustix::thread::sched_getaffinity(None) else { return Vec::new() };
    (0..rustix::thread::CpuSet::MAX_CPU)
        .filter(|core| set.is_set(*core))
        .filter_map(|core| core.try_into().ok())
        .collect()
}
