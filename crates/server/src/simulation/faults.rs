//! What goes wrong, and how it ends. All is mended when the storm is over, except for a node that is gone for good.

use rand::RngExt;

use super::Millis;
use super::replication::SERVERS;
use super::tally::Seen;
use super::world::{Event, STORM, World};

#[derive(Clone, Copy, Debug)]
pub(super) enum Trouble {
    ServerDown(usize),
    ServerCutOff(usize),
    NodeDown(usize),
    NodeCutOff(usize),
}

impl World {
    pub(super) fn strike(&mut self) {
        let any = self.random.random_range(0..SERVERS);
        let server = if self.one_in(2) { self.cluster.elected } else { any };
        let node = self.random.random_range(0..self.machines.len());
        match self.random.random_range(0..10) {
            0 | 1 => self.cause(Trouble::ServerDown(server)),
            2 => self.cause(Trouble::ServerCutOff(server)),
            3 | 4 => self.cause(Trouble::NodeDown(node)),
            5 | 6 => self.cause(Trouble::NodeCutOff(node)),
            7 => self.hang_up(node),
            _ => self.fail_task(node),
        }
    }

    /// Faults at random times seldom meet a write on its way, so some are aimed at one.
    pub(super) fn strike_under_load(&mut self) {
        if self.mishap(60) {
            self.after(0..2, Event::Ambush);
        }
    }

    pub(super) fn ambush(&mut self) {
        let leader = self.cluster.elected;
        let trouble =
            if self.one_in(2) { Trouble::ServerDown(leader) } else { Trouble::ServerCutOff(leader) };
        self.cause(trouble);
    }

    fn cause(&mut self, trouble: Trouble) {
        let servers = &self.cluster.servers;
        let longest: Millis = match trouble {
            Trouble::ServerDown(server) if !servers[server].is_down => {
                if self.one_in(2) {
                    self.take_snapshot(server);
                }
                self.crash(server);
                self.review_leadership();
                10_000
            }
            Trouble::ServerCutOff(server) if !servers[server].is_cut_off => {
                self.cluster.servers[server].is_cut_off = true;
                self.saw(Seen::Partition);
                self.review_leadership();
                6000
            }
            Trouble::NodeDown(node) | Trouble::NodeCutOff(node) if self.machines[node].is_present() => {
                self.leave(node, matches!(trouble, Trouble::NodeDown(_)));
                45_000
            }
            _ => return,
        };
        self.trace(format_args!("fault: {trouble:?}"));
        if !(matches!(trouble, Trouble::NodeDown(1..)) && self.one_in(4)) {
            self.after(0..longest.min(STORM.saturating_sub(self.elapsed()) + 1), Event::Mend(trouble));
        }
    }

    pub(super) fn mend(&mut self, trouble: Trouble) {
        self.trace(format_args!("mended: {trouble:?}"));
        match trouble {
            Trouble::ServerDown(server) => self.restart(server),
            Trouble::ServerCutOff(server) => self.cluster.servers[server].is_cut_off = false,
            Trouble::NodeDown(node) | Trouble::NodeCutOff(node) => return self.come_back(node),
        }
        self.review_leadership();
    }
}
