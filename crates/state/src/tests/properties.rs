use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use super::*;

fn random_op(cluster: &Cluster, rng: &mut Xoshiro256PlusPlus) -> Op {
    let id = ["a", "b", "c"][rng.random_range(0..3)];
    let alloc = cluster.state.allocs_of_job(&key(id)).choose(rng).map(|alloc| alloc.id).unwrap_or_default();
    let status =
        [ClientStatus::Running, ClientStatus::Complete, ClientStatus::Failed][rng.random_range(0..3)];
    match rng.random_range(0..12) {
        0 => stop(id, rng.random()),
        1 => Op::Collect(crate::garbage(&cluster.state, cluster.now, &Retention::default())),
        2 => Op::ApplyPlan(Plan { stop: vec![stopping(alloc)], ..cluster.plan(id) }.into()),
        3 => {
            let update = vec![InPlaceUpdate { alloc, eval: EvalId::default(), deployment: None }];
            Op::ApplyPlan(Plan { update, ..cluster.plan(id) }.into())
        }
        4..=6 => report(alloc, status),
        7..=9 if cluster.state.jobs().get(&key(id)).is_some() => {
            cluster.placing(cluster.new_alloc(id, rng.random_range(1..300), Some(rng.random_range(1..9))))
        }
        _ => register(job(id, rng.random_range(0..9))),
    }
}

fn check_invariants(state: &State) {
    let live: Vec<_> = state.allocs().values().filter(|alloc| !alloc.client_status.is_terminal()).collect();
    assert!(live.iter().map(|alloc| alloc.allocated_resources.memory_mb()).sum::<u64>() <= 1000);
    for alloc in state.allocs().values() {
        assert_eq!(state.version_of(alloc).map(|version| version.index), Some(alloc.spec.job_modify_index));
    }
    for retired in state.tables.retired_versions.values() {
        assert!(state.allocs().values().any(|alloc| alloc.spec.job_modify_index == retired.index));
    }
    for job in state.jobs().values() {
        let counted = job.summary["app"].running + job.summary["app"].starting;
        assert_eq!(counted as usize, live.iter().filter(|alloc| job.owns(alloc)).count());
    }
}

fn stored<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(value).unwrap()).unwrap()
}

#[test]
fn any_history_keeps_the_invariants_and_is_reproduced_by_its_log_and_its_snapshot() {
    for seed in 0..20 {
        let (mut cluster, mut rng) = (Cluster::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
        for _ in 0..300 {
            let mut before = cluster.state.clone();
            if cluster.attempt(random_op(&cluster, &mut rng)).is_err() {
                before.tables.index += 1;
                assert!(cluster.state == before, "seed {seed}: a refused command changed the state");
            }
            check_invariants(&cluster.state);
        }
        let mut replica = State::default();
        cluster.log.iter().for_each(|command| drop(apply(&mut replica, stored(command))));
        assert!(replica == cluster.state, "seed {seed}: replaying the log gave another state");
        assert!(stored(&cluster.state) == cluster.state, "seed {seed}: the snapshot gave another state");
    }
}
