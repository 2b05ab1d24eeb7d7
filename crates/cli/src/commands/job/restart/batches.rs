//! How a restart is cut into batches.

use std::str::FromStr;
use std::time::Duration;

/// How many allocations restart at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BatchSize {
    Count(usize),
    Percent(usize),
}

impl BatchSize {
    /// The size among `total` allocations, rounded up. It is never zero.
    pub(super) fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100).max(1),
        }
    }
}

impl FromStr for BatchSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.strip_suffix('%');
        let number = digits.unwrap_or(text).parse().ok().filter(|number| *number > 0);
        let size = number.map(if digits.is_some() { Self::Percent } else { Self::Count });
        size.ok_or("give a whole number above zero, with or without %")
    }
}

/// What happens between two batches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pause {
    Ask,
    For(Duration),
}

impl FromStr for Pause {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse::<yurta_job::Duration>() {
            Ok(wait) => Ok(Self::For(wait.to_std())),
            Err(_) if text == "ask" => Ok(Self::Ask),
            Err(_) => Err("give a duration such as 10s, or `ask`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_rounded_up_and_no_batch_is_empty() {
        let size = |text: &str| text.parse::<BatchSize>().map(|size| size.of(10)).ok();
        assert_eq!(["3", "25%", "1%"].map(size), [Some(3), Some(3), Some(1)]);
        assert_eq!(["0", "0%", "-1", "%"].map(size), [None; 4]);
    }
}
