//! When a periodic job launches.

use croner::Cron;
use croner::errors::CronError;
use croner::parser::CronParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::{Job, Periodic};

const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// In Nomad a sixth field is the year, and only a seventh puts seconds in front.
pub(crate) fn parse_cron(expression: &str) -> Result<Cron, CronError> {
    let seconds = if expression.split_whitespace().count() == 6 { "0 " } else { "" };
    CronParser::builder().sloppy_ranges(true).build().parse(&format!("{seconds}{expression}"))
}

impl Job {
    /// The schedule on which it launches children. One that is also parameterized leaves that to those it dispatches.
    pub fn timetable(&self) -> Option<&Periodic> {
        self.periodic.as_ref().filter(|periodic| periodic.enabled && !self.stop && !self.is_parameterized())
    }
}

impl Periodic {
    /// The first tick later than `time`. There is none if the expressions never match again, or if this machine
    /// does not know the zone.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let zone = self.zone()?;
        let start = Timestamp::from_second(time.as_second()).ok()?.checked_add(SECOND).ok()?;
        let expressions = self.specs.iter().chain([&self.spec]).filter(|text| !text.is_empty());
        expressions.filter_map(|text| first_from(&parse_cron(text).ok()?, &zone, start)).min()
    }

    /// The zone in which the expressions are read, if this machine knows it.
    pub fn zone(&self) -> Option<TimeZone> {
        match self.time_zone.as_str() {
            "" | "UTC" => Some(TimeZone::UTC),
            "Local" => Some(TimeZone::system()),
            name => TimeZone::get(name).ok(),
        }
    }
}

/// A tick is any instant at which the zone's clocks show a matching time. So, as in Nomad, a time that daylight
/// saving skips has no tick, and one that it repeats has two. The search goes from one offset to the next.
fn first_from(cron: &Cron, zone: &TimeZone, mut start: Timestamp) -> Option<Timestamp> {
    // Enough to reach the last year that a launch's time can be stored for.
    const MOST_OFFSETS: usize = 1000;
    for _ in 0..MOST_OFFSETS {
        let clock = start.to_zoned_datetime(TimeZone::fixed(zone.to_offset(start)));
        let tick = cron.find_next_occurrence(&clock, true).ok()?.timestamp();
        match zone.following(start).next().map(|change| change.timestamp()) {
            Some(change) if change <= tick => start = change,
            _ => return Some(tick),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(crons: &[&str], zone: &str, after: &str) -> Vec<String> {
        let specs = crons.iter().map(ToString::to_string).collect();
        let periodic = Periodic { specs, time_zone: zone.into(), ..Periodic::default() };
        let all = std::iter::successors(after.parse().ok(), |time| periodic.next_after(*time));
        all.skip(1).take(3).map(|tick| tick.strftime("%m-%d %H:%M:%S").to_string()).collect()
    }

    #[test]
    fn the_earliest_expression_wins_and_a_shared_tick_counts_once() {
        let found = ticks(&["*/30 * * * *", "0,45 * * * *"], "UTC", "2027-01-01T00:30:00.5Z");
        assert_eq!(found, ["01-01 00:45:00", "01-01 01:00:00", "01-01 01:30:00"]);
    }

    #[test]
    fn a_sixth_field_is_the_year_and_a_seventh_adds_seconds() {
        assert_eq!(ticks(&["5 4 3 2 * 2028"], "UTC", "2027-01-01T00:00:00Z"), ["02-03 04:05:00"]);
        assert_eq!(ticks(&["*/20 * * * * * *"], "UTC", "2027-01-01T00:00:00Z")[0], "01-01 00:00:20");
        assert!(ticks(&["0 0 30 2 *"], "UTC", "2027-01-01T00:00:00Z").is_empty());
    }

    #[test]
    fn daylight_saving_skips_one_tick_and_repeats_another() {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let ticks = |cron, start: &str| {
            let next = |time: &Timestamp| first_from(&parse_cron(cron).unwrap(), &zone, *time + SECOND);
            let all = std::iter::successors(start.parse().ok(), next).skip(1).take(3);
            all.map(|tick| tick.strftime("%d %H:%M").to_string()).collect::<Vec<_>>()
        };
        assert_eq!(ticks("30 2 * * *", "2027-03-13T00:00:00Z"), ["13 07:30", "15 06:30", "16 06:30"]);
        assert_eq!(ticks("30 1 * * *", "2027-11-07T00:00:00Z"), ["07 05:30", "07 06:30", "08 06:30"]);
    }
}
