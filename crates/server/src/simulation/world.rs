//! One run: everything that exists in it, and what happens next.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use tokio::sync::mpsc;
use tokio::time::Instant;
use yurta_model::Timestamp;

use super::faults::Trouble;
use super::host::Request;
use super::nodes::{Machine, NodeEvent};
use super::operator::{Operator, Order};
use super::plants::Plant;
use super::replication::{Cluster, ServerEvent};
use super::rules::{Memory, Rule, Violation};
use super::tally::{Seen, Tally};
use super::{Millis, Random};

/// The operator and the faults are at work until this time.
pub(super) const STORM: Millis = 60_000;
const ORDERS: usize = 12;
const FAULTS: usize = 7;
/// 2030-01-01, at the start of every run.
const EPOCH: Timestamp = Timestamp(1_893_456_000_000_000_000);

pub(super) enum Event {
    Server(ServerEvent),
    Node(usize, NodeEvent),
    /// The operator thinks of something.
    Whim,
    Retry(Order),
    Fault,
    /// A fault that is aimed at the leader.
    Ambush,
    Mend(Trouble),
    Inspect,
}

pub(super) struct World {
    pub random: Random,
    pub plant: Option<Plant>,
    pub cluster: Cluster,
    pub machines: Vec<Machine>,
    pub operator: Operator,
    pub memory: Memory,
    pub report: Report,
    pub is_over: bool,
    is_traced: bool,
    start: Instant,
    /// By time, and then in the order of planning.
    agenda: BTreeMap<(Millis, u64), Event>,
    planned: u64,
}

/// What came of a run.
#[derive(Default, PartialEq)]
pub(super) struct Report {
    pub violation: Option<Violation>,
    pub tally: Tally,
    /// Each committed command, as it would be stored.
    pub log: Vec<Vec<u8>>,
}

/// Plays a seed to its end. With `is_traced` it prints all that happens.
pub(super) fn run(seed: u64, plant: Option<Plant>, is_traced: bool) -> Report {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(async {
        let (sender, requests) = mpsc::unbounded_channel();
        let mut random = Random::seed_from_u64(seed);
        let world = World {
            cluster: Cluster::new(sender, &mut random),
            machines: (0..random.random_range(2..=4)).map(Machine::new).collect(),
            random,
            plant,
            operator: Operator::default(),
            memory: Memory::default(),
            report: Report::default(),
            is_over: false,
            is_traced,
            start: Instant::now(),
            agenda: BTreeMap::new(),
            planned: 0,
        };
        world.play(requests).await
    })
}

impl World {
    async fn play(mut self, mut requests: mpsc::UnboundedReceiver<Request>) -> Report {
        self.begin();
        while !self.is_over {
            let &(due, _) = self.agenda.first_key_value().expect("an inspection is always planned").0;
            tokio::select! {
                biased;
                Some(request) = requests.recv() => match request {
                    Request::Propose { term, proposals } => self.propose(term, proposals),
                    Request::Revoke(key, answer) => drop(answer.send(self.revoke(key))),
                },
                () = tokio::time::sleep_until(self.start + Duration::from_millis(due)) => {
                    let (_, event) = self.agenda.pop_first().unwrap();
                    self.handle(event);
                }
            }
        }
        self.report
    }

    fn begin(&mut self) {
        self.handle(Event::Server(ServerEvent::Election));
        self.configure();
        for node in 0..self.machines.len() {
            self.after(0..1000, Event::Node(node, NodeEvent::Dial));
        }
        (0..3).for_each(|_| self.after(0..3000, Event::Whim));
        (0..ORDERS).for_each(|_| self.after(0..STORM, Event::Whim));
        (0..FAULTS).for_each(|_| self.after(0..STORM, Event::Fault));
        self.after(STORM + 10_000..STORM + 11_000, Event::Inspect);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Server(event) => self.on_server(event),
            Event::Node(node, event) => self.on_node(node, event),
            Event::Whim => self.act(),
            Event::Retry(order) => self.submit(order),
            Event::Fault => self.strike(),
            Event::Ambush => self.ambush(),
            Event::Mend(trouble) => self.mend(trouble),
            Event::Inspect => self.inspect(),
        }
    }

    pub(super) fn elapsed(&self) -> Millis {
        self.start.elapsed().as_millis() as Millis
    }

    /// The true time. Each server's clock is off by a little.
    pub(super) fn time(&self) -> Timestamp {
        EPOCH + yurta_job::Duration::from(self.start.elapsed())
    }

    /// Plans an event, after a delay that is drawn from a range.
    pub(super) fn after(&mut self, delay: Range<Millis>, event: Event) {
        let due = self.elapsed() + self.random.random_range(delay);
        self.planned += 1;
        self.agenda.insert((due, self.planned), event);
    }

    pub(super) fn one_in(&mut self, times: u32) -> bool {
        self.random.random_ratio(1, times)
    }

    /// Whether something goes wrong, which it does one time in `times` until the storm is over.
    pub(super) fn mishap(&mut self, times: u32) -> bool {
        self.elapsed() < STORM && self.one_in(times)
    }

    pub(super) fn saw(&mut self, what: Seen) {
        self.report.tally.count(what);
    }

    pub(super) fn trace(&self, line: impl fmt::Display) {
        if self.is_traced {
            println!("{:8.3} {line}", self.start.elapsed().as_secs_f64());
        }
    }

    /// Ends the run as failed.
    pub(super) fn broke(&mut self, rule: Rule, detail: String) {
        self.trace(format_args!("{rule:?} is broken: {detail}"));
        self.report.violation.get_or_insert(Violation { rule, detail });
        self.is_over = true;
    }
}
