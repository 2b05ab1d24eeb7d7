//! Reads all that a cluster holds. It only ever sends `GET`.

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use yurta_client::snapshot::items;
use yurta_client::{ALL_NAMESPACES, Client, Error, Result};

/// How many objects are read at once.
const PARALLEL: usize = 8;

/// A day, in nanoseconds.
const DEFAULT_POOL_TTL: u64 = 86_400_000_000_000;

/// What a cluster gives in place of a secret that it keeps to itself.
pub(super) const REDACTED: &str = "redacted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    NodePool,
    Namespace,
    Policy,
    Role,
    AuthMethod,
    BindingRule,
    Variable,
    Job,
}

impl Kind {
    /// Each may refer to those before it.
    pub(super) const ALL: [Self; 8] = [
        Self::NodePool,
        Self::Namespace,
        Self::Policy,
        Self::Role,
        Self::AuthMethod,
        Self::BindingRule,
        Self::Variable,
        Self::Job,
    ];

    /// Its noun, the routes of its list and of one, and the field that completes the latter.
    fn row(self) -> (&'static str, &'static [&'static str], &'static [&'static str], &'static str) {
        match self {
            Self::NodePool => ("node pool", &["node", "pools"], &["node", "pool"], "Name"),
            Self::Namespace => ("namespace", &["namespaces"], &["namespace"], "Name"),
            Self::Policy => ("policy", &["acl", "policies"], &["acl", "policy"], "Name"),
            Self::Role => ("role", &["acl", "roles"], &["acl", "role"], "ID"),
            Self::AuthMethod => ("auth method", &["acl", "auth-methods"], &["acl", "auth-method"], "Name"),
            Self::BindingRule => ("binding rule", &["acl", "binding-rules"], &["acl", "binding-rule"], "ID"),
            Self::Variable => ("variable", &["vars"], &["var"], "Path"),
            Self::Job => ("job", &["jobs"], &["job"], "ID"),
        }
    }

    pub(super) fn noun(self) -> &'static str {
        self.row().0
    }

    /// The route that makes a new one, for the kinds that have such a route.
    pub(super) fn base(self) -> &'static [&'static str] {
        self.row().2
    }

    /// The route of the object that `body` describes.
    pub(super) fn route(self, body: &Value) -> Vec<&str> {
        let key = text(&body[self.row().3]);
        let steps = if self == Self::Variable { usize::MAX } else { 1 };
        self.base().iter().copied().chain(key.splitn(steps, '/')).collect()
    }

    /// The entries of its list. A cluster without ACLs has none of theirs.
    pub(super) async fn list(self, client: &Client) -> Result<Vec<Value>> {
        match client.get_json(self.row().1).await {
            Err(error) if is_acl_off(&error) => Ok(Vec::new()),
            listed => Ok(items(&listed?).to_vec()),
        }
    }

