//! Processes, as `/proc` shows them.

use std::collections::BTreeMap;
use std::fs;

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};

use crate::usage::Sample;

/// Names one process for good, though its number will be used again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProcessId {
    pid: i32,
    start_ticks: u64,
    boot: String,
}

impl ProcessId {
    pub(crate) fn of(pid: Pid) -> Self {
        let pid = pid.as_raw_pid();
        Self { pid, start_ticks: Stat::read(pid).map_or(0, |stat| stat.start_ticks), boot: boot_id() }
    }

    /// Whether the machine has been up since the process began.
    pub(crate) fn is_of_this_boot(&self) -> bool {
        self.boot == boot_id()
    }

    /// Kills the process, and those of its session that have `marker` in their environment. The marker
    /// spares a later session that was given the same number.
    pub(crate) fn kill_session(&self, marker: &str) {
        if !self.is_of_this_boot() {
            return;
        }
        let marked = |pid: i32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == marker.as_bytes())
        };
        for stat in Stat::all().filter(|stat| stat.session == self.pid) {
            if (stat.pid, stat.start_ticks) == (self.pid, self.start_ticks) || marked(stat.pid) {
                kill(stat.pid);
            }
        }
    }

    /// What the process's descendants use now, and the processor time of those that have ended.
    pub(crate) fn sample_descendants(&self) -> Option<Sample> {
        let root = Stat::read(self.pid).filter(|stat| stat.start_ticks == self.start_ticks)?;
        let family = descendants(self.pid, Stat::all());
        let total = |figure: fn(&Stat) -> u64| family.iter().map(figure).sum::<u64>();
        Some(Sample {
            rss: Some(total(|stat| stat.resident_pages).saturating_mul(rustix::param::page_size() as u64)),
            user_nanos: ticks_to_nanos(root.reaped_user + total(|stat| stat.user + stat.reaped_user)),
            system_nanos: ticks_to_nanos(root.reaped_system + total(|stat| stat.system + stat.reaped_system)),
            ..Sample::default()
        })
    }
}

/// Kills every process below this one.
pub(crate) fn kill_descendants() {
    descendants(rustix::process::getpid().as_raw_pid(), Stat::all()).iter().for_each(|stat| kill(stat.pid));
}

pub(super) fn kill(pid: i32) {
    if let Some(pid) = Pid::from_raw(pid.max(0)) {
        // It may have ended by itself.
        let _ = rustix::process::kill_process(pid, Signal::KILL);
    }
}

pub(super) fn ticks_to_nanos(ticks: u64) -> u64 {
    ticks.saturating_mul(1_000_000_000 / rustix::param::clock_ticks_per_second().max(1))
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// The fields of `/proc/PID/stat` that matter here. Times are in clock ticks.
#[derive(Debug, Default, PartialEq)]
struct Stat {
    pid: i32,
    parent: i32,
    session: i32,
    user: u64,
    system: u64,
    reaped_user: u64,
    reaped_system: u64,
    start_ticks: u64,
    resident_pages: u64,
}

impl Stat {
    fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?))
    }

    fn read(pid: i32) -> Option<Self> {
        Self::parse(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    fn parse(pid: i32, line: &str) -> Option<Self> {
        // The second field is the program's name, which may hold spaces and parentheses.
        let fields: Vec<_> = line.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            pid,
            parent: field(4)?.try_into().ok()?,
            session: field(6)?.try_into().ok()?,
            user: field(14)?,
            system: field(15)?,
            reaped_user: field(16)?,
            reaped_system: field(17)?,
            start_ticks: field(22)?,
            resident_pages: field(24)?,
        })
    }
}

fn descendants(root: i32, all: impl IntoIterator<Item = Stat>) -> Vec<Stat> {
    let mut children: BTreeMap<i32, Vec<Stat>> = BTreeMap::new();
    for stat in all {
        children.entry(stat.parent).or_default().push(stat);
    }
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid);
            found.push(child);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_cannot_forge_fields_with_its_name() {
        let stat =
            Stat::parse(7, "7 (a) S 1 (b) S 2 7 5 0 -1 0 0 0 0 0 11 12 13 14 20 0 1 0 99 0 42").unwrap();
        assert_eq!((stat.parent, stat.session, stat.user), (2, 5, 11));
        assert_eq!((stat.start_ticks, stat.resident_pages), (99, 42));
    }

    #[test]
    fn descendants_are_found_at_any_depth() {
        let all =
            [(2, 1), (3, 2), (4, 3), (5, 1)].map(|(pid, parent)| Stat { pid, parent, ..Stat::default() });
        assert_eq!(descendants(2, all).iter().map(|stat| stat.pid).collect::<Vec<_>>(), [3, 4]);
    }

    #[test]
    fn a_process_that_took_over_a_number_is_not_mistaken_for_its_first_owner() {
        let this = ProcessId::of(rustix::process::getpid());
        assert!(this.sample_descendants().is_some());
        assert!(ProcessId { start_ticks: this.start_ticks + 1, ..this }.sample_descendants().is_none());
    }
}
