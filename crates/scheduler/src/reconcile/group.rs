//! The next step for one group.

use std::collections::HashSet;

use yurta_job::{Effect, TaskGroup};
use yurta_model::{Allocation, ClientStatus, DesiredUpdates, JobKey, JobVersion, Timestamp};
use yurta_state::State;

use super::gate::{Gate, Phase};
use super::seats::{Seat, Seating, Standing};
use super::upgrade::{Upgrade, Upgrades};
use super::{Ending, Intent, Request, reunion};
use crate::reschedule;

/// What a group's step means for its deployment.
pub(super) struct Outcome {
    /// How many canaries have to be promoted.
    pub canaries: u32,
    /// Whether the deployment has nothing left to wait for here.
    pub rolled_out: bool,
}

/// Adds one group's changes to an [`Intent`].
pub(super) struct GroupStep<'a, 'i> {
    state: &'a State,
    version: &'a JobVersion,
    group: &'a TaskGroup,
    gate: Gate,
    now: Timestamp,
    intent: &'i mut Intent<'a>,
    updates: DesiredUpdates,
}

impl<'a, 'i> GroupStep<'a, 'i> {
    pub(super) fn new(
        state: &'a State,
        version: &'a JobVersion,
        group: &'a TaskGroup,
        gate: Gate,
        now: Timestamp,
        intent: &'i mut Intent<'a>,
    ) -> Self {
        let updates = intent.updates.remove(&group.name).unwrap_or_default();
        Self { state, version, group, gate, now, intent, updates }
    }

    pub(super) fn run(mut self, allocs: &[&'a Allocation], upgrades: &mut Upgrades<'a>) -> Outcome {
        let allocs = self.reunite(allocs);
        let mut seating = Seating::new(self.state, self.version, self.group.count, self.gate, &allocs);
        seating.surplus.iter().for_each(|seat| self.dismiss(seat));

        let mut outdated = self.update_in_place(&seating, upgrades);
        if self.gate.phase == Phase::Opening && outdated.is_empty() {
            self.gate.canaries = 0;
        }
        if !self.gate.holds_back() {
            // What failed under a higher count starts again within the present one.
            let count = self.group.count;
            let stray = |seat: &mut Seat<'a>| {
                seat.index >= count && !seat.is_filled() && upgrades.is_outdated(seat.alloc)
            };
            seating.seats.extract_if(.., stray).for_each(|seat| self.dismiss(&seat));
        }
        for seat in seating.seats.iter().chain(&seating.canaries) {
            self.repair(seat);
        }
        self.fill_vacancies(&seating);
        self.add_canaries(&seating, &outdated);

        // What is down already goes first, since disturbing it costs no capacity.
        outdated.sort_by_key(|upgrade| is_serving(upgrade.alloc));
        let turn = self.allowance(&seating).min(outdated.len());
        outdated.iter().take(turn).for_each(|upgrade| self.carry_out(upgrade));
        self.updates.ignore += (outdated.len() - turn) as u32;
        if !self.gate.is_halted() {
            self.intent.later.extend(outdated.into_iter().skip(turn));
        }

        let healthy = seating.seats.iter().filter(|seat| self.is_proven(seat)).count();
        let complete = self.gate.canaries == 0 && healthy >= self.group.count as usize;
        self.intent.updates.insert(self.group.name.clone(), self.updates);
        Outcome { canaries: self.gate.canaries, rolled_out: complete || self.gate.phase == Phase::Free }
    }

