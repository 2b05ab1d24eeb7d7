//! The `client.template` block.

use std::time::Duration;

use crate::reader::section;
use crate::scalar::{minutes, seconds, words};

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
    }
}

section! {
    /// How long a template's data must be still, and the longest that rendering is put off for that.
    pub struct WaitConfig {
        min: Option<Duration> = None,
        max: Option<Duration> = None,
    }
}
