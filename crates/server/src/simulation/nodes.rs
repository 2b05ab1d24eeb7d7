//! Nodes and their sessions. A session keeps its messages in order, and loses those on their way when it ends.

use std::sync::Arc;

use rand::RngExt;
use yurta_model::{AllocReport, Node, NodeAddress, NodeNetwork, NodeStatus};
use yurta_rpc::Assignments;
use yurta_state::Op;

use super::Millis;
use super::host::{Leader, Written};
use super::jobs::STATIC_PORT;
use super::plants::Plant;
use super::replication::Asker;
use super::tally::Seen;
use super::tasks::Tasks;
use super::world::{Event, World};
use crate::WriteError;
use crate::leader::{Heartbeats, Host};
use crate::nodes::Told;
use crate::tests::fixtures;

pub(super) enum NodeEvent {
    Dial,
    /// Time passes for its tasks.
    Tend,
    /// A message of the session with this number arrives.
    Deliver(u64, Message),
}

pub(super) enum Message {
    Heartbeat,
    Assignments(Assignments),
    Reports(Vec<AllocReport>),
}

/// A write that a session has made for its node.
pub(super) struct Errand {
    node: usize,
    session: u64,
    /// `None` for its registration.
    reports: Option<Vec<AllocReport>>,
}

struct Session {
    number: u64,
    leader: Arc<Leader>,
    latency: Millis,
    /// Once the node is registered.
    told: Option<Told>,
}

pub(super) struct Machine {
    /// What it really has.
    pub node: Node,
    pub tasks: Tasks,
    pub is_down: bool,
    /// Since when it has been up and within reach, if it is.
    pub present_since: Option<Millis>,
    session: Option<Session>,
    sessions: u64,
}

impl Machine {
    /// A small one, so that jobs compete for its memory and its ports.
    pub(super) fn new(number: usize) -> Self {
        let mut node = Node { name: format!("node{number}"), ..fixtures::node(number as u128 + 1) };
        let address = format!("192.0.2.{}", number + 1);
        let addresses = vec![NodeAddress { alias: "default".into(), address, ..NodeAddress::default() }];
        let resources = &mut node.node_resources;
        resources.node_networks =
            vec![NodeNetwork { mode: "host".into(), addresses, ..NodeNetwork::default() }];
        (resources.min_dynamic_port, resources.max_dynamic_port) = (STATIC_PORT, STATIC_PORT + 2);
        Self {
            node,
            tasks: Tasks::default(),
            is_down: false,
            present_since: Some(0),
            session: None,
            sessions: 0,
        }
    }

    pub(super) fn is_present(&self) -> bool {
        self.present_since.is_some()
    }

    fn session(&mut self, number: u64) -> Option<&mut Session> {
        self.session.as_mut().filter(|session| session.number == number)
    }
}

fn hear(leader: &Leader, node: &Node) {
    let patience = Heartbeats::patience(&leader.config, leader.config.min_heartbeat_ttl);
    leader.heartbeats.heard(node.id, patience);
}

impl World {
    pub(super) fn on_node(&mut self, node: usize, event: NodeEvent) {
        match event {
            NodeEvent::Dial => self.dial(node),
            NodeEvent::Tend => self.tend(node),
            NodeEvent::Deliver(session, message) => self.deliver(node, session, message),
        }
    }

    fn dial(&mut self, node: usize) {
        let machine = &mut self.machines[node];
        if machine.session.is_some() || !machine.is_present() {
            return;
        }
        let Some(leader) = self.cluster.leader() else {
            return self.after(500..1000, Event::Node(node, NodeEvent::Dial));
        };
        machine.sessions += 1;
        let (number, latency) = (machine.sessions, self.random.random_range(1..400));
        machine.session = Some(Session { number, leader, latency, told: None });
        let op = fixtures::register_node(machine.node.clone());
        self.write(op, Asker::Node(Errand { node, session: number, reports: None }));
    }

    fn send(&mut self, node: usize, wait: Millis, message: Message) {
        if let Some(Session { number, latency, told: Some(_), .. }) = self.machines[node].session {
            let delay = wait + latency;
            self.after(delay..delay + 1, Event::Node(node, NodeEvent::Deliver(number, message)));
        }
    }

