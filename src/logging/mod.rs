//! The agent's log: on standard output, where its configuration asks, and to whoever watches it through the API.

mod sinks;

use std::io::Write;
use std::sync::{Mutex, PoisonError, RwLock};

use tracing::level_filters::LevelFilter;
use tracing::subscriber::Interest;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::{Context, Filter};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};
use yurta_config::{AgentConfig, LogLevel};
use yurta_http::{LineFormat, LogFeed};

use self::sinks::{File, Syslog};
use crate::error::Error;

type Lines = Box<dyn Layer<Registry> + Send + Sync>;

/// The configuration's `log_level`. Like the logger, there is one for the whole process.
static LEVEL: RwLock<LevelFilter> = RwLock::new(LevelFilter::OFF);

/// Starts to log, and returns the feed that the API streams from.
pub(crate) fn start(config: &AgentConfig) -> Result<LogFeed, Error> {
    set_level(config);
    let format = LineFormat { json: config.log_json, located: config.log_include_location };
    let mut outputs = vec![lines(format, std::io::stdout)];
    if let Some(path) = config.log_path() {
        outputs.push(lines(format, Mutex::new(File::open(path, config.log_rotation())?)));
    }
    if config.enable_syslog {
        outputs.push(lines(format, Syslog::open("/dev/log".into(), config.syslog_facility)?));
    }
    let (mut layers, feed) = (vec![outputs.with_filter(Configured).boxed()], LogFeed::default());
    for (json, located) in [(false, false), (false, true), (true, false), (true, true)] {
        let tap = Tap { feed: feed.clone(), format: LineFormat { json, located }, level: Level::ERROR };
        layers.push(lines(tap.format, tap.clone()).with_filter(tap).boxed());
    }
    tracing_subscriber::registry().with(layers).init();
    Ok(feed)
}

/// Applies `log_level` from now on.
pub(crate) fn set_level(config: &AgentConfig) {
    let level = match config.log_level {
        LogLevel::Trace => LevelFilter::TRACE,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Off => LevelFilter::OFF,
    };
    *LEVEL.write().unwrap_or_else(PoisonError::into_inner) = level;
    tracing::callsite::rebuild_interest_cache();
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

/// Lets through the lines at the configured level.
struct Configured;

impl Filter<Registry> for Configured {
    fn enabled(&self, line: &Metadata<'_>, _: &Context<'_, Registry>) -> bool {
        is_shown(line, configured_level())
    }

    fn callsite_enabled(&self, line: &'static Metadata<'static>) -> Interest {
        interest(line, configured_level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(configured_level())
    }
}

fn configured_level() -> LevelFilter {
    *LEVEL.read().unwrap_or_else(PoisonError::into_inner)
}

fn interest(line: &Metadata<'_>, asked: LevelFilter) -> Interest {
    if is_shown(line, asked) { Interest::always() } else { Interest::never() }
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
        interest(line, self.feed.level(self.format))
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
