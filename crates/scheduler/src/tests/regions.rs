//! Rollouts over several regions: their steps, and a region's part while it waits for its turn.

use yurta_job::{Multiregion, MultiregionRegion, MultiregionStrategy};
use yurta_model::{RolloutId, Secret};
use yurta_state::{Order, RegionOp, Replica, Rollout, Stage, Standing};

use super::*;
use crate::regions;

const LETTERS: [(char, Standing); 7] = [
    ('u', Standing::Unregistered),
    ('x', Standing::Refused),
    ('p', Standing::Pending),
    ('r', Standing::Running),
    ('b', Standing::Blocked),
    ('s', Standing::Successful),
    ('f', Standing::Failed),
];

fn rollout(standings: &str, max_parallel: u32, on_failure: &str) -> Rollout {
    let standing = |letter| LETTERS.iter().find(|(known, _)| *known == letter).unwrap().1;
    let regions = standings.chars().map(|letter| Stage { standing: standing(letter), ..Stage::default() });
    let strategy = MultiregionStrategy { max_parallel, on_failure: on_failure.into() };
    Rollout { strategy, regions: regions.collect(), ..Rollout::default() }
}

/// The first letter of each region's order, or a dash.
fn orders(rollout: &Rollout) -> String {
    let regions::Step::Give(orders) = regions::next_step(rollout) else { return "end".into() };
    let of = |place| orders.iter().find(|(to, _)| *to == place).map(|(_, order)| format!("{order:?}"));
    (0..rollout.regions.len()).map(|place| of(place).map_or('-', |word| word.as_bytes()[0].into())).collect()
}

#[test]
fn regions_are_registered_then_started_in_order_then_unblocked() {
    for (standings, max_parallel, expected) in [
        ("upu", 1, "R-R"),
        ("ppp", 0, "SSS"),
        ("ppp", 2, "SS-"),
        ("rpp", 1, "---"),
        ("brp", 2, "--S"),
        ("spp", 1, "-S-"),
        ("bbr", 1, "---"),
        ("bsb", 1, "U-U"),
        ("sss", 1, "end"),
    ] {
        assert_eq!(orders(&rollout(standings, max_parallel, "")), expected, "{standings}");
    }
}

#[test]
fn a_failure_spreads_as_on_failure_says() {
    for (standings, on_failure, expected) in [
        ("bfp", "", "--F"),
        ("bff", "", "end"),
        ("rfb", "", "--F"),
        ("bfp", "fail_all", "F-F"),
        ("sff", "fail_all", "end"),
        ("bfp", "fail_local", "--S"),
        ("bfb", "fail_local", "end"),
        ("pxu", "fail_local", "F-F"),
        ("fup", "fail_local", "-FF"),
    ] {
        assert_eq!(orders(&rollout(standings, 1, on_failure)), expected, "{standings} {on_failure}");
    }
}

#[test]
fn regions_that_have_started_are_heard_again_before_a_start_or_an_unblock() {
    for (standings, expected) in [("brp", vec![0, 1]), ("bsb", vec![0, 2]), ("ppp", vec![]), ("bfp", vec![])]
    {
        let rollout = rollout(standings, 2, "fail_all");
        let regions::Step::Give(orders) = regions::next_step(&rollout) else {
            panic!("{standings} has ended")
        };
        assert_eq!(regions::to_confirm(&rollout, &orders), expected, "{standings}");
    }
}

/// Orders and answers get lost, regions fail or refuse at any time, and the leader knows only what it has heard.
#[test]
fn any_rollout_ends_and_keeps_its_promises_over_a_lossy_network() {
    use Standing::*;
    for seed in 0..2000 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (most, mode) = (rng.random_range(1..4), ["", "fail_all", "fail_local"][seed as usize % 3]);
        let (mut known, mut truth) = (rollout("uuuu", most, mode), [Unregistered; 4]);
        let ended = (0..2000).any(|_| {
            let regions::Step::Give(orders) = regions::next_step(&known) else { return true };
            for (place, order) in orders {
                truth[place] = match (truth[place], order) {
                    (same, _) if rng.random_bool(0.3) => same,
                    (Unregistered, Order::Register) if rng.random_bool(0.95) => Pending,
                    (Unregistered, _) => Refused,
                    (Pending, Order::Start) => {
                        assert!(!truth.contains(&Unregistered) && !truth.contains(&Refused), "seed {seed}");
                        Running
                    }
                    (Blocked, Order::Unblock) => {
                        assert!(truth.iter().all(|it| matches!(it, Blocked | Successful)), "seed {seed}");
                        Successful
                    }
                    (Pending | Running | Blocked, Order::Fail(_)) => Failed,
                    (same, _) => same,
                };
            }
            assert!(truth.iter().filter(|it| **it == Running).count() <= most as usize, "seed {seed}");
            let (moves, heard) = (rng.random_range(0..4), rng.random_range(0..4));
            if truth[moves] == Running {
                truth[moves] = if rng.random_bool(0.15) { Failed } else { Blocked };
            }
            known.regions[heard].standing = truth[heard];
            false
        });
        assert!(ended && !truth.contains(&Pending) && !truth.contains(&Running), "seed {seed}: {truth:?}");
        assert!(
            truth.contains(&Failed) || truth.contains(&Refused) || truth == [Successful; 4],
            "seed {seed}"
        );
    }
}

