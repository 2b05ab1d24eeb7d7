//! The client of one cluster.

use std::fmt;
use std::sync::Arc;

use reqwest::Method;
use yurta_config::ConsulConfig;

use crate::transport::{self, Transport};
use crate::{Request, SetupError};

/// Whom a call is made as, and where. What is absent or empty falls back to the agent's own.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    pub token: Option<String>,
    pub namespace: Option<String>,
    pub partition: Option<String>,
}

impl fmt::Debug for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Scope");
        fields.field("namespace", &self.namespace).field("partition", &self.partition).finish_non_exhaustive()
    }
}

/// A client of one Consul agent. Clones are cheap, and share their connections.
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Arc<Transport>,
    pub(crate) scope: Scope,
    config: Arc<ConsulConfig>,
}

impl Client {
    /// Reads the files that `config` names. It sends nothing.
    pub fn new(config: &ConsulConfig) -> Result<Self, SetupError> {
        let token = match (&config.token, &config.token_file) {
            (Some(token), _) => Some(token.0.clone()),
            (None, Some(file)) => Some(String::from_utf8_lossy(&transport::read(file)?).trim().to_owned()),
            (None, None) => None,
        };
        let scope = Scope { token, namespace: config.namespace.clone(), partition: config.partition.clone() };
        Ok(Self { transport: Arc::new(Transport::new(config)?), scope, config: Arc::new(config.clone()) })
    }

    /// The block that it was made from.
    pub fn config(&self) -> &ConsulConfig {
        &self.config
    }

    /// Where Consul is, for messages.
    pub fn address(&self) -> &str {
        &self.transport.address
    }

    /// Whether its calls carry a token.
    pub fn has_token(&self) -> bool {
        self.scope.token.is_some()
    }

    /// The same client, making its calls within `scope`.
    pub fn within(&self, scope: &Scope) -> Self {
        let choose = |given: &Option<String>, own: &Option<String>| {
            given.clone().filter(|given| !given.is_empty()).or_else(|| own.clone())
        };
        let scope = Scope {
            token: choose(&scope.token, &self.scope.token),
            namespace: choose(&scope.namespace, &self.scope.namespace),
            partition: choose(&scope.partition, &self.scope.partition),
        };
        Self { scope, ..self.clone() }
    }

    /// The same client, making its calls with `token`.
    pub(crate) fn with_token(&self, token: &str) -> Self {
        self.within(&Scope { token: Some(token.to_owned()), ..Scope::default() })
    }

    /// The same client, sending no token at all.
    pub fn without_token(&self) -> Self {
        Self { scope: Scope { token: None, ..self.scope.clone() }, ..self.clone() }
    }

    /// A `GET` of `path`, such as `/v1/agent/self`. Each part between slashes is escaped.
    pub fn get(&self, path: &str) -> Request {
        Request::new(self, Method::GET, path)
    }

    /// A `PUT` of `path`.
    pub(crate) fn put(&self, path: &str) -> Request {
        Request::new(self, Method::PUT, path)
    }

    /// A `POST` to `path`.
    pub(crate) fn post(&self, path: &str) -> Request {
        Request::new(self, Method::POST, path)
    }

    /// A `DELETE` of `path`.
    pub(crate) fn delete(&self, path: &str) -> Request {
        Request::new(self, Method::DELETE, path)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Consul at {}", self.address())
    }
}
