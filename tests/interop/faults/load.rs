//! Clients that write and read through every agent at once, and hold the cluster to what it told them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;
use yurta_testkit::{Api, items, text, wait_until};

/// Leaves the processor to the agents.
const PAUSE: Duration = Duration::from_millis(40);

/// Each write makes a variable of its own, and is known by its path.
#[derive(Default)]
struct History {
    acknowledged: Vec<String>,
    /// Those of which an agent said that nothing was written.
    refused: Vec<String>,
    broken_promises: Vec<String>,
}

pub(super) struct Load {
    history: Arc<Mutex<History>>,
    is_over: Arc<AtomicBool>,
    clients: Vec<JoinHandle<()>>,
}

/// The status of a write that only creates, so that one which is made twice is answered with 409.
pub(super) fn create(api: &Api, path: &str) -> Option<u16> {
    let body = json!({"Items": {"path": path}}).to_string();
    Some(api.try_request("PUT", &format!("/v1/var/{path}?cas=0"), &body)?.0)
}

fn write_and_read(api: &Api, path: String, history: &Mutex<History>) {
    let history = || history.lock().expect("no client has panicked");
    match create(api, &path) {
        Some(200) => history().acknowledged.push(path),
        Some(503) => history().refused.push(path),
        None | Some(500 | 502) => {}
        Some(status) => history().broken_promises.push(format!("writing {path} gave {status}")),
    }
    thread::sleep(PAUSE);
    let Some(latest) = history().acknowledged.last().cloned() else { return };
    match api.try_request("GET", &format!("/v1/var/{latest}"), "") {
        None | Some((200 | 502 | 503, _)) => {}
        Some(reply) => history().broken_promises.push(format!("{} read {latest}: {reply:?}", api.address)),
    }
}

impl Load {
    pub(super) fn through(apis: impl Iterator<Item = Api>) -> Self {
        let (history, is_over) = (Arc::<Mutex<History>>::default(), Arc::<AtomicBool>::default());
        let clients = apis.enumerate().map(|(client, api)| {
            let (history, is_over) = (history.clone(), is_over.clone());
            thread::spawn(move || {
                for turn in (0..).take_while(|_| !is_over.load(Ordering::SeqCst)) {
                    write_and_read(&api, format!("load/{client}/{turn}"), &history);
                }
            })
        });
        Self { clients: clients.collect(), history, is_over }
    }

    fn history(&self) -> std::sync::MutexGuard<'_, History> {
        self.history.lock().expect("no client has panicked")
    }

    /// Waits until each of these clients has had a further write acknowledged.
    #[track_caller]
    pub(super) fn wait_served(&self, clients: impl IntoIterator<Item = usize>) {
        let before = self.history().acknowledged.len();
        for client in clients {
            let prefix = format!("load/{client}/");
            wait_until(&format!("a write through agent {client}"), || {
                self.history().acknowledged.iter().skip(before).any(|path| path.starts_with(&prefix))
            });
        }
    }

    /// Ends the load, and checks each server's own copy of the state against what the clients were told.
    pub(super) fn verify(mut self, servers: &[&Api]) {
        self.is_over.store(true, Ordering::SeqCst);
        self.clients.drain(..).for_each(|client| client.join().expect("no client has panicked"));
        let History { acknowledged, refused, broken_promises } = std::mem::take(&mut *self.history());
        eprintln!("{} writes were acknowledged, and {} refused", acknowledged.len(), refused.len());
        assert_eq!(broken_promises, [""; 0]);
        // A server that has this write has all that will ever take effect.
        wait_until("a last write", || matches!(create(servers[0], "last"), Some(200 | 409)));
        let copies = servers.iter().map(|api| {
            wait_until("a server to catch up", || api.try_get("/v1/var/last?stale").is_some());
            api.get("/v1/vars?stale&prefix=load/")
        });
        let copies: Vec<_> = copies.collect();
        assert!(copies.iter().all(|copy| *copy == copies[0]), "the servers' copies differ");
        let stored: BTreeSet<_> = items(&copies[0]).iter().map(|it| text(&it["Path"]).to_owned()).collect();
        let lost: Vec<_> = acknowledged.iter().filter(|path| !stored.contains(*path)).collect();
        assert!(lost.is_empty(), "acknowledged and lost: {lost:?}");
        let made: Vec<_> = refused.iter().filter(|path| stored.contains(*path)).collect();
        assert!(made.is_empty(), "refused and made: {made:?}");
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
    }
}
