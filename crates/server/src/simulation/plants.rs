//! Bugs that tests plant, to show that each rule catches what it is meant to.

use std::sync::Arc;

use yurta_state::{Command, LedgerOp, Op};

use super::jobs::STATIC_PORT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Plant {
    /// The leader answers before a majority has the write.
    AcknowledgeEarly,
    /// A follower lets its own clock into the state.
    ApplyByOwnClock,
    /// The servers count more memory than a node has.
    InflateNodes,
    /// Every plan gives out the same port, and gets past the check for collisions.
    ReusePort,
    /// A launch does not use up its tick.
    ForgetTicks,
    IgnoreHeartbeats,
    /// The ledger takes a new token for one that is owed.
    OweAtOnce,
    /// What nodes report wakes no loop.
    MissWakeUps,
}

impl Plant {
    /// A command, as the bug leaves it.
    pub(super) fn tamper(plant: Option<Self>, mut command: Command) -> Command {
        match (plant, &mut command.op) {
            (Some(Self::InflateNodes), Op::RegisterNode { node, .. }) => {
                node.node_resources.memory.memory_mb *= 2
            }
            (Some(Self::ReusePort), Op::ApplyPlan(plan)) => {
                for alloc in &mut plan.place {
                    let shared = &mut Arc::make_mut(&mut alloc.allocated_resources).shared;
                    shared.ports.iter_mut().for_each(|port| port.value = STATIC_PORT);
                    for port in shared.networks.iter_mut().flat_map(|network| &mut network.dynamic_ports) {
                        (port.value, port.ignore_collision) = (STATIC_PORT, true);
                    }
                }
            }
            (Some(Self::ForgetTicks), Op::LaunchPeriodic { tick, .. }) => *tick = None,
            (Some(Self::OweAtOnce), Op::Ledger(LedgerOp::Record(token))) => token.released = true,
            _ => {}
        }
        command
    }
}
