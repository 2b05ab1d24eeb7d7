//! The agent's log, on standard output.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use yurta_config::{AgentConfig, LogLevel};

pub(crate) fn start(config: &AgentConfig) {
    let level = match config.log_level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    // Libraries narrate their own routine at the lower levels, which tells an operator nothing.
    let of_libraries =
        if level == LevelFilter::TRACE { LevelFilter::INFO } else { level.min(LevelFilter::ERROR) };
    let filter = Targets::new().with_target("yurta", level).with_default(of_libraries);
    let located = config.log_include_location;
    let lines = tracing_subscriber::fmt::layer().with_file(located).with_line_number(located);
    let lines = if config.log_json { lines.json().flatten_event(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines.with_filter(filter)).init();
}
