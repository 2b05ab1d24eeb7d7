//! Three servers, and a model of what Raft promises them.
//!
//! There is one committed log. A leader adds to it only while it reaches a majority, and the next leader inherits any
//! first part of what was still on its way. A leader that is cut off goes on deciding for a while, to no effect.

use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand::seq::IteratorRandom;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use yurta_config::ServerConfig;
use yurta_model::Timestamp;
use yurta_state::{Command, Op, Outcome, State, apply};

use super::Random;
use super::host::{Leader, Request, Written};
use super::nodes::Errand;
use super::operator::Order;
use super::plants::Plant;
use super::rules::Rule;
use super::tally::{Seen, describe};
use super::world::{Event, World};
use crate::WriteError;
use crate::consensus::Proposal;
use crate::view::View;

pub(super) const SERVERS: usize = 3;

pub(super) enum ServerEvent {
    Election,
    /// A majority has stored the leader's entries up to this position in the log.
    Stored {
        term: u64,
        end: usize,
    },
    /// A leader that has been out of touch gives up.
    Doubt {
        term: u64,
    },
}

/// Who waits for a write's outcome.
pub(super) enum Asker {
    Loop(oneshot::Sender<Written>),
    Operator(Order),
    Node(Errand),
    Nobody,
}

struct Entry {
    /// As it came back from its encoding. Only the leader that wrote it has the original.
    command: Command,
    outcome: Outcome,
    state: State,
}

#[derive(Default)]
pub(super) struct Replica {
    pub is_down: bool,
    pub is_cut_off: bool,
    skew: yurta_job::Duration,
    state: State,
    applied: usize,
    /// How many entries it covers, and the encoded state.
    snapshot: Option<(usize, Vec<u8>)>,
    reign: Option<(Arc<Leader>, JoinHandle<()>)>,
}

pub(super) struct Cluster {
    pub servers: [Replica; SERVERS],
    /// The winner of the last election. It may be down.
    pub elected: usize,
    term: u64,
    log: Vec<Entry>,
    /// What the leader has taken and not committed.
    tail: Vec<(Command, Asker)>,
    /// How much of the tail was there when the leader lost touch. No other server can have more.
    sent: usize,
    requests: mpsc::UnboundedSender<Request>,
}

/// The defaults, shortened so that a run of minutes sees every timer.
pub(super) fn config() -> ServerConfig {
    let seconds = Duration::from_secs;
    ServerConfig {
        min_heartbeat_ttl: seconds(5),
        heartbeat_grace: seconds(10),
        failover_heartbeat_ttl: seconds(20),
        job_gc_interval: seconds(25),
        job_gc_threshold: seconds(10),
        eval_gc_threshold: seconds(5),
        batch_eval_gc_threshold: seconds(10),
        deployment_gc_threshold: seconds(5),
        node_gc_threshold: seconds(20),
        ..ServerConfig::default()
    }
}

impl Cluster {
    pub(super) fn new(requests: mpsc::UnboundedSender<Request>, random: &mut Random) -> Self {
        let skew = [(); SERVERS].map(|()| yurta_job::Duration::from_millis(random.random_range(-1500..1500)));
        let servers = skew.map(|skew| Replica { skew, ..Replica::default() });
        Self { servers, elected: 0, term: 0, log: Vec::new(), tail: Vec::new(), sent: 0, requests }
    }

    /// The state after the last committed entry.
    pub(super) fn state(&self) -> State {
        self.log.last().map_or_else(State::default, |entry| entry.state.clone())
    }

    /// The winner of the last election, for as long as it believes that it leads.
    pub(super) fn leader(&self) -> Option<Arc<Leader>> {
        self.servers[self.elected].reign.as_ref().map(|(leader, _)| leader.clone())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.can_commit() && self.tail.is_empty()
    }

    fn majority(&self) -> Vec<usize> {
        let in_touch = |&server: &usize| !self.servers[server].is_down && !self.servers[server].is_cut_off;
        let servers: Vec<_> = (0..SERVERS).filter(in_touch).collect();
        if servers.len() > SERVERS / 2 { servers } else { Vec::new() }
    }

    fn can_commit(&self) -> bool {
        self.leader().is_some() && self.majority().contains(&self.elected)
    }
}

impl World {
    pub(super) fn on_server(&mut self, event: ServerEvent) {
        let Cluster { term: present, log, .. } = &self.cluster;
        match event {
            ServerEvent::Election => self.elect(),
            ServerEvent::Stored { term, end } if term == *present && self.cluster.can_commit() => {
                self.commit(end.saturating_sub(log.len()));
            }
            ServerEvent::Doubt { term } if term != *present || !self.cluster.can_commit() => {
                let reigns = |it: &Replica| it.reign.as_ref().is_some_and(|(leader, _)| leader.term == term);
                if let Some(server) = self.cluster.servers.iter().position(reigns) {
                    self.end_reign(server);
                    self.after(500..1500, Event::Server(ServerEvent::Election));
                }
            }
            ServerEvent::Stored { .. } | ServerEvent::Doubt { .. } => {}
        }
    }

