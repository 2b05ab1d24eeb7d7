//! The `server` block.

use std::path::PathBuf;
use std::time::Duration;

use yurta_hcl::{Mismatch, Value};
use yurta_job::OnChange;

use crate::reader::section;
use crate::scalar::{byte_size, hours, interval, minutes, seconds};

section! {
    /// The settings of an agent that is a server.
    pub struct ServerConfig {
        enabled: bool = false,
        /// How many servers form the cluster. See [`ServerConfig::founds_alone`].
        bootstrap_expect: usize = 0,
        /// As written. [`crate::AgentConfig::authoritative_region`] has the result.
        authoritative_region: String = String::new(),
        /// As written, like the four keys after it. [`ServerConfig::joining`] has the result.
        server_join: crate::ServerJoin = crate::ServerJoin::default(),
        retry_join: Vec<String> = Vec::new(),
        start_join: Vec<String> = Vec::new(),
        retry_max: Option<u64> = None,
        retry_interval: Option<Duration> = None,
        /// Whether it only keeps a copy of the state, and is never made a voter.
        non_voting_server: bool = false,
        /// Stretches Raft's heartbeats and timeouts.
        raft_multiplier: u64 = 1,
        /// See [`crate::AgentConfig::server_dir`].
        data_dir: Option<PathBuf> = None,
        /// With zero, evaluations stay pending. Other values make no difference.
        num_schedulers: Option<usize> = None,
        /// How late a heartbeat may be before its node is down.
        heartbeat_grace: Duration = seconds(10),
        min_heartbeat_ttl: Duration = seconds(10) => interval,
        /// How long nodes have to report to a new leader.
        failover_heartbeat_ttl: Duration = minutes(5) => interval,
        /// The rate that heartbeats are spread out to stay under. Above zero.
        max_heartbeats_per_second: f64 = 50.0,
        job_gc_interval: Duration = minutes(5) => interval,
        job_gc_threshold: Duration = hours(4),
        eval_gc_threshold: Duration = hours(1),
        batch_eval_gc_threshold: Duration = hours(24),
        deployment_gc_threshold: Duration = hours(1),
        node_gc_threshold: Duration = hours(24),
        /// How long an expired token is kept.
        acl_token_gc_threshold: Duration = seconds(3600),
        /// The most allocations that one job may ask for. Zero is no limit.
        job_max_count: u64 = 50_000,
        job_default_priority: i64 = 50,
        job_max_priority: i64 = 100,
        /// How many versions of a job are kept, besides tagged ones. At least one.
        job_tracked_versions: usize = 6,
        /// A job's source is not kept if it has more bytes than this.
        job_max_source_size: u64 = 1_000_000 => byte_size,
        /// Whether edits may reload and restart tasks, or replace allocations as in Nomad.
        on_change: OnChange = OnChange::Minimal => on_change,
        /// How many log entries are written between snapshots.
        raft_snapshot_threshold: u64 = 8192,
        /// How many log entries are kept behind a snapshot.
        raft_trailing_logs: u64 = 10_240,
        /// The URL that workload identities name as their issuer.
        oidc_issuer: Option<String> = None,
        enable_event_broker: bool = true,
        /// How many writes the event stream can replay.
        event_buffer_size: usize = 100,
        default_scheduler_config: SchedulerConfig = SchedulerConfig::default(),
        search: SearchConfig = SearchConfig::default(),
    }
}

section! {
    /// The scheduler's settings for a new cluster.
    pub struct SchedulerConfig {
        /// Whether the algorithm is `spread` and not `binpack`.
        spreads as "scheduler_algorithm": bool = false => is_spread,
        memory_oversubscription_enabled: bool = false,
        reject_job_registration: bool = false,
        pause_eval_broker: bool = false,
        preemption_config: PreemptionConfig = PreemptionConfig::default(),
    }
}

section! {
    /// Which types of job may evict those of a lower priority.
    pub struct PreemptionConfig {
        system_scheduler_enabled: bool = true,
        sysbatch_scheduler_enabled: bool = false,
        batch_scheduler_enabled: bool = false,
        service_scheduler_enabled: bool = false,
    }
}

section! {
    /// The bounds of fuzzy search.
    pub struct SearchConfig {
        fuzzy_enabled: bool = true,
        limit_query: usize = 20,
        limit_results: usize = 100,
        min_term_length: usize = 2,
    }
}

fn is_spread(value: &Value) -> Result<bool, Mismatch> {
    match &*value.to_text()? {
        "binpack" => Ok(false),
        "spread" => Ok(true),
        _ => Err(value.mismatch("\"binpack\" or \"spread\"")),
    }
}

fn on_change(value: &Value) -> Result<OnChange, Mismatch> {
    OnChange::from_word(&value.to_text()?).ok_or_else(|| value.mismatch("\"minimal\" or \"replace\""))
}