    /// Ends one of each allocation that has returned and its stand-in, and gives all that are left.
    fn reunite(&mut self, allocs: &[&'a Allocation]) -> Vec<&'a Allocation> {
        let mut left = allocs.to_vec();
        for loser in reunion::losers(self.state, self.group, allocs) {
            left.retain(|alloc| alloc.id != loser.id);
            let ending = if super::is_lost(self.state, loser) { Ending::Lost } else { Ending::Reconnected };
            self.intent.stops.push((loser, ending));
            self.updates.stop += u32::from(!loser.is_terminal());
        }
        let winners = left.iter().filter(|alloc| reunion::has_returned(self.state, alloc));
        self.intent.reinstated.extend(winners.map(|alloc| alloc.id));
        left
    }

    fn dismiss(&mut self, seat: &Seat<'a>) {
        let ending = if let Standing::Leaving(ending) = seat.standing { ending } else { Ending::NotNeeded };
        self.intent.stops.push((seat.alloc, ending));
        self.updates.stop += u32::from(!seat.alloc.is_terminal());
    }

    /// Moves to the current version whatever can take it undisturbed. The rest must wait for their turn.
    fn update_in_place(&mut self, seating: &Seating<'a>, upgrades: &mut Upgrades<'a>) -> Vec<Upgrade<'a>> {
        let allowed = self.gate.phase == Phase::Opening || !self.gate.holds_back();
        let mut outdated = Vec::new();
        for seat in seating.seats.iter().chain(&seating.canaries).filter(|seat| seat.is_filled()) {
            match upgrades.is_outdated(seat.alloc).then(|| upgrades.judge(seat.alloc)) {
                None => self.updates.ignore += 1,
                Some(upgrade) if allowed && upgrade.effect() <= Effect::InPlace => self.carry_out(&upgrade),
                Some(upgrade) => outdated.push(upgrade),
            }
        }
        outdated
    }

    fn repair(&mut self, seat: &Seat<'a>) {
        match seat.standing {
            Standing::Live | Standing::Done => {}
            Standing::Failed => self.reschedule(seat),
            Standing::Away => self.stand_in(seat),
            Standing::Leaving(ending) if self.is_abandoned(seat.alloc) => {
                self.intent.stops.push((seat.alloc, ending));
                self.updates.stop += 1;
            }
            Standing::Leaving(ending) => {
                self.intent.stops.push((seat.alloc, ending));
                if ending == Ending::Migrated {
                    self.updates.migrate += 1;
                } else {
                    self.updates.stop += u32::from(!seat.alloc.is_terminal());
                    self.updates.place += 1;
                }
                let request = self.successor(seat.index, seat.alloc);
                self.intent.requests.push(request);
            }
        }
    }

    /// A newer version has yet to run, so it does take the place.
    fn is_abandoned(&self, alloc: &Allocation) -> bool {
        alloc.is_abandoned() && alloc.spec.job_modify_index == self.version.index
    }

    fn stand_in(&mut self, seat: &Seat<'a>) {
        match reschedule::stand_in_due(self.state, seat.alloc, self.group) {
            Some(due) if due <= self.now => {
                self.updates.place += 1;
                let request = self.successor(seat.index, seat.alloc);
                self.intent.requests.push(request);
            }
            due => {
                self.intent.postponed.extend(due.map(|due| (seat.alloc, due)));
                self.updates.ignore += 1;
            }
        }
    }

    fn reschedule(&mut self, seat: &Seat<'a>) {
        let alloc = seat.alloc;
        let mut request =
            Request { ends_previous: Some(Ending::Rescheduled), ..self.successor(seat.index, alloc) };
        // A new version may be the cure, so it starts at once and with a clean record.
        if request.version.index == alloc.spec.job_modify_index {
            let policy = request.group.reschedule_policy.as_ref();
            let unproven =
                self.gate.is_halted() && self.gate.includes(alloc) && alloc.healthy() != Some(true);
            let due = match policy {
                _ if alloc.desired_transition.force_reschedule == Some(true) => Some(self.now),
                Some(policy) if !unproven => reschedule::due(self.state, alloc, policy),
                _ => None,
            };
            if due.is_none_or(|due| due > self.now) {
                self.intent.postponed.extend(due.map(|due| (alloc, due)));
                self.updates.reschedule_later += u32::from(due.is_some());
                self.updates.ignore += 1;
                return;
            }
            request.tracker = Some(reschedule::tracker(alloc, policy, self.now));
            self.updates.reschedule_now += 1;
        }
        self.updates.place += 1;
        self.intent.requests.push(request);
    }

    /// Fills the lowest free indexes. While the version is held back, only restores what was running before.
    fn fill_vacancies(&mut self, seating: &Seating<'a>) {
        let missing = (self.group.count as usize).saturating_sub(seating.seats.len());
        if missing == 0 {
            return;
        }
        let taken: HashSet<_> = seating.seats.iter().map(|seat| seat.index).collect();
        let requests: Vec<_> = if self.gate.holds_back() {
            let oldest = self.last_stable_version();
            let recent = seating.vacated.iter().filter(|(_, alloc)| alloc.spec.job_version >= oldest);
            let free = recent.filter(|(index, _)| !taken.contains(index));
            free.take(missing).map(|(index, alloc)| self.successor(*index, alloc)).collect()
        } else {
            let request =
                |index| Request { previous: seating.vacated.get(&index).copied(), ..self.request(index) };
            (0..self.group.count).filter(|index| !taken.contains(index)).take(missing).map(request).collect()
        };
        self.updates.place += requests.len() as u32;
        self.intent.requests.extend(requests);
    }

    fn last_stable_version(&self) -> u64 {
        let job = self.state.jobs().get(&JobKey::of(&self.version.spec));
        job.and_then(|job| job.versions().find(|version| version.stable)).map_or(0, |version| version.version)
    }

    /// Canaries take the names of the allocations that they will replace, and then names that are free.
    fn add_canaries(&mut self, seating: &Seating<'a>, outdated: &[Upgrade<'a>]) {
        let missing = (self.gate.canaries as usize).saturating_sub(seating.canaries.len());
        if missing == 0 || self.gate.is_halted() {
            return;
        }
        let indexes = |seats: &[Seat<'_>]| seats.iter().map(|seat| seat.index).collect::<HashSet<_>>();
        let (seated, tried) = (indexes(&seating.seats), indexes(&seating.canaries));
        let free = (0..u32::MAX).filter(|index| !seated.contains(index));
        let replaced = outdated.iter().map(|upgrade| upgrade.alloc.name_index());
        let names = replaced.chain(free).filter(|index| !tried.contains(index));
        for index in names.take(missing) {
            let request = Request { canary: true, ..self.request(index) };
            self.intent.requests.push(request);
            self.updates.canary += 1;
        }
    }

    /// How many running allocations may be reloaded, restarted or replaced now.
    fn allowance(&self, seating: &Seating<'a>) -> usize {
        if self.gate.phase == Phase::Free {
            return usize::MAX;
        }
        let mut members = seating.seats.iter().filter(|seat| self.gate.includes(seat.alloc));
        if self.gate.holds_back() || members.any(|seat| is_suspect(seat.alloc)) {
            return 0;
        }
        let updated: HashSet<_> = self.intent.in_place.iter().map(|(alloc, _)| *alloc).collect();
        // An outdated allocation that is down is left out, or it could keep its own replacement from starting.
        let settled = |seat: &&Seat<'a>| match seat.standing {
            Standing::Live if self.gate.includes(seat.alloc) => self.is_proven(seat),
            Standing::Live => !updated.contains(&seat.alloc.id) || is_at_rest(seat.alloc),
            // One node that stays away must not hold up the rest.
            Standing::Away => reschedule::stand_in_due(self.state, seat.alloc, self.group).is_none(),
            _ => false,
        };
        let under_way =
            (self.group.count as usize).saturating_sub(seating.seats.iter().filter(settled).count());
        (self.gate.max_parallel as usize).saturating_sub(under_way)
    }

