//! What happens when tasks fail, change or must move.

use yurta_job_derive::Spec;

use crate::Duration;
use crate::schema::words;

words! {
    /// What makes an allocation healthy.
    HealthCheck {
        /// Its tasks run and their checks pass.
        Checks = "checks",
        /// Its tasks run.
        TaskStates = "task_states",
        /// An operator says so.
        Manual = "manual",
        /// Only in a job's own `update`, which no rollout follows.
        Unset = "",
    }
}

/// How a new version rolls out.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct UpdateStrategy {
    /// The wait between batches of a system job.
    #[spec(default = "30s")]
    pub stagger: Duration,
    /// How many allocations change at once. Zero changes all, without a deployment.
    #[spec(default = 1)]
    pub max_parallel: u32,
    /// What makes an allocation healthy.
    pub health_check: HealthCheck,
    /// How long it must stay so.
    #[spec(default = "10s")]
    pub min_healthy_time: Duration,
    /// When one that is not yet healthy counts as unhealthy.
    #[spec(default = "5m")]
    pub healthy_deadline: Duration,
    /// How long the rollout may go without a newly healthy one.
    #[spec(default = "10m")]
    pub progress_deadline: Duration,
    /// How many run beside the old version until they are promoted.
    pub canary: u32,
    /// Whether a failure brings back the last stable version.
    pub auto_revert: bool,
    /// Whether healthy canaries are promoted unasked.
    pub auto_promote: bool,
}

/// How allocations leave a draining node.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct MigrateStrategy {
    /// How many move at once.
    #[spec(default = 1)]
    pub max_parallel: u32,
    /// What makes a moved allocation healthy.
    pub health_check: HealthCheck,
    /// How long it must stay so.
    #[spec(default = "10s")]
    pub min_healthy_time: Duration,
    /// When one that is not yet healthy counts as unhealthy.
    #[spec(default = "5m")]
    pub healthy_deadline: Duration,
}

words! {
    /// What happens when a task's restarts are used up.
    RestartMode {
        /// The task fails.
        Fail = "fail",
        /// It waits for the next interval.
        Delay = "delay",
    }
}

/// When a task starts again on the same node. The defaults are those of a service.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct RestartPolicy {
    /// The time over which attempts are counted.
    #[spec(default = "30m")]
    pub interval: Duration,
    /// How many restarts an interval allows.
    #[spec(default = 2)]
    pub attempts: u32,
    /// The wait before each.
    #[spec(default = "15s")]
    pub delay: Duration,
    /// What happens when they are used up.
    pub mode: RestartMode,
    /// Whether templates are rendered again first.
    pub render_templates: bool,
}

words! {
    /// How the wait grows from one reschedule to the next.
    DelayFunction {
        /// It doubles.
        Exponential = "exponential",
        /// It stays the same.
        Constant = "constant",
        /// It is the sum of the last two.
        Fibonacci = "fibonacci",
    }
}

/// When a failed allocation is replaced. The defaults are those of a service.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct ReschedulePolicy {
    /// How many replacements an interval allows.
    pub attempts: u32,
    /// The time over which attempts are counted.
    pub interval: Duration,
    /// The wait before the first.
    #[spec(default = "30s")]
    pub delay: Duration,
    /// How the wait grows.
    pub delay_function: DelayFunction,
    /// The longest wait.
    #[spec(default = "1h")]
    pub max_delay: Duration,
    /// Whether there is no limit on attempts.
    #[spec(default = true)]
    pub unlimited: bool,
}

impl ReschedulePolicy {
    /// Whether it ever replaces an allocation.
    pub(crate) fn is_enabled(&self) -> bool {
        self.unlimited || self.attempts > 0
    }
}

words! {
    /// Which allocation stays when a lost node returns.
    Reconcile {
        /// The one on the better node.
        BestScore = "best_score",
        /// The one that was there first.
        KeepOriginal = "keep_original",
        /// The one that replaced it.
        KeepReplacement = "keep_replacement",
        /// The one that has run longest.
        LongestRunning = "longest_running",
    }
}

/// What happens when an allocation's node stops answering.
#[derive(Clone, Debug, PartialEq, Spec)]
#[spec(nullable, on_change = InPlace)]
pub struct Disconnect {
    /// How long the allocation counts as unknown before it is lost.
    pub lost_after: Duration,
    /// How long the node keeps running it alone.
    pub stop_on_client_after: Option<Duration>,
    /// Whether a replacement is placed meanwhile.
    #[spec(default = true)]
    pub replace: bool,
    /// Which of the two stays when the node returns.
    pub reconcile: Reconcile,
}