fn spanning(job: Job, names: &[&str]) -> Job {
    let regions =
        names.iter().map(|name| MultiregionRegion { name: (*name).into(), ..MultiregionRegion::default() });
    Job { multiregion: Some(Multiregion { regions: regions.collect(), ..Multiregion::default() }), ..job }
}

impl Cluster {
    fn register_part(&mut self, number: u128, job: &Job) {
        let registration = Registration { job: job.clone().into(), ..Registration::default() };
        let (rollout, begun) = (RolloutId::from_u128(number), self.now);
        self.write(Op::Regions(RegionOp::Register { rollout, begun, registration }.into()));
        self.settle();
    }

    fn fail_part(&mut self) {
        self.act(DeploymentAction::Fail { description: String::new() });
        self.settle();
    }

    fn current_spec(&self) -> Job {
        Job::clone(&self.state.jobs().get(&key()).unwrap().current.spec)
    }

    fn start_part(&mut self, number: u128) {
        self.write(Op::Regions(RegionOp::Start { job: key(), rollout: RolloutId::from_u128(number) }.into()));
        self.settle();
    }
}

#[test]
fn a_part_changes_nothing_until_its_turn_and_then_waits_to_be_unblocked() {
    let mut cluster = Cluster::running(3, &service(3));
    cluster.register_part(1, &service(1).release("v2").with(|group| group.name = "other".into()));
    assert_eq!(cluster.deployment().status, DeploymentStatus::Pending);
    cluster.take_down(cluster.live()[0].node_id);
    cluster.settle();
    assert_eq!(cluster.layout(), [(0, 0), (1, 0), (2, 0)], "what was lost comes back as it was");

    cluster.start_part(1);
    assert_eq!((cluster.layout(), cluster.deployment().status), (vec![(0, 1)], DeploymentStatus::Blocked));
    let is_stable = |cluster: &Cluster| cluster.state.jobs().get(&key()).unwrap().current.stable;
    assert!(!is_stable(&cluster));
    cluster.act(DeploymentAction::Unblock);
    assert!(is_stable(&cluster));
}

#[test]
fn a_part_has_its_canaries() {
    let job = service(2).rolling(|update| update.canary = 1);
    let mut cluster = Cluster::running(2, &job);
    cluster.register_part(1, &job.release("v2"));
    cluster.start_part(1);
    assert_eq!(cluster.layout(), [(0, 0), (0, 1), (1, 0)]);
    assert_eq!(cluster.deployment().status, DeploymentStatus::Running);
}

#[test]
fn batch_and_system_work_waits_for_its_turn_too() {
    let system = Job { kind: JobKind::System, ..service(1) }.with(|group| group.reschedule_policy = None);
    for job in [batch(1), system] {
        let mut cluster = Cluster::of([node(1)]);
        cluster.register_part(1, &job);
        assert_eq!(cluster.layout(), []);
        cluster.start_part(1);
        assert_eq!(
            (cluster.layout(), cluster.deployment().status),
            (vec![(0, 0)], DeploymentStatus::Blocked)
        );
    }
}

#[test]
fn a_part_that_failed_before_its_turn_never_runs_and_can_be_tried_again() {
    let mut cluster = Cluster::of([node(1)]);
    cluster.register_part(1, &batch(1));
    cluster.act(DeploymentAction::Fail { description: String::new() });
    cluster.start_part(1);
    assert_eq!(cluster.layout(), []);
    cluster.register_part(2, &batch(1));
    cluster.register_part(3, &batch(1));
    cluster.start_part(3);
    assert_eq!(cluster.layout(), [(0, 1)], "the second try was taken over, and made no further version");
}

#[test]
fn batch_work_is_not_collected_while_other_regions_wait_on_it() {
    let mut cluster = Cluster::of([node(1)]);
    cluster.register_part(1, &batch(0));
    cluster.start_part(1);
    let spent =
        |cluster: &Cluster| yurta_state::garbage(&cluster.state, cluster.now, &Default::default()).jobs;
    assert_eq!(spent(&cluster), []);
    cluster.act(DeploymentAction::Unblock);
    cluster.settle();
    assert_eq!(spent(&cluster), [key()]);
}

