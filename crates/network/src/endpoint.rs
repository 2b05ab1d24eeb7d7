//! Connects a namespace to a network, and undoes that.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::plugin::{self, Operation};
use crate::record::{FORMAT, Phase, Record};
use crate::{Connection, Error, Network, iptables};

const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);
/// Plugins that start together race to make the chains that they share, and the loser fails.
const ATTEMPTS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);
/// A plugin that can never undo its part must not keep the others from undoing theirs for ever.
const REMOVAL_ATTEMPTS: u32 = 2 * ATTEMPTS;

/// One allocation's place on a network. Its methods are safe to cancel, but must not run at the same time.
pub struct Endpoint {
    pub(crate) id: String,
    folder: PathBuf,
    boot_id: String,
    pub(crate) search_path: Vec<PathBuf>,
    pub(crate) timeout: Duration,
}

/// What to connect, and to what.
pub struct Request {
    pub network: Network,
    pub namespace: PathBuf,
    /// For `CNI_ARGS`.
    pub arguments: BTreeMap<String, String>,
    pub forwards: Vec<Forward>,
}

/// A port of the host that leads into the namespace, for both TCP and UDP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forward {
    /// `None` is every address of the host.
    pub host_ip: Option<IpAddr>,
    pub host_port: u16,
    pub inner_port: u16,
}

impl Endpoint {
    /// `folder` exists and is for this endpoint alone. `boot_id` differs after each start of the machine.
    pub fn new(id: String, folder: PathBuf, boot_id: String, search_path: Vec<PathBuf>) -> Self {
        Self { id, folder, boot_id, search_path, timeout: PLUGIN_TIMEOUT }
    }

    /// The connection, if one was completed since the machine started.
    pub fn connection(&self) -> Result<Option<Connection>, Error> {
        let holds = |record: &Record| record.phase == Phase::Connected && record.boot_id == self.boot_id;
        Ok(Record::read(&self.folder)?
            .filter(holds)
            .and_then(|record| record.result)
            .map(|it| Connection::of(&it)))
    }

    /// Connects, in place of any earlier connection. What a failure leaves is undone before it returns.
    pub async fn connect(&self, request: &Request) -> Result<Connection, Error> {
        self.disconnect().await?;
        request.network.require_plugins(&self.search_path)?;
        let mut attempt = 1;
        loop {
            let error = match self.add(request).await {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            };
            let undone =
                self.disconnect().await.inspect_err(|error| tracing::warn!(alloc = self.id, "{error}"));
            if attempt == ATTEMPTS || undone.is_err() || !matches!(error, Error::Refused { .. }) {
                return Err(error);
            }
            tokio::time::sleep(PAUSE * attempt).await;
            attempt += 1;
        }
    }

    async fn add(&self, request: &Request) -> Result<Connection, Error> {
        let mut record = Record {
            format: FORMAT,
            boot_id: self.boot_id.clone(),
            network: request.network.clone(),
            namespace: request.namespace.clone(),
            arguments: arguments(&request.arguments)?,
            port_mappings: request.forwards.iter().flat_map(Forward::mappings).collect(),
            begun: 0,
            result: None,
            phase: Phase::Adding,
        };
        for settings in &request.network.plugins {
            record.begun += 1;
            record.write(&self.folder).await?;
            record.result = Some(plugin::call(self, &record, settings, Operation::Add).await?);
        }
        let connection = Connection::of(record.result.as_ref().unwrap_or(&Value::Null));
        if request.network.forwards_ports() {
            check_families(&request.forwards, &connection)?;
        }
        if let Some(bridge) = &request.network.bridge {
            iptables::admit(bridge, self.timeout).await?;
        }
        record.phase = Phase::Connected;
        record.write(&self.folder).await?;
        Ok(connection)
    }

    /// Undoes all that any plugin may have done. Call it before the namespace is removed, if that is possible.
    pub async fn disconnect(&self) -> Result<(), Error> {
        let Some(mut record) = Record::read(&self.folder)? else { return Ok(()) };
        if record.boot_id != self.boot_id {
            // Its address may be another's by now, and the firewall plugin removes rules by address.
            record.result = None;
        }
        // Each step is noted for the same reason: none may be repeated once the address is given back.
        while record.begun > 0 {
            self.undo_last(&mut record).await?;
            record.begun -= 1;
            record.phase = Phase::Removing(0);
            record.write(&self.folder).await?;
        }
        if record.network.writes_nat_rules() {
            iptables::sweep(&self.id, &self.input(), self.timeout).await?;
        }
        Record::remove(&self.folder)
    }

    async fn undo_last(&self, record: &mut Record) -> Result<(), Error> {
        let settings = record.network.plugins.get(record.begun - 1).cloned().unwrap_or_default();
        let mut failures = match record.phase {
            // Settings that a plugin could not add with, it often cannot delete with either.
            Phase::Adding => REMOVAL_ATTEMPTS - 2,
            Phase::Connected => 0,
            Phase::Removing(failures) => failures,
        };
        if record.phase == Phase::Connected {
            record.phase = Phase::Removing(0);
            record.write(&self.folder).await?;
        }
        while let Err(error) = plugin::call(self, record, &settings, Operation::Delete).await {
            failures = failures.saturating_add(1);
            if failures >= REMOVAL_ATTEMPTS {
                tracing::warn!(
                    alloc = self.id,
                    "what this plugin made, if anything, is left behind: {error}"
                );
                break;
            }
            record.phase = Phase::Removing(failures);
            record.write(&self.folder).await?;
            if failures % ATTEMPTS == 0 {
                return Err(error);
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    }

    /// The file through which programs get their input.
    pub(crate) fn input(&self) -> PathBuf {
        self.folder.join("input")
    }
}

impl Forward {
    fn mappings(&self) -> [Value; 2] {
        ["tcp", "udp"].map(|protocol| {
            json!({
                "hostPort": self.host_port,
                "containerPort": self.inner_port,
                "protocol": protocol,
                "hostIP": self.host_ip.map(|ip| ip.to_string()).unwrap_or_default(),
            })
        })
    }
}

/// The port mapper passes over a port that it cannot forward, and says nothing.
fn check_families(forwards: &[Forward], connection: &Connection) -> Result<(), Error> {
    let is_stranded = |host: &IpAddr| connection.addresses.iter().all(|own| own.is_ipv4() != host.is_ipv4());
    forwards
        .iter()
        .filter_map(|forward| forward.host_ip)
        .find(is_stranded)
        .map(Error::Family)
        .map_or(Ok(()), Err)
}

fn arguments(given: &BTreeMap<String, String>) -> Result<String, Error> {
    given.iter().try_fold("IgnoreUnknown=true".to_owned(), |all, (name, value)| {
        if name.contains([';', '=']) || value.contains([';', '=']) {
            return Err(Error::Argument(name.clone()));
        }
        Ok(format!("{all};{name}={value}"))
    })
}
