//! Access control: who is calling, and whether they may.
//!
//! Each route has a [`Rule`], which the router checks before it reads the body. What only the body or the rows of
//! a list can tell, the handler asks through the methods here.

mod caller;
pub(crate) mod remote;
mod rule;

use std::fmt::Display;
use std::time::Instant;

use axum::http::StatusCode;
use yurta_acl::{Area, Level, Namespace, NodePool, Permissions, Variable};
use yurta_model::Secret;

pub(crate) use self::caller::Caller;
pub(crate) use self::rule::Rule;
use crate::call::Call;
use crate::error::{ApiError, Result};
use crate::identity;

/// Nomad's clients know a refusal by its first words.
pub(crate) fn denied(reason: impl Display) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, format_args!("Permission denied: {reason}"))
}

/// Refuses a request, and names what it `needs`, unless it is `allowed`.
pub(crate) fn require(allowed: bool, needs: impl Display) -> Result<()> {
    if allowed { Ok(()) } else { Err(denied(format_args!("this needs {needs}"))) }
}

/// The namespaces that a request asks for and may see into. Every list and search is narrowed by this.
#[derive(Clone, Copy)]
pub(crate) struct Namespaces<'a> {
    /// `None` is all.
    pub asked: Option<&'a str>,
    permissions: &'a Permissions,
    capability: Namespace,
}

impl Namespaces<'_> {
    pub(crate) fn include(self, namespace: &str) -> bool {
        self.asked.is_none_or(|asked| asked == namespace)
            && self.permissions.in_namespace(namespace, self.capability)
    }

    /// Those that the caller may see into, whichever the query names.
    pub(crate) fn regardless_of_query(self) -> Self {
        Self { asked: None, ..self }
    }

    /// Refuses a request that could see into none.
    pub(crate) fn require_any(self) -> Result<()> {
        let Self { permissions, capability, .. } = self;
        match self.asked {
            Some(namespace) => require(
                permissions.in_namespace(namespace, capability),
                format_args!("`{capability}` in namespace \"{namespace:.128}\""),
            ),
            None => require(
                permissions.in_some_namespace(capability),
                format_args!("`{capability}` in a namespace"),
            ),
        }
    }
}

impl Call {
    /// Lets in whoever has `secret`, if the route's rule allows them.
    pub(crate) async fn admit(&mut self, secret: Secret) -> Result<()> {
        self.trail.identify(&self.api.agent, &secret);
        self.caller = Caller::identify(self, secret).await?;
        self.route.rule.check(self)?;
        if self.route.is_login()
            && let Some(most) = self.config().limits.logins_per_minute_per_client
        {
            self.api.throttle.count_login(identity::client(&self.head), most, Instant::now())?;
        }
        self.trail.received().await
    }

    /// Judges the caller again after a wait, in which their token may have ended or changed.
    pub(crate) fn readmit(&mut self) -> Result<()> {
        let Some(server) = self.api.agent.server.as_ref().filter(|_| self.caller.can_end()) else {
            return Ok(());
        };
        self.caller = self.caller.renewed(server)?;
        self.route.rule.check(self)
    }

    pub(crate) fn permissions(&self) -> &Permissions {
        &self.caller.principal.permissions
    }

    /// Those of the query's namespaces in which the caller has `capability`.
    pub(crate) fn namespaces(&self, capability: Namespace) -> Namespaces<'_> {
        Namespaces { asked: self.query.one_namespace(), permissions: self.permissions(), capability }
    }

    /// Whether the caller may read the jobs of a namespace, and what comes of them.
    pub(crate) fn reads(&self, namespace: &str) -> bool {
        self.permissions().in_namespace(namespace, Namespace::ReadJob)
    }

    pub(crate) fn require_in(&self, namespace: &str, capability: Namespace) -> Result<()> {
        Namespaces { asked: Some(namespace), permissions: self.permissions(), capability }.require_any()
    }

    pub(crate) fn require_management(&self) -> Result<()> {
        require(self.permissions().is_management(), "a management token")
    }

    pub(crate) fn require_area(&self, area: Area, level: Level) -> Result<()> {
        require(self.permissions().in_area(area, level), format_args!("`{area}:{level}`"))
    }

    pub(crate) fn require_pool(&self, pool: &str, capability: NodePool) -> Result<()> {
        let allowed = self.permissions().on_node_pool(pool, capability);
        require(allowed, format_args!("`{capability}` on node pool \"{pool:.128}\""))
    }

    /// Requires a capability on the variable in the path.
    pub(crate) fn require_variable(&self, namespace: &str, capability: Variable) -> Result<()> {
        let path = self.name();
        require(
            self.permissions().on_variable(namespace, path, capability),
            format_args!("`{capability}` on variable \"{path:.128}\" in namespace \"{namespace:.128}\""),
        )
    }
}