    /// What the leader's clock shows.
    pub(super) fn leaders_time(&self) -> Timestamp {
        self.time() + self.cluster.servers[self.cluster.elected].skew
    }

    /// Takes the proposals of a leader's loop.
    pub(super) fn propose(&mut self, term: u64, proposals: Vec<(Proposal, oneshot::Sender<Written>)>) {
        if term != self.cluster.term || self.cluster.leader().is_none() {
            return self.saw(Seen::DeposedProposal);
        }
        let is_turned_away = self.mishap(40);
        for (proposal, asker) in proposals {
            if is_turned_away {
                drop(asker.send(Err(WriteError::Unavailable("a majority is late".into()))));
            } else {
                self.append(proposal.command(), Asker::Loop(asker));
            }
        }
    }

    /// Sends a write to the leader, if there is one.
    pub(super) fn write(&mut self, op: Op, asker: Asker) {
        if self.cluster.leader().is_none() {
            return self.answer(asker, Err(WriteError::Unavailable("there is no leader".into())));
        }
        let command = Command { now: self.leaders_time(), entropy: self.random.random(), op };
        self.append(command, asker);
    }

    fn append(&mut self, command: Command, mut asker: Asker) {
        if self.plant == Some(Plant::AcknowledgeEarly) && matches!(asker, Asker::Operator(_)) {
            self.answer(std::mem::replace(&mut asker, Asker::Nobody), Ok(Default::default()));
        }
        self.cluster.tail.push((command, asker));
        if self.cluster.can_commit() {
            self.cluster.sent = self.cluster.tail.len();
            self.replicate();
            self.strike_under_load();
        }
    }

    fn replicate(&mut self) {
        let Cluster { term, log, tail, .. } = &self.cluster;
        let stored = ServerEvent::Stored { term: *term, end: log.len() + tail.len() };
        let delay = if self.mishap(4) { 100..1500 } else { 2..30 };
        self.after(delay, Event::Server(stored));
    }

    /// Commits the first entries of the tail. Those who wrote them hear of it after readers can see them.
    fn commit(&mut self, count: usize) {
        let entries: Vec<_> = self.cluster.tail.drain(..count).collect();
        self.cluster.sent = self.cluster.sent.saturating_sub(count);
        let outcomes: Vec<_> =
            entries.into_iter().map(|(command, asker)| (self.enter(command), asker)).collect();
        let Some(leader) = self.cluster.leader() else {
            for (_, asker) in outcomes {
                self.saw(Seen::InheritedWrite);
                self.answer(asker, Err(WriteError::Unknown("the leader changed".into())));
            }
            return;
        };
        let is_unnoticed =
            |asker: &Asker| self.plant == Some(Plant::MissWakeUps) && matches!(asker, Asker::Node(_));
        let noticed = outcomes.iter().filter(|(_, asker)| !is_unnoticed(asker));
        let changes = noticed.filter_map(|(outcome, _)| Some(outcome.as_ref().ok()?.changes.as_slice()));
        leader.view.publish(self.cluster.servers[self.cluster.elected].state.clone(), changes);
        for (outcome, asker) in outcomes {
            self.answer(asker, outcome.map_err(WriteError::Refused));
        }
        self.assign();
    }

    /// Adds a command to the log, applies it on the leader, and checks what it did.
    fn enter(&mut self, proposed: Command) -> Outcome {
        let command = Plant::tamper(self.plant, proposed.clone());
        let bytes = rmp_serde::to_vec_named(&command).unwrap();
        let (stored, before) = (rmp_serde::from_slice(&bytes).unwrap(), self.cluster.state());
        let server = &mut self.cluster.servers[self.cluster.elected];
        let outcome = apply(&mut server.state, command);
        server.applied += 1;
        let state = server.state.clone();
        self.trace(describe(&proposed, &outcome, &state));
        self.report.tally.count_write(&proposed.op, &outcome, &before, &state);
        self.check_write(&proposed, &outcome, &state);
        self.report.log.push(bytes);
        self.cluster.log.push(Entry { command: stored, outcome: outcome.clone(), state });
        outcome
    }

    fn answer(&mut self, asker: Asker, written: Written) {
        match asker {
            Asker::Loop(sender) => drop(sender.send(written)),
            Asker::Operator(order) => self.answer_operator(order, written),
            Asker::Node(errand) => self.answer_node(errand, written),
            Asker::Nobody => {}
        }
    }

