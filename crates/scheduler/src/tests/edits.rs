//! Edits that keep the allocation, and the forecast of any edit.

use std::collections::{BTreeMap, HashMap};

use yurta_job::{ChangeMode, Effect, Escalation, Template, compare};
use yurta_model::api::GroupForecast;
use yurta_model::{AllocId, DesiredUpdates};

use super::*;

/// A service whose task `main` has a template that reloads, beside a task that no edit concerns.
fn pair(count: u32) -> Job {
    service(count).with(|group| {
        group.tasks.push(Task { name: "side".into(), ..group.tasks[0].clone() });
        let template =
            Template { dest_path: "conf".into(), change_mode: ChangeMode::Signal, ..Template::default() };
        group.tasks[0].templates.push(template);
    })
}

fn reloading(job: Job, text: &str) -> Job {
    job.with(|group| group.tasks[0].templates[0].embedded_tmpl = text.into())
}

impl Cluster {
    fn forecast(&mut self) -> GroupForecast {
        crate::forecast(&self.state, &key(), self.on_change, self.now, &mut self.rng).remove(0)
    }

    fn ids(&self) -> Vec<AllocId> {
        self.live().iter().map(|alloc| alloc.id).collect()
    }
}

#[test]
fn restarts_and_reloads_keep_their_allocations_and_wait_for_health() {
    for (edited, counted) in [(pair(3).release("two"), (1, 0)), (reloading(pair(3), "two"), (0, 1))] {
        let mut cluster = Cluster::running(1, &pair(3));
        let before = cluster.ids();
        let updates = cluster.run(&edited).updates.remove("app").unwrap();
        assert_eq!((updates.destructive_update, updates.in_place_update), counted);
        cluster.evaluate();
        assert_eq!((cluster.layout(), cluster.live()[0].healthy()), (vec![(0, 1), (1, 0), (2, 0)], None));
        cluster.settle();
        assert_eq!((cluster.ids(), cluster.layout()), (before, vec![(0, 1), (1, 1), (2, 1)]));
        assert_eq!(cluster.deployment().status, DeploymentStatus::Successful);
    }
}

#[test]
fn a_bad_restart_stops_at_the_first_allocation_and_only_that_one_restarts_back() {
    let job = pair(3).retrying(0).rolling(|update| update.auto_revert = true);
    let mut cluster = Cluster::running(1, &job);
    let before = cluster.ids();
    cluster.run(&job.release("bad"));
    cluster.report(&cluster.live()[0], ClientStatus::Running, Some(false));
    cluster.evaluate();
    assert_eq!(cluster.layout(), [(0, 1), (1, 0), (2, 0)]);
    let Step::Fail { description } = cluster.step() else { panic!("the rollout goes on") };
    cluster.act(DeploymentAction::Fail { description });

    let cohorts = cluster.forecast().cohorts;
    let cohorts: Vec<_> =
        cohorts.iter().map(|it| (it.from_version, it.allocations, it.change.effect)).collect();
    assert_eq!(cohorts, [(0, 2, Effect::None), (1, 1, Effect::Restart)]);
    cluster.settle();
    assert_eq!((cluster.ids(), cluster.layout()), (before, vec![(0, 2), (1, 2), (2, 2)]));
}

#[test]
fn a_kept_allocation_that_runs_on_unhealthy_fails_the_rollout_though_it_has_reschedules() {
    let job = || pair(3).retrying(5);
    for (edited, client_status, fails) in [
        (job().release("bad"), ClientStatus::Running, true),
        (reloading(job(), "bad"), ClientStatus::Running, true),
        (job().release("bad"), ClientStatus::Failed, false),
        (job().memory(77), ClientStatus::Running, false),
    ] {
        let mut cluster = Cluster::running(1, &job());
        cluster.run(&edited);
        cluster.report(&cluster.live()[0], client_status, Some(false));
        assert_eq!(matches!(cluster.step(), Step::Fail { .. }), fails, "{client_status:?}");
    }
}

#[test]
fn a_harmless_version_does_not_hurry_a_restart_that_is_under_way() {
    let mut cluster = Cluster::running(1, &pair(2));
    cluster.run(&pair(2).release("two"));
    cluster.run(&Job { priority: 60, ..pair(2).release("two") });
    assert_eq!(cluster.layout(), [(0, 2), (1, 0)]);
}

