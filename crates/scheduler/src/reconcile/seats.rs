//! Sorts a group's allocations into those that count towards its size and those that do not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use yurta_model::{Allocation, ClientStatus, JobVersion};
use yurta_state::State;

use super::gate::Gate;
use super::reunion::has_returned;
use super::{Ending, is_lost};

/// One of a group's numbered places, and the allocation that has it.
#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    pub index: u32,
    pub alloc: &'a Allocation,
    pub standing: Standing,
}

/// How a seat's allocation is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// Starting or running.
    Live,
    /// Batch work that this version has finished.
    Done,
    Failed,
    /// Its node has stopped answering, and may return.
    Away,
    /// It must end now, and be replaced without delay.
    Leaving(Ending),
}

impl Seat<'_> {
    pub(super) fn is_filled(&self) -> bool {
        matches!(self.standing, Standing::Live | Standing::Done)
    }
}

/// A group's allocations, by their part in it.
#[derive(Default)]
pub(super) struct Seating<'a> {
    /// At most the group's count, in the order of their indexes, which all differ.
    pub seats: Vec<Seat<'a>>,
    /// The unpromoted canaries of the deployment under way. They run beside the seats.
    pub canaries: Vec<Seat<'a>>,
    /// Those that have no place in the group any more.
    pub surplus: Vec<Seat<'a>>,
    /// By index, the last allocation that was lost or stopped on request and has found no successor.
    pub vacated: BTreeMap<u32, &'a Allocation>,
}

impl<'a> Seating<'a> {
    pub(super) fn new(
        state: &State,
        version: &JobVersion,
        count: u32,
        gate: Gate,
        allocs: &[&'a Allocation],
    ) -> Self {
        let mut seating = Self::default();
        for &alloc in
            allocs.iter().filter(|alloc| alloc.next_allocation.is_none() || has_returned(state, alloc))
        {
            if alloc.is_stopping() && alloc.is_abandoned() && alloc.spec.job_modify_index == version.index {
                seating.seats.push(Seat { index: alloc.name_index(), alloc, standing: Standing::Done });
                continue;
            }
            if alloc.is_stopping() {
                seating.note_vacated(alloc);
                continue;
            }
            let Some(standing) = standing(state, version, alloc) else { continue };
            let list = match alloc.is_canary() {
                false => &mut seating.seats,
                true if gate.canaries > 0 && gate.includes(alloc) => &mut seating.canaries,
                true => &mut seating.surplus,
            };
            list.push(Seat { index: alloc.name_index(), alloc, standing });
        }
        seating.drop_namesakes();
        let kept = seating.seats.len().min(count as usize);
        seating.surplus.extend(seating.seats.drain(kept..));
        seating
    }

    fn note_vacated(&mut self, alloc: &'a Allocation) {
        let displaced =
            alloc.client_status == ClientStatus::Lost || alloc.desired_transition.migrate == Some(true);
        if (displaced || alloc.preempted_by_allocation.is_some()) && !alloc.is_canary() {
            let last = self.vacated.entry(alloc.name_index()).or_insert(alloc);
            *last = std::cmp::max_by_key(*last, alloc, |alloc| alloc.create_index);
        }
    }

    /// A promoted canary takes the seat of the allocation whose name it shares.
    fn drop_namesakes(&mut self) {
        self.seats.sort_by_key(|seat| {
            (
                seat.index,
                !seat.is_filled(),
                Reverse((seat.alloc.spec.job_modify_index, seat.alloc.create_index)),
            )
        });
        self.seats.dedup_by(|later, first| {
            let namesake = later.index == first.index;
            self.surplus.extend(namesake.then_some(*later));
            namesake
        });
    }
}

/// `None` for batch work that ended under an earlier version: a new version runs it again.
fn standing(state: &State, version: &JobVersion, alloc: &Allocation) -> Option<Standing> {
    let batch = version.spec.kind.is_batch();
    let outdated = alloc.spec.job_modify_index != version.index;
    Some(match alloc.client_status {
        ClientStatus::Complete | ClientStatus::Failed if batch && outdated => return None,
        ClientStatus::Complete if batch => Standing::Done,
        status if status == ClientStatus::Lost || is_lost(state, alloc) => Standing::Leaving(Ending::Lost),
        _ if alloc.desired_transition.migrate == Some(true) => Standing::Leaving(Ending::Migrated),
        ClientStatus::Complete => Standing::Leaving(Ending::Exited),
        ClientStatus::Failed => Standing::Failed,
        ClientStatus::Unknown => Standing::Away,
        _ => Standing::Live,
    })
}
