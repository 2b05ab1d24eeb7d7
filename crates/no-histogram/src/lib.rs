//! Histograms that record nothing, patched in for `openraft`. This crate is internal.
//!
//! `openraft` 0.10.0-alpha.37 makes histograms even without its `runtime-stats` feature, which alone could read them.
//! The first one builds 25 MiB of tables, more than all the rest of an idle agent's heap. `openraft` 0.10.2 makes none,
//! so this crate and its `[patch]` go with that upgrade.

use std::marker::PhantomData;

/// A histogram without samples.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram<T = ()>(PhantomData<T>);

impl<T> Histogram<T> {
    /// An empty one.
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// Drops a sample.
    pub fn record(&mut self, _value: u64) {}

    /// Drops several.
    pub fn record_n(&mut self, _value: u64, _count: u64) {}

    /// Those of no samples.
    pub fn percentile_stats(&self) -> PercentileStats {
        PercentileStats::default()
    }
}

/// A count of samples, and their percentiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each field is the percentile that it names")]
pub struct PercentileStats {
    pub samples: u64,
    pub p0_1: u64,
    pub p1: u64,
    pub p5: u64,
    pub p10: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub p99_9: u64,
}

impl std::fmt::Display for PercentileStats {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("not recorded")
    }
}

/// A chart without bars.
#[derive(Clone, Debug, Default)]
pub struct AsciiChart;

impl AsciiChart {
    /// An empty one.
    pub fn new() -> Self {
        Self
    }

    /// The same chart, since a histogram has nothing to draw.
    pub fn add(self, _name: &str, _histogram: Histogram) -> Self {
        self
    }
}