#[test]
fn an_allocation_that_may_not_stay_is_replaced_instead_of_restarted() {
    let mut cluster = Cluster::of([in_rack(1, "r1")]);
    cluster.run(&pair(1));
    cluster.settle();
    cluster.join(in_rack(2, "r2"));
    cluster.register(&pair(1).release("two").constrained("${meta.rack}", "=", "r2"));
    assert_eq!(cluster.forecast().cohorts[0].change.escalation, Some(Escalation::Placement));
    cluster.settle();
    assert_eq!(cluster.per_node(), [0, 1]);
}

fn edit(job: Job, rng: &mut StdRng) -> Job {
    let word = rng.random_range(0..3).to_string();
    match rng.random_range(0..9) {
        0 => job.with(|group| group.count = rng.random_range(0..5)),
        1 => job.release(&word),
        2 => job.release("${NOMAD_META_a}"),
        3 => reloading(job, &word),
        4 => reloading(job, r#"{{ env "NOMAD_META_a" }}"#),
        5 => job.memory(rng.random_range(1..3) * 100),
        6 => job.rolling(|it| {
            (it.max_parallel, it.canary) = (rng.random_range(0..4), rng.random_range(0..4) / 3)
        }),
        _ => job.with(|group| _ = group.meta.insert("a".into(), word)),
    }
}

/// Lets the rollout run to its end, and counts what became of each allocation, as its node would see it.
fn roll_out(cluster: &mut Cluster) -> DesiredUpdates {
    let spec = |cluster: &Cluster, alloc: &Allocation| cluster.state.version_of(alloc).unwrap().spec.clone();
    let before: Vec<_> = cluster.live().into_iter().map(|alloc| (spec(cluster, &alloc), alloc)).collect();
    cluster.settle();
    if cluster.state.active_deployments().any(|it| it.task_groups["app"].awaits_promotion()) {
        cluster.act(DeploymentAction::Promote { groups: vec![] });
        cluster.settle();
    }
    let mut after: BTreeMap<_, _> =
        cluster.live().into_iter().map(|alloc| (alloc.name_index(), alloc)).collect();
    let mut done = DesiredUpdates::default();
    for (old_spec, old) in before {
        let tally = match after.remove(&old.name_index()) {
            None => &mut done.stop,
            Some(new) if new.id != old.id => &mut done.destructive_update,
            Some(new) if new.spec == old.spec => &mut done.ignore,
            Some(new) => match compare(&old_spec, &spec(cluster, &new)).task("app", "main").effect {
                Effect::Replace => panic!("an allocation was kept that has to be replaced"),
                Effect::Restart => &mut done.destructive_update,
                _ => &mut done.in_place_update,
            },
        };
        *tally += 1;
    }
    DesiredUpdates { place: after.len() as u32, ..done }
}

#[test]
fn the_forecast_is_what_is_then_done_and_a_second_one_is_empty() {
    let mut seen = HashMap::<_, u32>::new();
    for seed in 0..60 {
        let mut job = pair(3);
        let mut cluster = Cluster::running(3, &job);
        cluster.rng = StdRng::seed_from_u64(seed + 1);
        cluster.on_change = if seed % 5 == 0 { OnChange::Replace } else { OnChange::Minimal };
        for _ in 0..10 {
            job = edit(edit(job, &mut cluster.rng), &mut cluster.rng);
            let before = cluster.ids();
            cluster.register(&job);
            let GroupForecast { updates, cohorts, .. } = cluster.forecast();
            assert_eq!(
                DesiredUpdates { canary: 0, ..updates.clone() },
                roll_out(&mut cluster),
                "seed {seed}"
            );

            let staying =
                cohorts.iter().filter(|it| it.change.effect < Effect::Replace).map(|it| it.allocations);
            let kept = cluster.ids().iter().filter(|id| before.contains(id)).count();
            assert_eq!(staying.sum::<u32>() + updates.ignore, kept as u32, "seed {seed}");
            cohorts.iter().for_each(|it| *seen.entry(it.change.effect).or_default() += 1);

            cluster.register(&job);
            assert!(cluster.forecast().is_empty(), "seed {seed}");
        }
    }
    for effect in [Effect::InPlace, Effect::Reload, Effect::Restart, Effect::Replace] {
        assert!(seen[&effect] > 10, "{seen:?}");
    }
}
