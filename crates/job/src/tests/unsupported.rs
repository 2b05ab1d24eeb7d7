use super::*;
use crate::unsupported;

#[test]
fn an_ordinary_job_uses_nothing_unsupported() {
    assert_eq!(unsupported(&job("", r#"network { port "http" {} }"#, r#"env { A = "b" }"#)), []);
}

#[test]
fn a_feature_blocks_only_the_group_that_uses_it() {
    let found = unsupported(&job("", "", r#"resources { device "gpu" {} }"#));
    assert!(found[0].blocks("g") && !found[0].blocks("other"));
    assert_eq!(
        found[0].to_string(),
        "group \"g\", task \"t\": Yurta does not support `device` blocks, so the group will not be placed"
    );
}

#[test]
fn a_feature_that_the_work_can_do_without_only_warns() {
    assert!(!unsupported(&job("", r#"network { hostname = "a" }"#, ""))[0].blocks("g"));
}
