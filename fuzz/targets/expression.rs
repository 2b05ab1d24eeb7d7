//! One HCL2 expression, so that the time goes to operators and functions.
#![no_main]

use yurta_hcl::{Diagnostics, Inputs, Sandbox, Sources, Style};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut sources, mut found) = (Sources::new(), Diagnostics::new());
    let file = sources.add("input.hcl", &format!("a = {text}"));
    yurta_hcl::evaluate(&sources, file, &Inputs::default(), &Sandbox { random: || [7; 16] }, &mut found);
    found.render(&sources, Style::Plain);
});
