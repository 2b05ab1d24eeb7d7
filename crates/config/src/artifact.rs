//! The `client.artifact` block.

use std::time::Duration;

use yurta_hcl::{Mismatch, Value};

use crate::reader::section;
use crate::scalar::{byte_size, comma_list, minutes, unless_zero};

const HUNDRED_GB: u64 = 100_000_000_000;

section! {
    /// The limits on fetching one artifact. `None` is no limit, and is written as zero.
    pub struct ArtifactConfig {
        /// For the whole download.
        http_read_timeout: Option<Duration> = Some(minutes(30)) => unless_zero,
        /// In bytes. It also binds S3.
        http_max_size: Option<u64> = Some(HUNDRED_GB) => size_limit,
        git_timeout: Option<Duration> = Some(minutes(30)) => unless_zero,
        s3_timeout: Option<Duration> = Some(minutes(30)) => unless_zero,
        /// In bytes.
        decompression_size_limit: Option<u64> = Some(HUNDRED_GB) => size_limit,
        decompression_file_count_limit: Option<u64> = Some(4096) => unless_zero,
        /// The variables of the agent's environment that a download may use.
        set_environment_variables: Vec<String> = Vec::new() => comma_list,
    }
}

fn size_limit(value: &Value) -> Result<Option<u64>, Mismatch> {
    Ok(Some(byte_size(value)?).filter(|size| *size > 0))
}
