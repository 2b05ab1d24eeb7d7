//! Decides the next step of a rollout over several regions.

use yurta_state::{Order, Rollout, Standing};

/// What a rollout needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Give these orders, each to the region at that place in the order. With none, wait for news.
    Give(Vec<(usize, Order)>),
    /// Nothing is left that the rollout could do. A region that is still blocked waits for an operator.
    End,
}

/// The next step, from what each region was last heard to be doing.
///
/// That may be out of date, and an order may arrive twice or without its answer coming back. So regions start
/// strictly in order: one that has started unseen is still the first that is pending, and keeps its slot.
pub fn next_step(rollout: &Rollout) -> Step {
    use Standing::{Blocked, Failed, Pending, Refused, Running, Successful, Unregistered};
    let those = |wanted: &'static [Standing]| {
        let places = rollout.regions.iter().enumerate();
        places.filter(move |(_, region)| wanted.contains(&region.standing)).map(|(place, _)| place)
    };
    let any = |wanted| those(wanted).next().is_some();
    let fail = |place, because: usize| {
        let verb =
            if rollout.regions[because].standing == Refused { "did not accept the job" } else { "failed" };
        (place, Order::Fail(format!("Failed because region {:?} {verb}", rollout.regions[because].name)))
    };

    let setback = those(&[Refused, Failed]).next().filter(|_| any(&[Refused, Unregistered]));
    if let Some(first) = setback {
        let cause = those(&[Refused]).next().unwrap_or(first);
        let orders: Vec<_> = those(&[Unregistered, Pending]).map(|place| fail(place, cause)).collect();
        return if orders.is_empty() { Step::End } else { Step::Give(orders) };
    }
    if any(&[Unregistered]) {
        return Step::Give(those(&[Unregistered]).map(|place| (place, Order::Register)).collect());
    }

    let doom = |place| those(&[Failed]).find(|failed| rollout.strategy.spreads_failure(*failed, place));
    let mut orders: Vec<_> =
        those(&[Pending, Running, Blocked]).filter_map(|place| Some(fail(place, doom(place)?))).collect();
    let slots = match rollout.strategy.max_parallel {
        0 => usize::MAX,
        most => (most as usize).saturating_sub(those(&[Running]).count()),
    };
    let due = those(&[Pending]).filter(|place| doom(*place).is_none()).take(slots);
    orders.extend(due.map(|place| (place, Order::Start)));
    if those(&[Blocked, Successful]).count() == rollout.regions.len() {
        orders.extend(those(&[Blocked]).map(|place| (place, Order::Unblock)));
    }
    if orders.is_empty() && !any(&[Pending, Running]) { Step::End } else { Step::Give(orders) }
}

/// The regions to ask for news before giving `orders`. A start or an unblock cannot be taken back, and rests on the
/// regions that have started not having failed since they were last heard.
pub fn to_confirm(rollout: &Rollout, orders: &[(usize, Order)]) -> Vec<usize> {
    if !orders.iter().any(|(_, order)| matches!(order, Order::Start | Order::Unblock)) {
        return Vec::new();
    }
    let places = rollout.regions.iter().enumerate();
    let started =
        places.filter(|(_, region)| matches!(region.standing, Standing::Running | Standing::Blocked));
    started.map(|(place, _)| place).collect()
}
