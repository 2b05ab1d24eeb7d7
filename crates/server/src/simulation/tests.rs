use std::ops::Range;
use std::sync::Mutex;

use super::plants::Plant;
use super::rules::Rule;
use super::tally::Tally;
use super::world::run;

const VARIABLE: &str = "YURTA_SEEDS";
const QUICK_BATCH: Range<u64> = 0..60;

/// `7` is one seed, and `0..10000` a range.
fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var(VARIABLE) else { return QUICK_BATCH };
    let number = |part: &str| -> u64 {
        part.parse().unwrap_or_else(|_| panic!("{VARIABLE} is {text:?}: give a seed, or a range like 0..100"))
    };
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn seeds_keep_every_rule() {
    let seeds = chosen_seeds();
    let count = seeds.end.saturating_sub(seeds.start);
    assert!(count > 0, "{VARIABLE} names no seed");
    let (waiting, results) = (Mutex::new(seeds), Mutex::new((Tally::default(), Vec::new())));
    let next = || waiting.lock().unwrap().next();
    let work = || {
        while let Some(seed) = next() {
            let report = std::panic::catch_unwind(|| run(seed, None, count == 1));
            let (tally, failures) = &mut *results.lock().unwrap();
            let Ok(report) = report else {
                failures.push(format!("{VARIABLE}={seed} panics"));
                continue;
            };
            tally.add(report.tally);
            failures.extend(
                report.violation.map(|it| format!("{VARIABLE}={seed} breaks {:?}: {}", it.rule, it.detail)),
            );
        }
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let (tally, failures) = results.into_inner().unwrap();
    println!("{count:>9} seeds\n{tally}");
    assert!(failures.is_empty(), "{} of {count} seeds failed:\n{}", failures.len(), failures.join("\n"));
    if count >= QUICK_BATCH.end {
        assert_eq!(tally.missing(), [], "no seed got as far as these");
    }
}

#[test]
fn a_seed_gives_the_same_log_byte_for_byte() {
    for seed in chosen_seeds().step_by(10) {
        assert!(run(seed, None, false) == run(seed, None, false), "seed {seed} does not replay");
    }
    assert!(run(0, None, false).log != run(1, None, false).log);
}

/// Without the plant, the seed that shows it must pass.
#[track_caller]
fn assert_caught(plant: Plant, rule: Rule) {
    let breaks = |seed: &u64| run(*seed, Some(plant), false).violation.is_some_and(|it| it.rule == rule);
    let seed = (0..200).find(breaks).unwrap_or_else(|| panic!("{plant:?} has not broken {rule:?}"));
    println!("{plant:?} breaks {rule:?} with seed {seed}");
    assert_eq!(run(seed, None, false).violation, None);
}

#[test]
fn a_lost_write_is_caught() {
    assert_caught(Plant::AcknowledgeEarly, Rule::NoWriteLost);
}

#[test]
fn replicas_that_differ_are_caught() {
    assert_caught(Plant::ApplyByOwnClock, Rule::ReplicasAgree);
}

#[test]
fn an_overcommitted_node_is_caught() {
    assert_caught(Plant::InflateNodes, Rule::NoOvercommitment);
}

#[test]
fn a_port_that_is_given_twice_is_caught() {
    assert_caught(Plant::ReusePort, Rule::NoPortTwice);
}

#[test]
fn a_second_launch_for_one_tick_is_caught() {
    assert_caught(Plant::ForgetTicks, Rule::OneLaunchPerTick);
}

#[test]
fn a_healthy_node_that_is_marked_down_is_caught() {
    assert_caught(Plant::IgnoreHeartbeats, Rule::NoHealthyNodeLost);
}

#[test]
fn a_token_that_is_revoked_in_use_is_caught() {
    assert_caught(Plant::OweAtOnce, Rule::NoTokenRevokedInUse);
}

#[test]
fn a_cluster_that_does_not_converge_is_caught() {
    assert_caught(Plant::MissWakeUps, Rule::Convergence);
}
