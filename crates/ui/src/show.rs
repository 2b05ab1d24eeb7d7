//! Small values as pages show them.

use askama::Template;
use askama::filters::HtmlSafe;
use yurta_job::Effect;
use yurta_model::{
    CheckStatus, ClientStatus, DeploymentStatus, EvalStatus, NodeStatus, TaskPhase, TaskState, Timestamp,
};

/// What a colour means. It never stands alone: words say the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tone {
    Good,
    Busy,
    Warn,
    Bad,
    Quiet,
}

impl Tone {
    pub(crate) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Busy => "busy",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Quiet => "quiet",
        }
    }

    pub(crate) fn says(self, label: impl ToString) -> Badge {
        Badge { tone: self, label: label.to_string() }
    }
}

#[derive(Debug, Template)]
#[template(ext = "html", source = r#"<span class="badge {{ tone.class() }}">{{ label }}</span>"#)]
pub(crate) struct Badge {
    pub tone: Tone,
    pub label: String,
}

impl HtmlSafe for Badge {}

pub(crate) trait Status {
    fn badge(&self) -> Badge;
}

macro_rules! statuses {
    ($($kind:ident { $($($variant:ident)|+ => $tone:ident,)* })*) => {$(
        impl Status for $kind {
            fn badge(&self) -> Badge {
                let tone = [$($((Self::$variant, Tone::$tone),)+)*].into_iter().find(|(it, _)| it == self);
                tone.map_or(Tone::Quiet, |(_, tone)| tone).says(self)
            }
        }
    )*};
}

statuses! {
    ClientStatus { Running => Good, Pending => Busy, Unknown => Warn, Failed | Lost => Bad, }
    DeploymentStatus { Successful => Good, Running | Unblocking => Busy, Paused | Blocked => Warn, Failed => Bad, }
    EvalStatus { Complete => Good, Pending => Busy, Blocked => Warn, Failed => Bad, }
    NodeStatus { Ready => Good, Initializing => Busy, Disconnected => Warn, Down => Bad, }
    CheckStatus { Success => Good, Pending => Busy, Failure => Bad, }
    Effect { InPlace => Good, Reload => Busy, Restart => Warn, Replace => Bad, }
}

impl Status for TaskState {
    fn badge(&self) -> Badge {
        match self.state {
            _ if self.failed => Tone::Bad.says("failed"),
            TaskPhase::Pending => Tone::Busy.says(self.state),
            TaskPhase::Running => Tone::Good.says(self.state),
            TaskPhase::Dead => Tone::Quiet.says("ended"),
        }
    }
}

/// A message in which backticks mark code.
#[derive(Template)]
#[template(path = "parts/prose.html")]
pub(crate) struct Prose<'a> {
    text: &'a str,
}

impl HtmlSafe for Prose<'_> {}

pub(crate) fn prose(text: &str) -> Prose<'_> {
    Prose { text }
}

/// A time by its distance from now. The exact time shows on hover.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ exact }}" title="{{ exact }}">{{ distance }}</time>"#
)]
pub(crate) struct When {
    exact: String,
    distance: String,
}

impl HtmlSafe for When {}

pub(crate) trait Time {
    fn when(&self) -> When;
}

impl Time for Timestamp {
    fn when(&self) -> When {
        let seconds = (Self::now() - *self).as_nanos() / 1_000_000_000;
        When { exact: format!("{:.0}", self.to_jiff()), distance: distance(seconds) }
    }
}

fn distance(seconds_ago: i64) -> String {
    let span = match seconds_ago.unsigned_abs() {
        seconds @ 0..60 if seconds_ago < -1 => format!("{seconds} s"),
        0..60 => return "just now".to_owned(),
        seconds @ 60..3600 => format!("{} min", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if seconds_ago < 0 { format!("in {span}") } else { format!("{span} ago") }
}

pub(crate) trait Amount {
    fn bytes(&self) -> String;
    fn mebibytes(&self) -> String;
    fn megahertz(&self) -> String;
}

impl Amount for u64 {
    fn bytes(&self) -> String {
        scaled(*self, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
    }

    fn mebibytes(&self) -> String {
        scaled(*self, 1024.0, &["MiB", "GiB", "TiB"])
    }

    fn megahertz(&self) -> String {
        scaled(*self, 1000.0, &["MHz", "GHz"])
    }
}

fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let power = ((amount.max(1) as f64).log(step) as usize).min(units.len() - 1);
    let figure = format!("{:.1}", amount as f64 / step.powi(power as i32));
    format!("{} {}", figure.trim_end_matches(".0"), units[power])
}

/// A bar that is filled from the left, part by part. It is SVG, since the policy allows no inline styles.
#[derive(Template)]
#[template(path = "parts/bar.html")]
pub(crate) struct Bar {
    parts: Vec<Part>,
}

struct Part {
    class: String,
    label: String,
    start: f64,
    width: f64,
}

impl HtmlSafe for Bar {}

impl Bar {
    /// Each part is a class, a label and an amount. If they add up to more than `whole`, that is the whole.
    pub(crate) fn new(whole: u64, parts: impl IntoIterator<Item = (impl ToString, String, u64)>) -> Self {
        let parts: Vec<_> = parts.into_iter().filter(|(.., amount)| *amount > 0).collect();
        let whole = parts.iter().map(|(.., amount)| *amount as f64).sum::<f64>().max(whole as f64);
        let mut end = 0.0;
        let place = |(class, label, amount): (_, _, u64)| {
            let (start, width) = (end, 100.0 * amount as f64 / whole);
            end += width;
            Part { class: ToString::to_string(&class), label, start, width }
        };
        Self { parts: parts.into_iter().map(place).collect() }
    }

    /// A bar of allocations, counted by state.
    pub(crate) fn of_counts(whole: u32, counts: &[(Tone, &str, u32)]) -> Self {
        let part = |&(tone, word, count): &(Tone, &str, u32)| {
            (tone.class(), format!("{count} {word}"), count.into())
        };
        Self::new(whole.into(), counts.iter().map(part))
    }

    /// The same in words, for those who cannot see it.
    fn description(&self) -> String {
        let labels: Vec<_> = self.parts.iter().map(|part| part.label.as_str()).collect();
        if labels.is_empty() { "none".to_owned() } else { labels.join(", ") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_amounts_are_short() {
        assert_eq!(
            [5, 125, -30, 7200, 864_000].map(distance),
            ["just now", "2 min ago", "in 30 s", "2 h ago", "10 days ago"]
        );
        assert_eq!(
            [0, 1023, 1536, 3 << 30].map(|size: u64| size.bytes()),
            ["0 B", "1023 B", "1.5 KiB", "3 GiB"]
        );
        assert_eq!(12_000_000.megahertz(), "12000 GHz");
    }

    #[test]
    fn a_bar_never_overflows() {
        let bar = Bar::of_counts(2, &[(Tone::Good, "a", 3), (Tone::Busy, "b", 0), (Tone::Bad, "c", 1)]);
        let places: Vec<_> = bar.parts.iter().map(|part| (part.start, part.width)).collect();
        assert_eq!((places, bar.description().as_str()), (vec![(0.0, 75.0), (75.0, 25.0)], "3 a, 1 c"));
    }
}