    /// To be called when a server or its network has failed or come back.
    pub(super) fn review_leadership(&mut self) {
        if self.cluster.can_commit() {
            self.cluster.sent = self.cluster.tail.len();
            return self.replicate();
        }
        self.after(500..1500, Event::Server(ServerEvent::Election));
        self.after(2900..3000, Event::Server(ServerEvent::Doubt { term: self.cluster.term }));
    }

    fn elect(&mut self) {
        let winner = self.cluster.majority().into_iter().choose(&mut self.random);
        let Some(winner) = winner.filter(|_| !self.cluster.can_commit()) else { return };
        self.trace(format_args!("server {winner} is elected"));
        self.saw(Seen::Election);
        self.end_reign(winner);
        (self.cluster.elected, self.cluster.term) = (winner, self.cluster.term + 1);
        self.catch_up(winner, self.cluster.log.len());
        let inherited = self.random.random_range(0..=self.cluster.sent);
        self.commit(inherited);
        self.cluster.sent = 0;
        for (_, asker) in std::mem::take(&mut self.cluster.tail) {
            self.saw(Seen::DiscardedWrite);
            self.answer(asker, Err(WriteError::Unknown("the leader changed".into())));
        }
        let state = self.cluster.servers[winner].state.clone();
        self.check_promises(&state);
        let leader = Arc::new(Leader {
            term: self.cluster.term,
            config: config(),
            view: Arc::new(View::new(state)),
            heartbeats: Default::default(),
            world: self.cluster.requests.clone(),
        });
        let loops = leader.clone().start(self.leaders_time(), self.random.random());
        self.cluster.servers[winner].reign = Some((leader, loops));
    }

    fn end_reign(&mut self, server: usize) {
        self.check_loops(server);
        if let Some((leader, loops)) = self.cluster.servers[server].reign.take() {
            self.trace(format_args!("server {server} no longer leads"));
            loops.abort();
            self.end_sessions(leader.term);
        }
    }

    pub(super) fn check_loops(&mut self, server: usize) {
        if self.cluster.servers[server].reign.as_ref().is_some_and(|(_, loops)| loops.is_finished()) {
            self.broke(Rule::NoPanic, format!("the loops of server {server} have panicked"));
        }
    }

    /// Has a server apply the log up to `end`, and compares each outcome and its state with the leader's of that time.
    fn catch_up(&mut self, number: usize, end: usize) {
        let Cluster { servers, log, .. } = &mut self.cluster;
        let server = &mut servers[number];
        let mut agrees = true;
        for entry in &log[server.applied..end] {
            let mut command = entry.command.clone();
            if self.plant == Some(Plant::ApplyByOwnClock) {
                command.now = command.now + server.skew;
            }
            agrees &= apply(&mut server.state, command) == entry.outcome;
        }
        server.applied = end;
        if !(agrees && log[..end].last().is_none_or(|entry| entry.state == server.state)) {
            self.broke(Rule::ReplicasAgree, format!("server {number} differs after {end} entries"));
        }
    }

    /// Brings every server to the end of the log, and checks it.
    pub(super) fn compare_replicas(&mut self) {
        for server in 0..SERVERS {
            self.catch_up(server, self.cluster.log.len());
            self.check_promises(&self.cluster.servers[server].state.clone());
        }
    }

    /// A server takes a snapshot at any point since its last.
    pub(super) fn take_snapshot(&mut self, number: usize) {
        let end = self.random.random_range(self.cluster.servers[number].applied..=self.cluster.log.len());
        self.catch_up(number, end);
        let server = &mut self.cluster.servers[number];
        server.snapshot = Some((end, rmp_serde::to_vec_named(&server.state).unwrap()));
    }

    pub(super) fn crash(&mut self, server: usize) {
        self.end_reign(server);
        self.cluster.servers[server].is_down = true;
    }

    /// A server starts from its own snapshot, or is sent the newest that any has. The log gives it the rest.
    pub(super) fn restart(&mut self, number: usize) {
        if self.one_in(3) {
            let snapshots = self.cluster.servers.iter().filter_map(|server| server.snapshot.as_ref());
            self.cluster.servers[number].snapshot = snapshots.max_by_key(|(end, _)| *end).cloned();
        }
        let server = &mut self.cluster.servers[number];
        let decoded =
            server.snapshot.as_ref().map(|(end, bytes)| (*end, rmp_serde::from_slice(bytes).unwrap()));
        let (end, state) = decoded.unwrap_or_default();
        (server.applied, server.state, server.is_down) = (end, state, false);
        self.saw(if end == 0 { Seen::RestartFromLog } else { Seen::RestartFromSnapshot });
        self.catch_up(number, end);
    }
}
