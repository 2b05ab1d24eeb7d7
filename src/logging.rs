//! The agent's log: on standard output, and to whoever watches it through the API.

use std::io::Write;

use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Filter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};
use yurta_config::{AgentConfig, LogLevel};
use yurta_http::{LineFormat, LogFeed};

type Lines = Box<dyn Layer<Registry> + Send + Sync>;

/// Starts to log, and returns the feed that the API streams from.
pub(crate) fn start(config: &AgentConfig) -> LogFeed {
    let level = match config.log_level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    let format = LineFormat { json: config.log_json, located: config.log_include_location };
    let filter = filter_fn(move |line| is_shown(line, level)).with_max_level_hint(level);
    let (mut layers, feed) =
        (vec![lines(format, std::io::stdout).with_filter(filter).boxed()], LogFeed::default());
    for (json, located) in [(false, false), (false, true), (true, false), (true, true)] {
        let tap = Tap { feed: feed.clone(), format: LineFormat { json, located }, level: Level::ERROR };
        layers.push(lines(tap.format, tap.clone()).with_filter(tap).boxed());
    }
    tracing_subscriber::registry().with(layers).init();
    feed
}

fn lines(format: LineFormat, to: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) -> Lines {
    let layer = tracing_subscriber::fmt::layer().with_writer(to);
    let layer = layer.with_file(format.located).with_line_number(format.located);
    if format.json { layer.json().flatten_event(true).boxed() } else { layer.boxed() }
}

fn is_shown(line: &Metadata<'_>, asked: LevelFilter) -> bool {
    rank(line).is_some_and(|rank| rank <= asked)
}

/// The level that a reader must ask for to see a line, or `None` if none will do. Libraries narrate their own
/// routine at the lower levels, which tells an operator nothing.
fn rank(line: &Metadata<'_>) -> Option<Level> {
    match *line.level() {
        level if line.target().starts_with("yurta") => Some(level),
        Level::ERROR => Some(Level::ERROR),
        Level::WARN | Level::INFO => Some(Level::TRACE),
        _ => None,
    }
}

/// Filters and writes the lines of one format for the feed. While nobody watches, tracing's cache says that
/// no line is wanted, so it costs nothing.
#[derive(Clone)]
struct Tap {
    feed: LogFeed,
    format: LineFormat,
    /// That of the line being written.
    level: Level,
}

impl Filter<Registry> for Tap {
    fn enabled(&self, line: &Metadata<'_>, _: &Context<'_, Registry>) -> bool {
        is_shown(line, self.feed.level(self.format))
    }

    fn callsite_enabled(&self, line: &'static Metadata<'static>) -> Interest {
        if is_shown(line, self.feed.level(self.format)) { Interest::always() } else { Interest::never() }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.feed.level(self.format))
    }
}

impl MakeWriter<'_> for Tap {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        self.clone()
    }

    fn make_writer_for(&self, line: &Metadata<'_>) -> Self {
        Self { level: rank(line).unwrap_or(Level::TRACE), ..self.clone() }
    }
}

impl Write for Tap {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.feed.publish(self.format, self.level, line);
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
