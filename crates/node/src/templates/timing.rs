//! When a template whose data has changed is rendered.

use std::time::Duration;

use tokio::time::Instant;
use yurta_config::TemplateConfig;

/// How long data must be still, and the longest that rendering is put off for that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Quiet {
    min: Duration,
    max: Duration,
}

impl Quiet {
    /// The template's own `wait`, held within the node's bounds, or else the node's.
    pub(super) fn of(wait: Option<&yurta_job::Wait>, node: &TemplateConfig) -> Self {
        let (min, max) = match wait {
            Some(wait) => (wait.min.map(|it| it.to_std()), wait.max.map(|it| it.to_std())),
            None => (node.wait.min, node.wait.max),
        };
        let bounds = wait.map(|_| &node.wait_bounds);
        let min = min.max(bounds.and_then(|it| it.min)).unwrap_or_default();
        let max = max.filter(|max| !max.is_zero()).unwrap_or(min.saturating_mul(4)).max(min);
        let max = bounds.and_then(|it| it.max).filter(|it| !it.is_zero()).map_or(max, |bound| max.min(bound));
        Self { min: min.min(max), max }
    }
}

/// Changes that have not been rendered yet.
#[derive(Clone, Copy)]
pub(super) struct Unrendered {
    pub(super) due: Instant,
    latest: Instant,
}

impl Unrendered {
    pub(super) fn after_change(earlier: Option<Self>, quiet: Quiet, now: Instant) -> Self {
        let latest = earlier.map_or(now + quiet.max, |earlier| earlier.latest);
        Self { due: latest.min(now + quiet.min), latest }
    }
}

#[cfg(test)]
mod tests {
    use yurta_config::WaitConfig;

    use super::*;

    fn quiet(min: u64, max: u64) -> Quiet {
        Quiet { min: Duration::from_secs(min), max: Duration::from_secs(max) }
    }

    #[test]
    fn a_templates_wait_is_held_within_the_nodes_bounds() {
        let config = |it: Quiet| WaitConfig { min: Some(it.min), max: Some(it.max) };
        let node = TemplateConfig {
            wait: config(quiet(1, 90)),
            wait_bounds: config(quiet(2, 20)),
            ..Default::default()
        };
        let own = |min, max: Option<i64>| {
            let seconds = yurta_job::Duration::from_secs;
            Quiet::of(Some(&yurta_job::Wait { min: Some(seconds(min)), max: max.map(seconds) }), &node)
        };
        assert_eq!(Quiet::of(None, &node), quiet(1, 90));
        assert_eq!(own(1, Some(60)), quiet(2, 20));
        assert_eq!(own(3, None), quiet(3, 12));
        assert_eq!(own(30, Some(60)), quiet(20, 20));
    }

    #[test]
    fn each_change_puts_rendering_off_until_the_longest_wait() {
        let (start, mut pending) = (Instant::now(), None);
        let dues = [0, 4, 8].map(|second| {
            let next = Unrendered::after_change(pending, quiet(5, 10), start + Duration::from_secs(second));
            (pending.insert(next).due - start).as_secs()
        });
        assert_eq!(dues, [5, 9, 10]);
    }
}