    fn is_proven(&self, seat: &Seat<'_>) -> bool {
        seat.standing == Standing::Live
            && self.gate.includes(seat.alloc)
            && seat.alloc.healthy() == Some(true)
    }

    /// Short of a replacement, the allocation is only given the version. Its node works out what each task needs.
    fn carry_out(&mut self, upgrade: &Upgrade<'a>) {
        let (alloc, effect) = (upgrade.alloc, upgrade.effect());
        if effect == Effect::Replace {
            let request = self.request(alloc.name_index());
            self.intent.requests.push(Request {
                previous: Some(alloc),
                ends_previous: Some(Ending::Updated),
                ..request
            });
        } else {
            self.intent.in_place.push((alloc.id, self.gate.joinable()));
        }
        upgrade.count_in(&mut self.updates);
        self.intent.upgraded.push(upgrade.clone());
    }

    fn request(&self, index: u32) -> Request<'a> {
        Request {
            version: self.version,
            group: self.group,
            index,
            node: None,
            previous: None,
            ends_previous: None,
            tracker: None,
            deployment: self.gate.joinable(),
            canary: false,
        }
    }

    /// What takes the place of an allocation that has ended or must.
    fn successor(&self, index: u32, alloc: &'a Allocation) -> Request<'a> {
        let request = Request { previous: Some(alloc), canary: alloc.is_canary(), ..self.request(index) };
        let stays_behind = self.gate.holds_back() && alloc.spec.job_modify_index != self.version.index;
        let earlier = self.state.version_of(alloc).filter(|_| stays_behind);
        match earlier.and_then(|version| Some((version, version.spec.group(&self.group.name)?))) {
            Some((version, group)) => Request { version, group, deployment: None, ..request },
            None => request,
        }
    }
}

pub(super) fn is_serving(alloc: &Allocation) -> bool {
    alloc.client_status == ClientStatus::Running && alloc.healthy() != Some(false)
}

/// One that has yet to prove itself in an earlier deployment may be in the middle of a restart.
pub(super) fn is_at_rest(alloc: &Allocation) -> bool {
    is_serving(alloc) && (alloc.deployment_id.is_none() || alloc.healthy().is_some())
}

/// Whether it casts doubt on its version: it is unhealthy, or stands in for one that failed and has yet to do better.
pub(super) fn is_suspect(alloc: &Allocation) -> bool {
    alloc.client_status == ClientStatus::Failed
        || alloc.healthy().map_or(!reschedule::history(alloc).is_empty(), |healthy| !healthy)
}
