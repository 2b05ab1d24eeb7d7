//! Turns running totals into the figures that the API reports.

use std::sync::{Mutex, PoisonError};

use yurta_model::{CpuStats, MemoryStats, ResourceUsage, Timestamp};

/// One reading. Times are totals since the task began, and `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sample {
    pub(crate) user_nanos: u64,
    pub(crate) system_nanos: u64,
    /// For how many periods, and how many nanoseconds, the task was held back.
    pub(crate) throttled: Option<(u64, u64)>,
    pub(crate) rss: Option<u64>,
    pub(crate) cache: Option<u64>,
    pub(crate) swap: Option<u64>,
    pub(crate) usage: Option<u64>,
    pub(crate) max_usage: Option<u64>,
}

/// Remembers the previous reading of a task.
pub(crate) struct Meter {
    core_mhz: f64,
    previous: Mutex<(Timestamp, Sample)>,
}

impl Meter {
    pub(crate) fn new(core_mhz: f64, started_at: Timestamp) -> Self {
        Self { core_mhz, previous: Mutex::new((started_at, Sample::default())) }
    }

    pub(crate) fn read(&self, sample: Sample, now: Timestamp) -> ResourceUsage {
        let mut previous = self.previous.lock().unwrap_or_else(PoisonError::into_inner);
        let (then, before) = std::mem::replace(&mut *previous, (now, sample));
        let elapsed = (now - then).as_nanos();
        let percent = |after: u64, before: u64| match elapsed {
            1.. => 100.0 * after.saturating_sub(before) as f64 / elapsed as f64,
            _ => 0.0,
        };
        let user_mode = percent(sample.user_nanos, before.user_nanos);
        let system_mode = percent(sample.system_nanos, before.system_nanos);
        let (throttled_periods, throttled_time) = sample.throttled.unwrap_or_default();
        let throttling = sample.throttled.iter().flat_map(|_| ["Throttled Periods", "Throttled Time"]);
        let measured = ["System Mode", "User Mode", "Percent"].into_iter().chain(throttling);
        let cpu_stats = CpuStats {
            user_mode,
            system_mode,
            percent: user_mode + system_mode,
            total_ticks: (user_mode + system_mode) / 100.0 * self.core_mhz,
            throttled_periods,
            throttled_time,
            measured: measured.map(String::from).collect(),
        };
        ResourceUsage { memory_stats: memory(sample), cpu_stats }
    }
}

fn memory(sample: Sample) -> MemoryStats {
    let mut measured = Vec::new();
    let mut figure = |name: &str, value: Option<u64>| {
        measured.extend(value.map(|_| name.to_owned()));
        value.unwrap_or(0)
    };
    MemoryStats {
        rss: figure("RSS", sample.rss),
        cache: figure("Cache", sample.cache),
        swap: figure("Swap", sample.swap),
        usage: figure("Usage", sample.usage),
        max_usage: figure("Max Usage", sample.max_usage),
        measured,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn processor_use_covers_the_time_since_the_last_reading() {
        let meter = Meter::new(2000.0, Timestamp(0));
        let read = |user_nanos, now| meter.read(Sample { user_nanos, ..Sample::default() }, Timestamp(now));
        assert_eq!(read(100, 100).cpu_stats.percent, 100.0);
        assert_eq!(read(125, 200).cpu_stats.total_ticks, 500.0);
        assert_eq!(read(150, 200).cpu_stats.percent, 0.0);
    }

    #[test]
    fn only_what_was_measured_is_said_to_be() {
        assert_eq!(
            memory(Sample { rss: Some(1), swap: Some(0), ..Sample::default() }).measured,
            ["RSS", "Swap"]
        );
    }
}
