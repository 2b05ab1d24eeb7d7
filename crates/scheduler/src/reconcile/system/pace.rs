//! How many of a system job's nodes take a new version at a time.

use yurta_job::{Effect, TaskGroup};
use yurta_model::Allocation;

use super::Sweep;
use super::survey::Survey;
use crate::reconcile::gate::{Gate, Phase};
use crate::reconcile::group::{is_at_rest, is_serving, is_suspect};
use crate::reconcile::{Ending, Request, Upgrade};

/// How many canaries must be promoted. In a system job `canary` is a percentage of the nodes, and each canary
/// takes the place of the old allocation on its node, so there cannot be more than there are of those.
pub(super) fn canaries(gate: Gate, nodes: u32, survey: &Survey<'_>) -> u32 {
    let wanted = match gate.phase {
        Phase::Opening => nodes.saturating_mul(gate.canaries.min(100)).div_ceil(100),
        _ => gate.canaries,
    };
    let replaceable = survey.outdated.iter().filter(|upgrade| upgrade.effect() == Effect::Replace).count();
    wanted.min((running_canaries(gate, survey) + replaceable) as u32)
}

fn running_canaries(gate: Gate, survey: &Survey<'_>) -> usize {
    survey.current.iter().filter(|alloc| alloc.is_canary() && gate.includes(alloc)).count()
}

impl<'a> Sweep<'a> {
    pub(super) fn upgrade(&mut self, group: &'a TaskGroup, gate: Gate, survey: Survey<'a>) {
        let missing_canaries = (gate.canaries as usize).saturating_sub(running_canaries(gate, &survey));
        let may_spread = gate.phase == Phase::Opening || !gate.holds_back();
        let (quiet, mut outdated): (Vec<_>, Vec<_>) = survey
            .outdated
            .into_iter()
            .partition(|upgrade| may_spread && upgrade.effect() <= Effect::InPlace);
        let members = || survey.current.iter().copied().filter(|alloc| gate.includes(alloc));
        let under_way = members().filter(|alloc| alloc.healthy() != Some(true)).count()
            + quiet.iter().filter(|upgrade| !is_at_rest(upgrade.alloc)).count();
        let mut turns = match gate.phase {
            Phase::Free => usize::MAX,
            _ if gate.is_halted() || members().any(is_suspect) => 0,
            _ => (gate.max_parallel as usize).saturating_sub(under_way),
        };
        let as_canary = gate.canaries > 0;
        if as_canary {
            turns = turns.min(missing_canaries);
        }
        quiet.into_iter().for_each(|upgrade| self.carry_out(group, gate, upgrade, false));
        // Only a replacement can be a canary. What is down already goes first, since that costs no capacity.
        outdated.sort_by_key(|it| {
            (as_canary && it.effect() < Effect::Replace, is_serving(it.alloc), it.alloc.node_id)
        });
        let later = outdated.split_off(turns.min(outdated.len()));
        outdated.into_iter().for_each(|upgrade| self.carry_out(group, gate, upgrade, as_canary));
        self.updates(group).ignore += later.len() as u32;
        if !gate.is_halted() {
            self.intent.later.extend(later);
        }
    }

    fn carry_out(&mut self, group: &'a TaskGroup, gate: Gate, upgrade: Upgrade<'a>, canary: bool) {
        let alloc: &'a Allocation = upgrade.alloc;
        if upgrade.effect() == Effect::Replace {
            let (previous, ends_previous) = (Some(alloc), Some(Ending::Updated));
            let request = Request {
                index: alloc.name_index(),
                previous,
                ends_previous,
                canary,
                ..self.request(group, gate, alloc.node_id)
            };
            self.intent.requests.push(request);
        } else {
            self.intent.in_place.push((alloc.id, gate.joinable()));
        }
        self.updates(group).canary += u32::from(canary);
        upgrade.count_in(self.updates(group));
        self.intent.upgraded.push(upgrade);
    }
}
