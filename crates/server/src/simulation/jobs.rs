//! The jobs that the operator submits, and the edits that they get.

use rand::RngExt;
use rand::seq::IndexedRandom;
use yurta_job::{
    Constraint, DelayFunction, Disconnect, Duration, Job, JobKind, Network, Periodic, Port, Reconcile,
    ReschedulePolicy, UpdateStrategy,
};

use super::Random;
use crate::tests::fixtures;

/// It is among the dynamic ports too.
pub(super) const STATIC_PORT: u16 = 20_000;
pub(super) const PERIODIC: &str = "cron";
/// The services come up twice as often as the rest.
pub(super) const NAMES: [&str; 8] = ["web", "web", "api", "api", "agent", "batch", "sweep", PERIODIC];

/// Whether its tasks fail as soon as they start.
pub(super) fn is_broken(job: &Job) -> bool {
    job.task_groups[0].tasks[0].env.contains_key("BROKEN")
}

pub(super) fn first_version(name: &str, random: &mut Random) -> Job {
    let kind = match name {
        "web" | "api" => JobKind::Service,
        "agent" => JobKind::System,
        "sweep" => JobKind::Sysbatch,
        _ => JobKind::Batch,
    };
    let count = if kind.is_system() || name == PERIODIC { 1 } else { random.random_range(1..=3) };
    let mut job = Job { kind, priority: *[20, 50, 80].choose(random).unwrap(), ..fixtures::job(name, count) };
    job.periodic = (name == PERIODIC).then(|| Periodic {
        spec: "*/20 * * * * * *".into(),
        prohibit_overlap: random.random(),
        ..Periodic::default()
    });
    let group = &mut job.task_groups[0];
    group.update = (!kind.is_batch()).then(|| rollout(random));
    group.migrate = (kind == JobKind::Service).then(Default::default);
    group.reschedule_policy = (!kind.is_system()).then(|| ReschedulePolicy {
        attempts: kind.is_batch().into(),
        interval: Duration::from_secs(3600),
        delay: Duration::from_secs(8),
        delay_function: DelayFunction::Constant,
        unlimited: !kind.is_batch(),
        ..ReschedulePolicy::default()
    });
    (group.networks, group.disconnect) = (networks(random), disconnect(random));
    group.tasks[0].resources.memory_mb = memory(random);
    job
}

/// One change, which may need anything from no disturbance to a replacement on another node.
pub(super) fn edit(job: &mut Job, random: &mut Random) {
    job.stop = false;
    let is_system = job.kind.is_system();
    let group = &mut job.task_groups[0];
    group.tasks[0].env.clear();
    match random.random_range(0..9) {
        0 => drop(job.meta.insert("owner".into(), random.random::<u8>().to_string())),
        1 => drop(group.tasks[0].env.insert("BROKEN".into(), "1".into())),
        2 | 3 => group.tasks[0].resources.memory_mb = memory(random),
        4 => group.networks = networks(random),
        5 => group.disconnect = disconnect(random),
        6 if !is_system => group.constraints = vec![Constraint::new("", "distinct_hosts", "true")],
        _ => drop(group.tasks[0].config.insert("command".into(), random.random::<u8>().into())),
    }
    if random.random() {
        group.update = group.update.as_ref().map(|_| rollout(random));
    }
}

fn memory(random: &mut Random) -> u64 {
    random.random_range(1..=7) * 100
}

fn rollout(random: &mut Random) -> UpdateStrategy {
    let max_parallel = *[0, 1, 1, 2].choose(random).unwrap();
    let canary = u32::from(max_parallel > 0 && random.random_ratio(1, 3));
    UpdateStrategy {
        max_parallel,
        canary,
        auto_promote: canary > 0 && random.random(),
        auto_revert: random.random(),
        progress_deadline: Duration::from_secs(30),
        ..UpdateStrategy::default()
    }
}

fn networks(random: &mut Random) -> Vec<Network> {
    let (mut network, port) = (Network::default(), Port { label: "http".into(), ..Port::default() });
    match random.random_range(0..4) {
        0 => return Vec::new(),
        1 => network.reserved_ports.push(Port { value: STATIC_PORT, ..port }),
        _ => network.dynamic_ports.push(port),
    }
    vec![network]
}

fn disconnect(random: &mut Random) -> Option<Disconnect> {
    let strategies = [
        Reconcile::BestScore,
        Reconcile::KeepOriginal,
        Reconcile::KeepReplacement,
        Reconcile::LongestRunning,
    ];
    random.random::<bool>().then(|| Disconnect {
        lost_after: Duration::from_secs(random.random_range(5..60)),
        replace: random.random_ratio(3, 4),
        reconcile: *strategies.choose(random).unwrap(),
        ..Disconnect::default()
    })
}
