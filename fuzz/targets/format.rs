//! The formatter, whose output must be formatted already.
#![no_main]

use yurta_hcl::{Style, format, has_job_block};

libfuzzer_sys::fuzz_target!(|text: &str| {
    has_job_block(text);
    if let Ok(once) = format("input.hcl", text, Style::Plain) {
        assert_eq!(format("input.hcl", &once, Style::Plain), Ok(once));
    }
});
