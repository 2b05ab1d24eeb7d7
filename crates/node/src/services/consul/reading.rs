//! Decides what the state of a check in Consul says of the task.

use std::time::Duration;

use yurta_consul::{CheckState, Status};
use yurta_job::{Check, OnUpdate};

/// Whether the state tells of the present run, which is `age` old. `registered` is the age of the service.
///
/// Consul calls a check critical until its first probe, also when it has lost the check and is given it again,
/// and when this agent could not report a script's result. None of that may restart a task.
pub(super) fn is_telling(check: &Check, state: &CheckState, registered: Duration, age: Duration) -> bool {
    let interval = check.interval.to_std();
    let probes = check.success_before_passing.max(check.failures_before_critical).saturating_add(1);
    // A Consul may be set to discard output, so silence means this only for so long.
    let is_unprobed = state.output.is_empty()
        && registered < interval.saturating_add(check.timeout.to_std()).saturating_mul(probes);
    let is_of_earlier_run = registered > age && age < interval;
    state.status == Status::Passing
        || !(is_unprobed || is_of_earlier_run || state.output.starts_with("TTL expired"))
}

pub(super) fn is_well(status: Status, ignores_warnings: bool) -> bool {
    status == Status::Passing || (status == Status::Warning && ignores_warnings)
}

pub(super) fn lets_rollout_go_on(on_update: OnUpdate, status: Status) -> bool {
    on_update == OnUpdate::Ignore || is_well(status, on_update == OnUpdate::IgnoreWarnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_counts_only_if_a_probe_of_this_run_found_it() {
        let secs = Duration::from_secs;
        let check = Check { interval: secs(10).into(), timeout: secs(2).into(), ..Default::default() };
        for (output, registered, age, expected) in [
            ("refused", 3, 4, true),
            ("", 3, 500, false),
            ("", 13, 500, true),
            ("TTL expired (last output before timeout follows): ok", 400, 500, false),
            ("refused", 400, 5, false),
            ("refused", 400, 11, true),
        ] {
            let state = CheckState { status: Status::Critical, output: output.into(), ..Default::default() };
            assert_eq!(is_telling(&check, &state, secs(registered), secs(age)), expected, "{output} {age}");
        }
    }

    #[test]
    fn on_update_says_how_much_a_rollout_puts_up_with() {
        let row = |rule| {
            [Status::Passing, Status::Warning, Status::Critical].map(|it| lets_rollout_go_on(rule, it))
        };
        assert_eq!(row(OnUpdate::RequireHealthy), [true, false, false]);
        assert_eq!(row(OnUpdate::IgnoreWarnings), [true, true, false]);
        assert_eq!(row(OnUpdate::Ignore), [true, true, true]);
    }
}
