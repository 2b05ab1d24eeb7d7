//! A job file in HCL2 or JSON, through to the job that a server stores. A form feed starts a variable file.
#![no_main]

use yurta_hcl::{Inputs, Sandbox, Sources, Style};
use yurta_job::{Context, Job, JobDiff, OnChange, admit, compare, parse_hcl, parse_json, unsupported};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut sources = Sources::new();
    let mut files = text.split('\x0c').map(|text| sources.add("input", text));
    let (Some(file), var_files) = (files.next(), files.collect()) else { return };
    let parsed = if text.starts_with('{') {
        parse_json(&sources, file)
    } else {
        parse_hcl(&sources, file, &Inputs { var_files, ..Inputs::default() }, &Sandbox { random: || [7; 16] })
    };
    let found = parsed.map(|parsed| match admit(parsed.draft.clone(), &Context::default()) {
        Ok(admitted) => {
            store(&admitted.job);
            parsed.diagnose(&[], &admitted.warnings)
        }
        Err(rejected) => parsed.diagnose(&rejected.errors, &rejected.warnings),
    });
    found.unwrap_or_else(|found| found).render(&sources, Style::Plain);
});

/// A job that was admitted and cannot be read back would stop every server at its next start.
fn store(job: &Job) {
    let stored: Job = rmp_serde::from_slice(&rmp_serde::to_vec_named(job).unwrap()).unwrap();
    assert!(compare(job, &stored).is_empty());
    unsupported(job);
    JobDiff::for_plan(None, job, OnChange::default());
}