    /// The whole of the object that `entry` describes, unless it is gone.
    pub(super) async fn read(self, client: &Client, entry: &Value) -> Result<Option<Value>> {
        scoped(client, entry).get_json(&self.route(entry)).found().await
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A client in the object's own namespace.
pub(super) fn scoped(client: &Client, body: &Value) -> Client {
    client.in_namespace(body["Namespace"].as_str().unwrap_or("default"))
}

fn is_acl_off(error: &Error) -> bool {
    matches!(error, Error::Status { message, .. } if message.contains("ACL support disabled"))
}

pub(super) struct Object {
    pub(super) kind: Kind,
    pub(super) body: Value,
}

impl Object {
    /// What messages call it.
    pub(super) fn label(&self) -> String {
        let field = |name: &str| text(&self.body[name]);
        match self.kind {
            Kind::Job => format!("{}/{}", field("Namespace"), field("ID")),
            Kind::Variable => format!("{}/{}", field("Namespace"), field("Path")),
            Kind::BindingRule => {
                format!("of {} to {} {}", field("AuthMethod"), field("BindType"), field("BindName"))
            }
            _ => field("Name").to_owned(),
        }
    }
}

pub(super) struct Inventory {
    /// In the order in which they can be written.
    pub(super) objects: Vec<Object>,
    /// What no run will copy.
    pub(super) left_behind: Vec<String>,
}

impl Inventory {
    pub(super) async fn read(client: &Client) -> Result<Self> {
        let mut inventory = Self { objects: Vec::new(), left_behind: Vec::new() };
        inventory.check_token(client).await?;
        let only = client.chosen_namespace().filter(|namespace| *namespace != ALL_NAMESPACES);
        inventory.left_behind.extend(
            only.map(|name| {
                format!("Every namespace but {name:?}, which -namespace or NOMAD_NAMESPACE chose")
            }),
        );
        for kind in Kind::ALL {
            let mut entries = kind.list(client).await?;
            let children = entries.extract_if(.., |entry| !text(&entry["ParentID"]).is_empty()).count();
            inventory.leave(children, "Jobs that were dispatched or launched by another");
            entries.retain(|entry| match kind {
                Kind::NodePool => !matches!(text(&entry["Name"]), "all" | "default"),
                Kind::Namespace => only.is_none_or(|name| entry["Name"] == name),
                _ => true,
            });
            let bar = super::progress("Reading", entries.len()).with_message(kind.noun());
            let reads =
                futures::stream::iter(&entries).map(|entry| kind.read(client, entry)).buffered(PARALLEL);
            let bodies: Result<Vec<_>> = reads.inspect(|_| bar.inc(1)).try_collect().await;
            bar.finish_and_clear();
            inventory.objects.extend(bodies?.into_iter().flatten().map(|body| Object { kind, body }));
        }
        inventory.drop_pool_settings();
        inventory.note_the_rest(client).await;
        Ok(inventory)
    }

    /// A lesser token is given shorter lists, with no sign that they are.
    async fn check_token(&mut self, client: &Client) -> Result<()> {
        match client.get_json(&["acl", "tokens"]).await {
            Ok(tokens) => {
                self.leave(items(&tokens).len(), "ACL tokens, since a cluster chooses their secrets itself");
                Ok(())
            }
            Err(error) if is_acl_off(&error) => Ok(()),
            Err(Error::Status { status, message }) if status == 403 => Err(Error::Status {
                status,
                message: format!("{message}; only a management token sees everything"),
            }),
            Err(error) => Err(error),
        }
    }

    /// Yurta refuses these rather than ignore them. Nomad gives every pool a TTL, so the default one is no loss.
    fn drop_pool_settings(&mut self) {
        for pool in self.objects.iter_mut().filter(|object| object.kind == Kind::NodePool) {
            for field in ["NodeIdentityTTL", "SchedulerConfiguration"] {
                let dropped = pool.body.as_object_mut().and_then(|fields| fields.remove(field));
                if dropped.is_some_and(|value| !value.is_null() && value != DEFAULT_POOL_TTL) {
                    self.left_behind.push(format!("The {field} of the node pool {:?}", pool.label()));
                }
            }
        }
    }

    async fn note_the_rest(&mut self, client: &Client) {
        for (kind, name) in [("csi", "CSI volumes"), ("host", "Dynamic host volumes")] {
            // An older cluster has no such list.
            let volumes = client.get_json(&["volumes"]).param("type", kind).await.unwrap_or_default();
            self.leave(items(&volumes).len(), name);
        }
        let locks =
            self.objects.iter().filter(|it| it.kind == Kind::Variable && it.body["Lock"].is_object()).count();
        self.leave(locks, "Locks on variables");
        for method in
            self.objects.iter().filter(|it| it.kind == Kind::AuthMethod && has_redacted(&it.body["Config"]))
        {
            let name = method.label();
            self.left_behind.push(format!(
                "The secret of the auth method {name:?}: set it with `yurta acl auth-method update`"
            ));
        }
        self.left_behind.push(
            "Earlier versions of jobs, the data of allocations, and the scheduler's configuration".into(),
        );
    }

    fn leave(&mut self, count: usize, what: &str) {
        self.left_behind.extend((count > 0).then(|| format!("{what} ({count})")));
    }
}

fn has_redacted(value: &Value) -> bool {
    *value == REDACTED || value.as_object().is_some_and(|fields| fields.values().any(has_redacted))
}
