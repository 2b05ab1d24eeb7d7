//! The node's watches on its server, shared between the tasks that would be given the same answers.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};
use yurta_rpc::{Connection, DataAnswer, DataQuery, FaultKind, Reply, ServerCall, Workload};
use yurta_template::{Answer, Instance, ServiceName, Variable, VariableMeta};

use super::feeds::Reading;
use crate::backoff::Backoff;
use crate::context::{Context, lock};

/// Of a connection's 4096 channels. The rest are for the session, the task API and operators' calls.
const MAX_WATCHES: usize = 2560;

/// What an answer depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) query: DataQuery,
    pub(super) namespace: String,
    /// The job, group and task, where they decide what may be read.
    pub(super) reader: Option<[String; 3]>,
}

struct Shared {
    reading: watch::Sender<Reading>,
    /// The tasks that use it. The server is asked in the name of the first.
    users: watch::Sender<Vec<Workload>>,
    /// How many users have been passed over since the latest answer.
    turns: AtomicUsize,
}

impl Shared {
    /// Gives the next user its turn, unless all have had one. A fault may be about one allocation alone, such
    /// as one that the servers have given up on.
    fn pass_on(&self) -> bool {
        self.users.send_if_modified(|users| {
            let has_next = self.turns.load(Ordering::Relaxed) + 1 < users.len();
            if has_next {
                self.turns.fetch_add(1, Ordering::Relaxed);
                users.rotate_left(1);
            }
            has_next
        })
    }
}

pub(crate) struct Watches {
    open: Mutex<HashMap<Key, Arc<Shared>>>,
    room: Semaphore,
    pub(super) of_consul: super::consul::Watches,
}

impl Default for Watches {
    fn default() -> Self {
        Self { open: Mutex::default(), room: Semaphore::new(MAX_WATCHES), of_consul: Mutex::default() }
    }
}

/// One task's part in a watch, which ends with the last of them.
pub(super) struct Share {
    context: Arc<Context>,
    key: Key,
    user: Workload,
}

pub(super) fn join(context: &Arc<Context>, key: Key, user: Workload) -> (watch::Receiver<Reading>, Share) {
    let mut open = lock(&context.watches.open);
    let shared =
        open.entry(key.clone()).and_modify(|it| it.users.send_modify(|users| users.push(user.clone())));
    let shared = shared.or_insert_with(|| {
        let users = watch::Sender::new(vec![user.clone()]);
        let shared = Arc::new(Shared { reading: watch::Sender::default(), users, turns: 0.into() });
        context.workers.spawn(maintain(context.clone(), key.query.clone(), shared.clone()));
        shared
    });
    (shared.reading.subscribe(), Share { context: context.clone(), key, user })
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut open = lock(&self.context.watches.open);
        let Some(shared) = open.get(&self.key) else { return };
        shared.users.send_modify(|users| {
            if let Some(place) = users.iter().position(|user| *user == self.user) {
                users.remove(place);
            }
        });
        if shared.users.borrow().is_empty() {
            open.remove(&self.key);
        }
    }
}

/// Keeps the watch open for as long as it has users.
async fn maintain(context: Arc<Context>, query: DataQuery, shared: Arc<Shared>) {
    let mut users = shared.users.subscribe();
    loop {
        let Some(workload) = users.borrow().first().cloned() else { return };
        let call = ServerCall::Watch { workload: workload.clone(), query: query.clone() };
        tokio::select! {
            _ = users.wait_for(|users| users.first() != Some(&workload)) => {}
            never = persist(&context, &call, &shared) => match never {},
        }
    }
}

/// Opens the watch again whenever it is lost. The latest answer stands meanwhile.
async fn persist(context: &Context, call: &ServerCall, shared: &Shared) -> Infallible {
    let excuse = |text: &str| shared.reading.send_modify(|reading| reading.trouble = Some(text.to_owned()));
    if context.watches.room.available_permits() == 0 {
        excuse("this node has too many watches open");
    }
    let _room = context.watches.room.acquire().await;
    let (mut connections, mut backoff) = (context.connection.subscribe(), Backoff::new());
    loop {
        let connection = connections.borrow_and_update().clone();
        match connection {
            Some(connection) => {
                if let Err(error) = listen(&connection, call, shared).await {
                    excuse(&error.to_string());
                }
                tokio::select! {
                    () = backoff.wait() => {}
                    _ = connections.changed() => backoff = Backoff::new(),
                }
            }
            None => {
                excuse("no server is connected");
                // The sender is part of the context, and so cannot be gone.
                connections.changed().await.ok();
            }
        }
    }
}

async fn listen(connection: &Connection, call: &ServerCall, shared: &Shared) -> Result<(), yurta_rpc::Error> {
    let mut channel = connection.open(call).await?;
    while let Some(reply) = channel.receive::<Reply<DataAnswer>>().await? {
        if reply.is_ok() {
            shared.turns.store(0, Ordering::Relaxed);
        } else if shared.pass_on() {
            break;
        }
        shared.reading.send_modify(|reading| take_in(reading, reply));
    }
    Ok(())
}

fn take_in(reading: &mut Reading, reply: Reply<DataAnswer>) {
    *reading = match reply {
        Ok(answer) => Reading::of(convert(answer)),
        Err(fault) => match fault.kind {
            FaultKind::Invalid => Reading::of(Answer::Refused(fault.message)),
            FaultKind::Forbidden => Reading { answer: None, trouble: Some(fault.message) },
            _ => Reading { answer: reading.answer.take(), trouble: Some(fault.message) },
        },
    };
}

fn convert(answer: DataAnswer) -> Answer {
    let meta = |meta: yurta_model::VariableMeta| VariableMeta {
        namespace: meta.namespace,
        path: meta.path,
        create_index: meta.create_index,
        modify_index: meta.modify_index,
        create_time: meta.create_time.0,
        modify_time: meta.modify_time.0,
    };
    let instance = |service: yurta_model::ServiceRegistration| Instance {
        id: service.id,
        name: service.service_name,
        node_id: service.node_id.to_string(),
        address: service.address,
        port: service.port,
        datacenter: service.datacenter,
        tags: service.tags,
        job_id: service.job_id,
        alloc_id: service.alloc_id.to_string(),
    };
    let name =
        |service: yurta_model::ServiceTags| ServiceName { name: service.service_name, tags: service.tags };
    match answer {
        DataAnswer::Variable(found) => {
            Answer::Variable(found.map(|it| Variable { meta: meta(it.meta), items: it.items }))
        }
        DataAnswer::Variables(all) => Answer::Variables(all.into_iter().map(meta).collect()),
        DataAnswer::Service(all) => Answer::Service(all.into_iter().map(instance).collect()),
        DataAnswer::Services(all) => Answer::Services(all.into_iter().map(name).collect()),
    }
}