    fn beat(&mut self, node: usize) {
        if let Some(Session { leader, latency, .. }) = &self.machines[node].session {
            let interval = leader.config.min_heartbeat_ttl.as_millis() as Millis;
            self.send(node, interval - latency, Message::Heartbeat);
        }
    }

    pub(super) fn send_reports(&mut self, node: usize, reports: Vec<AllocReport>) {
        if reports.is_empty() {
            return;
        }
        if self.mishap(15) {
            self.saw(Seen::RepeatedMessage);
            self.send(node, 0, Message::Reports(reports.clone()));
        }
        self.send(node, 0, Message::Reports(reports));
    }

    fn deliver(&mut self, node: usize, session: u64, message: Message) {
        if !matches!(message, Message::Heartbeat)
            && self.machines[node].session(session).is_some()
            && self.mishap(40)
        {
            self.hang_up(node);
        }
        let machine = &mut self.machines[node];
        let Some(leader) = machine.session(session).map(|session| session.leader.clone()) else {
            return self.saw(Seen::LostMessage);
        };
        let id = machine.node.id;
        let is_ready =
            leader.snapshot().nodes().get(&id).is_some_and(|node| node.status == NodeStatus::Ready);
        match message {
            Message::Assignments(assignments) => self.take_assignments(node, assignments),
            // It was marked down or purged, and must register again.
            _ if !is_ready => self.hang_up(node),
            Message::Heartbeat => {
                if self.plant != Some(Plant::IgnoreHeartbeats) {
                    hear(&leader, &machine.node);
                }
                self.beat(node);
            }
            Message::Reports(reports) => {
                hear(&leader, &machine.node);
                // A deposed leader commits nothing, and ends the session when it finds out.
                if self.cluster.leader().is_some_and(|present| present.term == leader.term) {
                    let errand = Errand { node, session, reports: Some(reports.clone()) };
                    self.write(Op::ReportAllocs { node: id, reports }, Asker::Node(errand));
                }
            }
        }
    }

    pub(super) fn answer_node(&mut self, Errand { node, session, reports }: Errand, written: Written) {
        let machine = &mut self.machines[node];
        // The leader carries on with a registration whose node has gone.
        if let Some(leader) = self.cluster.leader()
            && reports.is_none()
            && matches!(written, Ok(_) | Err(WriteError::Unknown(_)))
        {
            hear(&leader, &machine.node);
        }
        let id = machine.node.id;
        let Some(session) = machine.session(session) else { return };
        match (written, reports) {
            (Err(_), _) => self.hang_up(node),
            (Ok(_), Some(reports)) => machine.tasks.note_recorded(&reports),
            (Ok(_), None) => {
                session.told = Some(Told::nothing(id));
                let reports = machine.tasks.unrecorded();
                self.send_reports(node, reports);
                self.beat(node);
            }
        }
    }

    /// Each session tells its node what its leader has come to know.
    pub(super) fn assign(&mut self) {
        for node in 0..self.machines.len() {
            if let Some(Session { leader, told: Some(told), .. }) = &mut self.machines[node].session {
                for message in told.catch_up(&leader.snapshot()) {
                    self.send(node, 0, Message::Assignments(message));
                }
            }
        }
    }

    pub(super) fn hang_up(&mut self, node: usize) {
        if self.machines[node].session.take().is_some() {
            self.trace(format_args!("the session of node{node} ends"));
            self.after(100..1000, Event::Node(node, NodeEvent::Dial));
        }
    }

    pub(super) fn end_sessions(&mut self, term: u64) {
        for node in 0..self.machines.len() {
            if self.machines[node].session.as_ref().is_some_and(|session| session.leader.term == term) {
                self.hang_up(node);
            }
        }
    }

    /// The tasks of a node that is only cut off run on.
    pub(super) fn leave(&mut self, node: usize, is_down: bool) {
        self.hang_up(node);
        (self.machines[node].present_since, self.machines[node].is_down) = (None, is_down);
    }

    pub(super) fn come_back(&mut self, node: usize) {
        if std::mem::take(&mut self.machines[node].is_down) && self.one_in(2) {
            self.fail_task(node);
        }
        self.machines[node].present_since = Some(self.elapsed());
        self.plan_tending(node);
        self.dial(node);
    }
}
