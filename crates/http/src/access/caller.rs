//! Who is calling, and for how long that holds.

use axum::BoxError;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::Response;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, stream};
use yurta_acl::Permissions;
use yurta_model::{AclToken, Claims, Secret};
use yurta_server::{Identity, Principal, Server};

use super::{Rule, denied, remote};
use crate::call::Call;
use crate::error::{ApiError, Result};
use crate::identity::FromTask;

/// The maker of a request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub principal: Principal,
    secret: Secret,
    /// Resolves once `principal` no longer holds. There is none if it always will.
    end: Option<Shared<BoxFuture<'static, ()>>>,
}

impl Caller {
    /// Somebody unknown, who may do nothing.
    pub(crate) fn nobody() -> Self {
        Self::unnamed(Permissions::default())
    }

    pub(super) fn unnamed(permissions: Permissions) -> Self {
        let principal =
            Principal { identity: Identity::Anonymous, permissions: permissions.into(), policies: [].into() };
        Self { principal, secret: Secret::default(), end: None }
    }

    pub(super) fn until(self, end: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { end: Some(end.boxed().shared()), ..self }
    }

    pub(super) async fn identify(call: &Call, secret: Secret) -> Result<Self> {
        let (agent, is_enforced) = (&call.api.agent, call.config().acl.enabled);
        let from_task = call.head.extensions.get::<FromTask>().is_some();
        match (&agent.server, &agent.node) {
            (Some(server), _) if from_task => Self::at_task_socket(server, secret, is_enforced),
            _ if !is_enforced => Ok(Self::unnamed(Permissions::management())),
            _ if call.route.rule == Rule::Open => Ok(Self::nobody()),
            (Some(server), _) => Self::known_to(server, secret),
            // A node serves its own metrics while it is cut off, less what it cannot know that it may show.
            (None, Some(node)) if call.route.rule != Rule::Narrowed || node.is_connected() => {
                Box::pin(remote::ask(node, &secret)).await
            }
            (None, _) => Ok(Self::nobody()),
        }
    }

    /// Any process that reaches a task's socket could have sent the request, so it must prove who it is even
    /// while access control is off.
    fn at_task_socket(server: &Server, secret: Secret, is_enforced: bool) -> Result<Self> {
        if secret.0.is_empty() {
            let message = "Unauthorized: send the task's workload identity as `Authorization: Bearer TOKEN`. \
                           `identity { env = true }` puts it in NOMAD_TOKEN";
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, message));
        }
        if is_enforced {
            return Self::known_to(server, secret);
        }
        let mut caller = Self::unnamed(Permissions::management());
        caller.principal.identity =
            Identity::Workload(server.verify_identity(&secret.0).map_err(denied)?.into());
        Ok(caller)
    }

    fn known_to(server: &Server, secret: Secret) -> Result<Self> {
        let principal = server.authenticate(&secret).map_err(denied)?;
        let (server, caller) =
            (server.clone(), Self { principal: principal.clone(), secret: secret.clone(), end: None });
        Ok(caller.until(async move { server.until_outdated(&secret, &principal).await }))
    }

    pub(super) fn renewed(&self, server: &Server) -> Result<Self> {
        Self::known_to(server, self.secret.clone())
    }

    pub(crate) fn token(&self) -> Option<&AclToken> {
        match &self.principal.identity {
            Identity::Token(token) => Some(token),
            Identity::Anonymous | Identity::Workload(_) => None,
        }
    }

    pub(crate) fn workload(&self) -> Option<&Claims> {
        match &self.principal.identity {
            Identity::Workload(claims) => Some(claims),
            Identity::Anonymous | Identity::Token(_) => None,
        }
    }

    pub(super) fn can_end(&self) -> bool {
        self.end.is_some()
    }

    /// Returns once the caller's token has ended, or what it may do has changed.
    pub(crate) async fn outdated(&self) {
        match self.end.clone() {
            Some(end) => end.await,
            None => std::future::pending().await,
        }
    }

    /// Makes a reply that is a stream break off once the caller is outdated, which no client mistakes for its end.
    pub(crate) fn bound(self, response: Response) -> Response {
        if !self.can_end() || response.body().size_hint().exact().is_some() {
            return response;
        }
        response.map(|body| {
            let chunks = stream::try_unfold((self, body.into_data_stream()), |(caller, mut chunks)| async {
                let chunk = tokio::select! {
                    biased;
                    () = caller.outdated() => return Err(BoxError::from(Self::refusal())),
                    chunk = chunks.next() => chunk.transpose()?,
                };
                Ok(chunk.map(|chunk| (chunk, (caller, chunks))))
            });
            Body::from_stream(chunks)
        })
    }

    /// What an outdated caller is told.
    pub(crate) fn refusal() -> ApiError {
        denied("the token has ended, or what it may do has changed")
    }
}
