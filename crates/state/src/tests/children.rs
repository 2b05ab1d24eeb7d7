//! Periodic and parameterized jobs.

use yurta_job::{Duration, ParameterizedJob, PayloadRule, Periodic};

use super::*;

fn minutely(prohibit_overlap: bool) -> Job {
    let periodic = Periodic { specs: vec!["* * * * *".into()], prohibit_overlap, ..Periodic::default() };
    Job { periodic: Some(periodic), ..batch("p") }
}

fn parameterized() -> Job {
    let rules = ParameterizedJob {
        payload: PayloadRule::Forbidden,
        meta_required: vec!["who".into()],
        meta_optional: vec![],
    };
    Job { parameterized_job: Some(rules), ..batch("p") }
}

fn launch(tick: Option<Tick>) -> Op {
    Op::LaunchPeriodic { job: key("p"), tick, accessor: String::new() }
}

/// Waits for the next tick, and returns the write that a leader would propose.
fn due(cluster: &mut Cluster) -> Op {
    let tick = cluster.job("p").next_tick().unwrap();
    cluster.now = cluster.now.max(tick.time);
    launch(Some(tick))
}

fn dispatch(edit: impl FnOnce(&mut Dispatch)) -> Op {
    let mut dispatch =
        Dispatch { job: key("p"), meta: [("who".into(), "ann".into())].into(), ..Dispatch::default() };
    edit(&mut dispatch);
    Op::DispatchJob(dispatch.into())
}

fn with(job: Job) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.write(register(job));
    cluster
}

fn children(cluster: &Cluster) -> [u32; 3] {
    let counts = cluster.job("p").children.clone();
    [counts.pending, counts.running, counts.dead]
}

#[test]
fn a_tick_has_one_launch_however_often_it_is_proposed() {
    let mut cluster = with(minutely(false));
    let tick = due(&mut cluster);
    let child = cluster.write(tick.clone()).launched.unwrap();
    assert_eq!(child, format!("p/periodic-{}", cluster.now.0 / 1_000_000_000));
    cluster.write(stop(&child, true));
    assert!(cluster.refusal(tick).contains("has been dealt with"));
    assert_eq!(children(&cluster), [0, 0, 1]);
}

#[test]
fn missed_ticks_have_one_launch_which_an_edit_does_not_lose() {
    let mut cluster = with(minutely(false));
    cluster.now = cluster.now + Duration::from_secs(3600);
    let tick = due(&mut cluster);
    cluster.write(register(Job { priority: 70, ..minutely(false) }));
    let child = cluster.write(tick).launched.unwrap();
    assert!(cluster.job("p").next_tick().unwrap().time > cluster.now);
    cluster.write(register(minutely(false)));
    assert_eq!((cluster.job(&child).current.spec.priority, cluster.versions(&child)), (70, vec![0]));
}

#[test]
fn a_restore_does_not_launch_a_tick_again() {
    let mut cluster = with(minutely(false));
    let bytes = rmp_serde::to_vec_named(&cluster.state).unwrap().into();
    let tick = due(&mut cluster);
    cluster.write(tick.clone());
    cluster.write(Op::Cluster(ClusterOp::Upload { upload: 1, part: 0, bytes }));
    cluster.write(Op::Cluster(ClusterOp::Restore { upload: 1, parts: 1 }));
    assert_eq!(children(&cluster), [0, 0, 0]);
    assert!(cluster.job("p").next_tick().unwrap().time > cluster.now);
    assert!(cluster.refusal(tick).contains("has been dealt with"));
}

#[test]
fn a_stopped_job_misses_no_ticks() {
    let mut cluster = with(minutely(false));
    cluster.write(stop("p", false));
    assert!(cluster.refusal(launch(None)).contains("is stopped"));
    cluster.now = cluster.now + Duration::from_secs(3600);
    cluster.write(register(minutely(false)));
    assert!(cluster.job("p").next_tick().unwrap().time > cluster.now);
}

#[test]
fn an_overlap_skips_a_tick_but_not_a_forced_launch() {
    let mut cluster = with(minutely(true));
    let launched = [(); 2].map(|()| {
        let tick = due(&mut cluster);
        cluster.write(tick).launched.is_some()
    });
    assert_eq!(launched, [true, false]);
    assert_ne!(cluster.write(launch(None)).launched, cluster.write(launch(None)).launched);
    assert_eq!(children(&cluster), [3, 0, 0]);
}

#[test]
fn a_dispatch_is_checked_and_a_token_makes_it_happen_once() {
    let mut cluster = with(parameterized());
    assert!(cluster.refusal(dispatch(|it| it.meta.clear())).contains("required meta keys [\"who\"]"));
    assert!(
        cluster.refusal(dispatch(|it| _ = it.meta.insert("x".into(), "y".into()))).contains("unpermitted")
    );
    assert!(cluster.refusal(dispatch(|it| it.payload = "x".into())).contains("forbidden"));
    let once = || dispatch(|it| it.idempotency_token = "t".into());
    let child = cluster.write(once()).launched;
    assert_eq!((cluster.write(once()).launched, children(&cluster)), (child.clone(), [1, 0, 0]));
    cluster.write(stop(&child.unwrap(), true));
    assert_eq!((cluster.write(once()).evals.len(), children(&cluster)), (1, [1, 0, 1]));
}

#[test]
fn a_job_that_is_both_leaves_the_schedule_to_what_it_dispatches() {
    let mut cluster = with(Job { periodic: minutely(false).periodic, ..parameterized() });
    assert_eq!(cluster.job("p").next_tick(), None);
    let applied = cluster.write(dispatch(|_| ()));
    let child = cluster.job(&applied.launched.unwrap());
    assert!(applied.evals.is_empty() && child.next_tick().is_some());
    assert_eq!(children(&cluster), [0, 1, 0]);
}
