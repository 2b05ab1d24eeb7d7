//! The rules for `meta`, and for when a reload or a restart becomes a replacement.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::{Effect, Escalation, GroupChange, OnChange, compare};

const UUID: &str = "0b5f1c7e-3a52-4c1d-9e0a-7f2d6b8c4e19";

fn change(old: &Job, new: &Job) -> GroupChange {
    compare(old, new).group("g", OnChange::Minimal)
}

fn template(mode: &str, data: &str, more: &str) -> String {
    format!("template {{ destination = \"f\"; change_mode = {mode:?}; data = {data:?}; {more} }}")
}

/// What the task `t`, which holds `in_task`, is asked when the job's `key` goes from `1` to `value`.
fn asked(key: &str, value: &str, in_task: &str) -> Effect {
    let with = |value| job(&format!("meta = {{ {key:?} = {value:?} }}"), "", in_task);
    compare(&with("1"), &with(value)).task("g", "t").effect
}

#[test]
fn a_key_takes_the_effect_of_the_fields_that_name_it() {
    for (in_task, effect) in [
        ("", Effect::None),
        (r#"env { A = "${NOMAD_META_other}" }"#, Effect::None),
        (r#"env { A = "${NOMAD_META_K}" }"#, Effect::Restart),
        (r#"config { mount { options = ["x=$NOMAD_META_k"] } }"#, Effect::Restart),
        (r#"service { tags = ["${NOMAD_META_k}"] }"#, Effect::InPlace),
        (r#"service { meta { a = "${NOMAD_META_k}" } }"#, Effect::InPlace),
        (r#"vault { role = "${NOMAD_META_k}" }"#, Effect::Replace),
        (r#"meta { k = "own" } env { A = "${NOMAD_META_k}" }"#, Effect::None),
        (r#"meta { a = "${NOMAD_META_k}" }"#, Effect::None),
        (
            r#"meta { a = "${NOMAD_META_k}${NOMAD_META_b}"; b = "${NOMAD_META_a}" } user = "${NOMAD_META_b}""#,
            Effect::Restart,
        ),
    ] {
        assert_eq!(asked("k", "2", in_task), effect, "{in_task}");
    }
}

#[test]
fn in_a_template_a_key_follows_the_change_mode() {
    let reads = r#"{{env "NOMAD_META_k"}}"#;
    for (mode, data, more, effect) in [
        ("restart", reads, "", Effect::Restart),
        ("signal", reads, "", Effect::Reload),
        ("noop", reads, "", Effect::Reload),
        ("noop", reads, "env = true", Effect::Restart),
        ("signal", reads, "once = true", Effect::Restart),
        ("signal", r#"{{env (print "NOMAD_" "X")}}"#, "", Effect::Reload),
        ("signal", "", r#"source = "local/unseen""#, Effect::Reload),
        ("signal", "echo $NOMAD_META_k", "", Effect::Restart),
        ("restart", r#"{{env "NOMAD_META_other"}}{{/* $NOMAD_META_k */}}"#, "", Effect::None),
    ] {
        assert_eq!(asked("k", "2", &template(mode, data, more)), effect, "{mode} {data} {more}");
    }
}

#[test]
fn any_key_but_a_packs_restarts_what_is_not_pinned() {
    let checksum = format!("md5:{}", "0".repeat(32));
    for (in_task, effect) in [
        (r#"config { image = "redis:7" }"#, Effect::None),
        (r#"config { image = "redis@sha256:abc" }"#, Effect::None),
        (r#"meta { v = "7" } config { image = "redis:${NOMAD_META_v}" }"#, Effect::None),
        (r#"config { image = "redis:${attr.cpu.arch64}" }"#, Effect::Restart),
        (r#"config { image = "redis:latest" }"#, Effect::Restart),
        (r#"config { image = "registry:5000/s3" }"#, Effect::Restart),
        (r#"config { image = "redis:7"; force_pull = true }"#, Effect::Restart),
        (r#"artifact { source = "http://a/b" }"#, Effect::Restart),
        (&format!(r#"artifact {{ source = "http://a/b?checksum={checksum}" }}"#), Effect::None),
        (
            &format!(r#"artifact {{ source = "http://a/b"; options {{ checksum = "{checksum}" }} }}"#),
            Effect::None,
        ),
    ] {
        assert_eq!(
            (asked("k", "2", in_task), asked("pack.version", "2", in_task)),
            (effect, Effect::None),
            "{in_task}"
        );
    }
    assert_eq!(
        (asked("k", &format!("run-{UUID}"), ""), asked("pack.id", UUID, "")),
        (Effect::Restart, Effect::None)
    );
}

#[test]
fn a_key_that_changes_in_place_waits_for_the_next_start() {
    let with = |meta| job(meta, SIBLING, r#"meta { a = "own" }"#);
    let change = change(&with("meta { a = 1 }"), &with("meta { a = 2 }"));
    assert_eq!(change.effect, Effect::InPlace);
    assert_eq!(
        (change.tasks[0].waiting_meta.len(), &change.tasks[1].waiting_meta[..]),
        (0, &["a".to_owned()][..])
    );
}

#[test]
fn a_restart_or_reload_becomes_a_replacement_where_that_is_safer() {
    let hook = |body| format!(r#"{SIBLING} task "v" {{ driver = "x"; lifecycle {{ {body} }} }}"#);
    let canaries = format!("{SIBLING} update {{ canary = 1 }}");
    let one_shot = || Some(Escalation::OneShot("v".into()));
    for (in_job, in_group, on_restart, on_reload) in [
        ("", SIBLING, None, None),
        ("", "", Some(Escalation::NothingSpared), None),
        (r#"type = "batch""#, SIBLING, Some(Escalation::Batch), Some(Escalation::Batch)),
        ("", &canaries, Some(Escalation::Canaries), Some(Escalation::Canaries)),
        ("", &hook(r#"hook = "prestart""#), one_shot(), None),
        ("", &hook(r#"hook = "poststart""#), one_shot(), None),
        ("", &hook(r#"hook = "poststop""#), None, None),
        ("", &hook(r#"hook = "prestart"; sidecar = true"#), None, None),
        (
            r#"meta { yurta_on_change = "replace" }"#,
            SIBLING,
            Some(Escalation::OptOut),
            Some(Escalation::OptOut),
        ),
    ] {
        for (mode, own, why) in
            [("restart", Effect::Restart, on_restart), ("signal", Effect::Reload, on_reload)]
        {
            let with = |data| job(in_job, in_group, &template(mode, data, ""));
            let change = change(&with("one"), &with("two"));
            let effect = if why.is_some() { Effect::Replace } else { own };
            assert_eq!((change.effect, change.escalation), (effect, why), "{mode}: {in_job} {in_group}");
        }
    }
}

#[test]
fn an_edit_of_a_one_shot_task_replaces_its_allocation() {
    let with = |data| {
        job("", SIBLING, &format!(r#"lifecycle {{ hook = "prestart" }} {}"#, template("signal", data, "")))
    };
    assert_eq!(change(&with("one"), &with("two")).escalation, Some(Escalation::OneShot("t".into())));
}

#[test]
fn the_clusters_opt_out_covers_meta_and_no_other_edit_in_place() {
    let effect = |in_group, edit| {
        let (old, new) = (job("", in_group, ""), job(edit, in_group, ""));
        compare(&old, &new).group("g", OnChange::Replace).effect
    };
    assert_eq!(effect("", "meta { a = 1 }"), Effect::Replace);
    assert_eq!(effect("", "priority = 60"), Effect::InPlace);
    assert_eq!(effect("meta { a = 0 }", "meta { a = 1 }"), Effect::InPlace);
    assert_eq!(effect(r#"meta { yurta_on_change = "minimal" }"#, "meta { a = 1 }"), Effect::InPlace);
}

#[test]
fn masking_leaves_no_secret() {
    let with = |text: &str| {
        let in_task =
            format!("env {{ A = {text:?} }} config {{ a = {text:?} }} {}", template("noop", text, ""));
        job(&format!("meta {{ a = {text:?} }}"), "", &in_task)
    };
    let mut change = change(&with("hunter1"), &with("hunter2"));
    assert!(format!("{change:?}").contains("hunter"));
    change.mask();
    assert!(!format!("{change:?}").contains("hunter"), "{change:?}");
}

#[test]
fn a_broken_template_and_a_misspelt_opt_out_are_warned_of() {
    let text = source(r#"meta { yurta_on_change = "replaced" }"#, "", &template("noop", "a\n{{if}}", ""));
    let warnings = admit(draft(&text), &Context::default()).unwrap().warnings;
    let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
    assert!(warnings.iter().any(|it| it.contains("template \"f\"") && it.contains("line 2")), "{warnings:?}");
    assert!(warnings.iter().any(|it| it.contains("\"replaced\", which is ignored")), "{warnings:?}");
}

/// The scheduler paces each step, while a node compares with the version that a task was started with.
#[test]
fn several_versions_at_once_ask_no_more_than_one_at_a_time() {
    let texts = ["x", "${NOMAD_META_a}", "${NOMAD_META_b}", r#"{{env "NOMAD_META_a"}}"#, "{{", UUID];
    let base = job("", "", &format!("service {{ }} {}", template("signal", "x", "")));
    for seed in 0..1000 {
        let (mut random, mut job, mut most) = (StdRng::seed_from_u64(seed), base.clone(), Effect::None);
        let mut versions = vec![base.clone()];
        for _ in 0..6 {
            let (text, task) =
                (texts.choose(&mut random).unwrap().to_string(), &mut job.task_groups[0].tasks[0]);
            match random.random_range(0..8) {
                0..=2 => _ = job.meta.insert("a".into(), text),
                3 => _ = task.meta.insert("b".into(), text),
                4 => task.user = text,
                5 => task.services[0].tags = vec![text],
                _ => task.templates[0].embedded_tmpl = text,
            }
            versions.push(job.clone());
        }
        for pair in versions.windows(2).rev() {
            most = most.max(compare(&pair[0], &pair[1]).task("g", "t").effect);
            let at_once = compare(&pair[0], &job).task("g", "t").effect;
            assert!(at_once <= most.max(Effect::InPlace), "seed {seed}");
        }
    }
}
