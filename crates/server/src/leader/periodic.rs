//! The loop that launches the children of periodic jobs.

use std::collections::BTreeSet;

use yurta_model::JobKey;
use yurta_state::{Change, Op};

use super::alarms::Alarms;
use super::{Host, RETRY_DELAY, sleep_until};
use crate::ambient;
use crate::consensus::Proposal;

pub(super) async fn run(server: &dyn Host) {
    let changed =
        server.view().feed(|change| if let Change::Job(job) = change { Some(job.clone()) } else { None });
    let mut alarms = Alarms::default();
    let mut jobs = server.snapshot().jobs().values().map(|job| JobKey::of(&job.current.spec)).collect();
    loop {
        launch(server, &mut alarms, jobs).await;
        tokio::select! {
            biased;
            () = changed.changed() => {}
            () = sleep_until(alarms.first()) => {}
        }
        jobs = changed.take();
        jobs.extend(alarms.due(ambient::now()));
    }
}

async fn launch(server: &dyn Host, alarms: &mut Alarms, jobs: BTreeSet<JobKey>) {
    let (state, now) = (server.snapshot(), ambient::now());
    let mut proposals = Vec::new();
    for job in jobs {
        let record = state.jobs().get(&job);
        let timetable = record.and_then(|record| record.current.spec.timetable());
        if let Some(zone) = timetable.filter(|it| it.zone().is_none()).map(|it| &it.time_zone) {
            tracing::error!(
                "{job} cannot launch: this server lacks the time zone {zone:?}, so install tzdata"
            );
        }
        match record.and_then(|record| record.next_tick()) {
            Some(tick) if tick.time <= now => {
                // If the write takes effect, its change brings the job back here sooner.
                alarms.set(&job, Some(now + RETRY_DELAY));
                proposals.push(Proposal::new(Op::LaunchPeriodic {
                    job,
                    tick: Some(tick),
                    accessor: String::new(),
                }));
            }
            tick => alarms.set(&job, tick.map(|tick| tick.time)),
        }
    }
    drop(state);
    for error in server.propose(proposals).await.into_iter().filter_map(Result::err) {
        tracing::debug!(%error, "a periodic job was not launched");
    }
}
