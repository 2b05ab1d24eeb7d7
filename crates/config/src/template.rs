//! The `client.template` block.

use std::time::Duration;

use crate::reader::section;
use crate::scalar::{interval, minutes, seconds, words};

section! {
    /// What tasks' templates may do, and when they are rendered again.
    pub struct TemplateConfig {
        function_denylist: Vec<String> = words("plugin executeTemplate writeToFile"),
        /// Whether `file` may read any file of the machine.
        disable_file_sandbox: bool = false,
        /// For a template without a `wait` of its own.
        wait: WaitConfig = WaitConfig { min: Some(seconds(5)), max: Some(minutes(4)) },
        /// What a template's own `wait` is held within.
        wait_bounds: WaitConfig = WaitConfig::default(),
        /// How long Consul may hold a query that has nothing new to tell.
        block_query_wait: Duration = minutes(5) => interval,
        /// Whether a task with no Consul token of its own reads with the agent's.
        use_client_consul_token: bool = false,
        /// How often a Vault secret that has no lease is read again.
        secret_refresh: Duration = minutes(5) => interval,
        consul_retry: RetryConfig = RetryConfig::default(),
        vault_retry: RetryConfig = RetryConfig::default(),
    }
}

section! {
    /// The waits between a template's attempts, which double from the first to the longest.
    pub struct RetryConfig {
        backoff: Duration = Duration::from_millis(250) => interval,
        max_backoff: Duration = minutes(1) => interval,
    }
}

section! {
    /// How long a template's data must be still, and the longest that rendering is put off for that.
    pub struct WaitConfig {
        min: Option<Duration> = None,
        max: Option<Duration> = None,
    }
}
