//! The loop that takes each rollout through its regions. It keeps nothing that the state does not have.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use tokio::time::sleep;
use yurta_model::{JobKey, RolloutId};
use yurta_scheduler::regions::{Step, next_step, to_confirm};
use yurta_state::{Op, Order, RegionOp, Report, Rollout, Standing};

use super::part::Errand;
use super::{Question, ask};
use crate::{Server, Topic};

/// How long a region that could not be reached is left alone.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn run(server: &Server) {
    let mut watch = server.watch([Topic::Rollouts]);
    let (mut steered, mut under_way) = (BTreeSet::new(), FuturesUnordered::new());
    loop {
        for rollout in server.snapshot().rollouts().values() {
            if rollout.ended.is_none() && steered.insert(rollout.id) {
                under_way.push(steer(server, rollout.job.clone(), rollout.id));
            }
        }
        tokio::select! {
            biased;
            Some(ended) = under_way.next() => drop(steered.remove(&ended)),
            () = watch.changed() => {}
        }
    }
}

/// Returns once the rollout has ended or been superseded.
async fn steer(server: &Server, job: JobKey, id: RolloutId) -> RolloutId {
    let mut silent = BTreeSet::new();
    loop {
        let latest = server.snapshot().rollouts().get(&job).cloned();
        let Some(rollout) = latest.filter(|it| it.id == id && it.ended.is_none()) else { return id };
        let op = match next_step(&rollout) {
            Step::End => RegionOp::End { job: job.clone(), rollout: id },
            Step::Give(orders) => match gather(server, &rollout, orders, &mut silent).await {
                reports if reports.is_empty() => continue,
                reports => RegionOp::Note { job: job.clone(), rollout: id, reports },
            },
        };
        if let Err(error) = server.write(Op::Regions(op.into())).await {
            tracing::debug!(%error, %job, "a step of a rollout could not be recorded");
            sleep(PAUSE).await;
        }
    }
}

/// Gives the orders, and if they change nothing, waits for news. Returns the reports that are news, if any.
///
/// Every order is waited for, so that a later one does not overtake it on the way. None is given if a region that the
/// orders rest on has news, and no region is unblocked while one of those does not answer.
async fn gather(
    server: &Server,
    rollout: &Rollout,
    orders: Vec<(usize, Order)>,
    silent: &mut BTreeSet<usize>,
) -> Vec<(usize, Report)> {
    let send = |place: usize, known: Standing, order| async move {
        let region = &rollout.regions[place];
        let errand = Question::Errand(Errand::new(rollout, known, order));
        (place, ask(server, &region.name, errand).await)
    };
    let has_orders = !orders.is_empty();
    let mut is_news = |place: usize, answer: yurta_rpc::Reply<Report>| {
        let region = &rollout.regions[place];
        match &answer {
            Ok(_) => _ = silent.remove(&place),
            Err(fault) if silent.insert(place) => {
                tracing::warn!(job = %rollout.job, region = region.name, "a rollout waits for a region: {fault}");
            }
            Err(_) => {}
        }
        answer.ok().filter(|report| report.standing != region.standing).map(|report| (place, report))
    };
    let (mut asked, mut news, mut all_answered) = (Vec::new(), Vec::new(), true);
    for place in to_confirm(rollout, &orders) {
        // A region that has started is never pending again, so it answers at once.
        asked.push(send(place, Standing::Pending, None));
    }
    for (place, answer) in join_all(asked).await {
        all_answered &= answer.is_ok();
        news.extend(is_news(place, answer));
    }
    if !news.is_empty() {
        return news;
    }

    let mut given = Vec::new();
    for (place, order) in orders {
        if all_answered || order != Order::Unblock {
            given.push(send(place, rollout.regions[place].standing, Some(order)));
        }
    }
    for (place, answer) in join_all(given).await {
        news.extend(is_news(place, answer));
    }
    if !news.is_empty() {
        return news;
    }

    let mut watched = FuturesUnordered::new();
    for (place, region) in rollout.regions.iter().enumerate() {
        if matches!(region.standing, Standing::Pending | Standing::Running | Standing::Blocked) {
            watched.push(send(place, region.standing, None));
        }
    }
    // Whatever has failed is tried again after a pause, during which the others are still heard.
    let mut again = has_orders.then(|| tokio::time::Instant::now() + PAUSE);
    loop {
        let pause = tokio::time::sleep_until(again.unwrap_or_else(tokio::time::Instant::now));
        tokio::select! {
            biased;
            Some((place, answer)) = watched.next() => match is_news(place, answer) {
                Some(report) => return vec![report],
                None => again = again.or_else(|| Some(tokio::time::Instant::now() + PAUSE)),
            },
            () = pause, if again.is_some() => return Vec::new(),
            else => return Vec::new(),
        }
    }
}