#[test]
fn a_part_that_failed_before_its_turn_reverts_to_the_version_in_force() {
    let release = |name| service(1).rolling(|update| update.auto_revert = true).release(name);
    let mut stopped = Cluster::running(1, &release("stable"));
    stopped.stop(false);
    stopped.register_part(1, &release("next"));
    stopped.fail_part();
    assert_eq!((stopped.current_spec().stop, stopped.layout()), (true, vec![]));

    let mut blocked = Cluster::running(1, &release("stable"));
    blocked.register_part(1, &release("blocked"));
    blocked.start_part(1);
    blocked.register_part(2, &release("next"));
    blocked.fail_part();
    assert_eq!(blocked.current_spec(), release("blocked"));
}

#[test]
fn a_drain_is_paced_by_the_version_in_force() {
    for held in [service(4), service(2).with(|group| group.name = "other".into())] {
        let mut cluster = Cluster::running(1, &service(2));
        cluster.register_part(1, &held);
        cluster.join(node(2));
        cluster.set_drain(node(1).id, Some(0));
        assert_eq!(cluster.advance_drains(), 1);
    }
}

#[test]
fn an_unchanged_part_is_tried_again_if_its_ordinary_deployment_has_failed() {
    let (mut cluster, job) = (Cluster::of([node(1)]), spanning(service(1), &["west", "east"]));
    cluster.run(&job);
    assert!(!cluster.deployment().is_multiregion);
    cluster.act(DeploymentAction::Fail { description: String::new() });
    cluster.register_part(1, &job);
    assert_eq!(cluster.state.standing(&key(), RolloutId::from_u128(1)), Standing::Pending);
}

#[test]
fn the_regions_of_a_rollout_are_still_known_after_a_revert() {
    let job = service(1).rolling(|update| update.auto_revert = true);
    let mut cluster = Cluster::running(1, &spanning(job.clone(), &["west", "east"]));
    cluster.register_part(1, &spanning(job, &["west", "north"]));
    cluster.fail_part();
    assert_eq!(cluster.current_spec().regions().collect::<Vec<_>>(), ["west", "east"]);
    let known = cluster.state.jobs().get(&key()).unwrap().regions();
    assert_eq!(Vec::from_iter(known), ["east", "north", "west"]);
}

#[test]
fn a_stop_keeps_the_version_in_force_for_the_next_start() {
    let mut cluster = Cluster::running(1, &service(1));
    cluster.register_part(1, &service(1).release("broken"));
    cluster.fail_part();
    cluster.stop(false);
    assert_eq!(cluster.current_spec(), Job { stop: true, ..service(1) });
}

#[test]
fn a_system_job_follows_the_pool_of_the_version_in_force() {
    let is_noticed = |cluster: &mut Cluster, number: u128, pool: &str| {
        cluster.join(Node { node_pool: pool.into(), ..node(number) });
        cluster.state.open_evals().any(|eval| eval.node_id == Some(NodeId::from_u128(number)))
    };
    let job = super::system::system();
    let mut cluster = Cluster::running(1, &job);
    assert!(!is_noticed(&mut cluster, 2, "other"));
    cluster.register_part(1, &Job { node_pool: "other".into(), ..job });
    assert!(is_noticed(&mut cluster, 3, "default"));
    cluster.start_part(1);
    assert!(is_noticed(&mut cluster, 4, "other"));
    assert!(!is_noticed(&mut cluster, 5, "default"));
}

#[test]
fn a_replicated_grant_is_good_for_one_job_and_ends_with_its_rollout() {
    let (mut authority, mut follower) = (Cluster::of([]), Cluster::of([]));
    let mut replicate = |op: RegionOp| {
        authority.write(Op::Regions(op.into()));
        let delta = Replica::of(&follower.state).towards(&Replica::of(&authority.state));
        follower.write(Op::Regions(RegionOp::Replicate(delta).into()));
        follower.state.clone()
    };
    let ([first, second], secret) = ([1, 2].map(RolloutId::from_u128), Secret("issued".into()));
    let begin = |id| {
        let regions = vec![Stage { name: "east".into(), ..Stage::default() }];
        RegionOp::Begin(Rollout { id, job: key(), regions, secret: secret.clone(), ..Rollout::default() })
    };

    let state = replicate(begin(first));
    let grant = state.grant(first).unwrap();
    assert!(grant.allows(&secret, &key(), "east", None));
    assert!(!grant.allows(&secret, &JobKey::new("default", "other"), "east", None));
    assert!(!grant.allows(&secret, &key(), "east", Some("another version")));
    let state = replicate(begin(second));
    assert!(state.grant(first).is_none() && state.grant(second).is_some());
    assert!(replicate(RegionOp::End { job: key(), rollout: second }).grant(second).is_none());
}
