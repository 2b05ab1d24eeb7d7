//! Laws that hold for every job, tried on generated ones that reach every field of the model.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;
use crate::schema::{Misfit, Node, Shape, Slot, View};
use crate::{DiffKind, Duration, Effect, JobDiff, OnChange, compare, resolve, validate};

const TEXTS: [&str; 8] = ["a", "bridge", "grüß", "${a}-${x", "../..", "default", "SIGHUP", "80"];
const NUMBERS: [i64; 7] = [0, 1, 2, 300, 65535, -1, i64::MAX];

/// Gives `node` a random value. With `shallow`, blocks inside it are left as they are.
fn scramble(node: &mut dyn Node, random: &mut StdRng, shallow: bool) {
    let (text, number) = (*TEXTS.choose(random).unwrap(), *NUMBERS.choose(random).unwrap());
    match node.slot() {
        Slot::Bool(slot) => *slot = random.random(),
        Slot::Duration(slot) => *slot = Duration::from_nanos(number),
        Slot::Any(slot) => {
            *slot = [json!(text), json!(number), json!([{text: 1.5}])].choose(random).unwrap().clone()
        }
        Slot::Number(slot) => slot.set(number).or_else(|_| slot.set(7)).unwrap(),
        Slot::Text(slot) => match slot.set(text) {
            Err(Misfit::Word { allowed, .. }) => slot.set(allowed.choose(random).unwrap()).unwrap(),
            Err(_) => slot.set("AQID").unwrap(),
            Ok(()) => {}
        },
        Slot::List(list) => {
            (0..random.random_range(1..3)).for_each(|_| scramble(list.grow(), random, shallow))
        }
        Slot::Map(map) => scramble(map.at(text), random, shallow),
        Slot::Record(_) if shallow => {}
        Slot::Record(record) => {
            for (field, node) in record.fields_mut() {
                if field.flags.required
                    || field.flags.key
                    || ["TaskGroups", "Tasks"].contains(&field.json)
                    || random.random_bool(0.5)
                {
                    scramble(node, random, shallow);
                }
            }
        }
    }
}

fn jobs() -> impl Iterator<Item = (u64, Job)> {
    (0..40).map(|seed| {
        let mut job = Job::default();
        scramble(&mut job, &mut StdRng::seed_from_u64(seed), false);
        (seed, job)
    })
}

#[test]
fn a_job_survives_json_and_msgpack() {
    for (seed, job) in jobs() {
        assert_eq!(
            serde_json::from_str::<Job>(&serde_json::to_string(&job).unwrap()).unwrap(),
            job,
            "seed {seed}"
        );
        assert_eq!(
            rmp_serde::from_slice::<Job>(&rmp_serde::to_vec_named(&job).unwrap()).unwrap(),
            job,
            "seed {seed}"
        );
    }
}

#[test]
fn a_job_survives_a_job_file_in_hcl_or_json() {
    let read = |text: &str| resolve(draft(text), &Context::default()).unwrap();
    for (seed, mut job) in jobs().chain([(u64::MAX, admitted(SHOP))]) {
        for group in &mut job.task_groups {
            // HCL spells the type of a scaling policy in other ways.
            group.scaling.iter_mut().for_each(|policy| policy.kind = "horizontal".into());
            group.tasks.iter_mut().for_each(|task| task.scaling_policies.clear());
        }
        let hcl = hcl_writer::write(&job);
        let job = read(&hcl);
        for text in [hcl_writer::write(&job), json!({"Job": draft(&hcl)}).to_string(), json!(job).to_string()]
        {
            assert_eq!(compare(&job, &read(&text)).changes, [], "seed {seed}");
        }
    }
}

#[test]
fn resolving_is_idempotent_and_validation_never_panics() {
    let context = Context::default();
    for (seed, job) in jobs() {
        let once = resolve((&job).into(), &context).unwrap();
        validate(&once, &context);
        let inspected = serde_json::from_value(json!(once)).unwrap();
        for again in [JobDraft::from(&once), inspected] {
            assert_eq!(compare(&once, &resolve(again, &context).unwrap()).changes, [], "seed {seed}");
        }
    }
}

#[test]
fn a_job_equals_itself_in_any_meaningless_order() {
    for (seed, job) in jobs() {
        let mut reversed = job.clone();
        reversed.task_groups.reverse();
        reversed.datacenters.reverse();
        for group in &mut reversed.task_groups {
            group.tasks.reverse();
            group.constraints.reverse();
            group.services.reverse();
            group.services.iter_mut().for_each(|service| service.checks.reverse());
        }
        assert_eq!(compare(&job, &reversed).changes, [], "seed {seed}");
        assert_eq!(
            JobDiff::for_plan(Some(&job), &reversed, OnChange::Minimal).kind,
            DiffKind::None,
            "seed {seed}"
        );
    }
}

/// Scrambles the field that is `skip` fields into the job, and says whether there was one.
fn edit(node: &mut dyn Node, skip: &mut usize, random: &mut StdRng) -> bool {
    if matches!(node.view(), View::Absent) {
        return false;
    }
    match node.slot() {
        Slot::List(list) => list.items_mut().into_iter().any(|item| edit(item, skip, random)),
        Slot::Record(record) => record.fields_mut().any(|(field, node)| {
            let Some(fewer) = skip.checked_sub(1) else {
                scramble(node, random, true);
                return true;
            };
            *skip = fewer;
            matches!(field.shape, Shape::List | Shape::Record) && edit(node, skip, random)
        }),
        _ => false,
    }
}

#[test]
fn an_edit_of_any_one_field_is_noticed() {
    let (old, mut random, mut noticed) = (admitted(SHOP), StdRng::seed_from_u64(0), 0);
    for position in 0.. {
        let mut new = old.clone();
        if !edit(&mut new, &mut { position }, &mut random) {
            break;
        }
        let comparison = compare(&old, &new);
        assert_eq!(comparison.is_empty(), old == new, "field {position}");
        assert_eq!(JobDiff::between(Some(&old), Some(&new), false).kind == DiffKind::None, old == new);
        assert!(comparison.changes.iter().all(|change| change.effect > Effect::None), "{comparison:?}");
        let reached =
            |group: &crate::TaskGroup| comparison.group(&group.name, OnChange::Minimal).effect > Effect::None;
        let is_regrouped = old.task_groups.len() != new.task_groups.len();
        assert_eq!(is_regrouped || new.task_groups.iter().any(reached), old != new, "field {position}");
        noticed += usize::from(old != new);
    }
    assert!(noticed > 300, "{noticed}");
}
