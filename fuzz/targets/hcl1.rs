//! HCL1 and its JSON form, as an ACL policy and as an agent's configuration.
#![no_main]

use yurta_acl::{Namespace, Permissions, Policy, Variable};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(policy) = Policy::parse("input", text) {
        let permissions = Permissions::of([&policy]);
        permissions.in_namespace("default", Namespace::ReadJob);
        permissions.on_variable("default", "nomad/jobs/web", Variable::Read);
    }
    drop(yurta_config::load_offline("input.hcl", text).map_err(|error| error.to_string()));
});
