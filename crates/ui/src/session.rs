//! Who a visitor is, and the cookies that say so. The API itself never looks at a cookie.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::StreamExt;
use serde::Deserialize;
use yurta_acl::{Area, Level, Namespace, Permissions, Policy, Variable};
use yurta_config::AgentConfig;
use yurta_model::{AclToken, Secret};

use crate::failure::{Failure, Optional, Result};
use crate::guard::Guard;
use crate::visit::Visit;

#[derive(Clone, Copy)]
pub(crate) enum Cookie {
    Token,
    /// An OIDC login that has begun.
    Login,
}

impl Cookie {
    /// Browsers do not keep cookies apart by port, and two agents may share a host.
    fn name(self, guard: &Guard<'_>) -> String {
        let port = guard.authority().rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
        let kind = match self {
            Self::Token => "token",
            Self::Login => "login",
        };
        format!("yurta_{kind}_{}", port.unwrap_or_default())
    }

    pub(crate) fn read(self, config: &AgentConfig, headers: &HeaderMap) -> Option<String> {
        let name = self.name(&Guard::of(config, headers));
        let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let all = lines.collect::<Vec<_>>().join(";");
        let (_, value) =
            all.split(';').filter_map(|pair| pair.trim().split_once('=')).find(|it| it.0 == name)?;
        String::from_utf8(URL_SAFE_NO_PAD.decode(value).ok()?).ok()
    }

    /// It lasts until the browser closes. An empty value removes it.
    pub(crate) fn set(self, visit: &Visit, response: &mut Response, value: &str) {
        let guard = visit.guard();
        let (name, encoded) = (self.name(&guard), URL_SAFE_NO_PAD.encode(value));
        let secure = if guard.is_https() { "; Secure" } else { "" };
        let end = if value.is_empty() { "; Max-Age=0" } else { "" };
        // `Strict` would leave it out when an identity provider, or a link in a chat, sends the visitor here.
        let line = format!("{name}={encoded}; Path=/ui; HttpOnly; SameSite=Lax{secure}{end}");
        if let Ok(line) = HeaderValue::try_from(line) {
            response.headers_mut().append(SET_COOKIE, line);
        }
    }
}

/// The visitor's token, or an empty one.
pub(crate) fn token(config: &AgentConfig, headers: &HeaderMap) -> Secret {
    Secret(Cookie::Token.read(config, headers).filter(|_| config.acl.enabled).unwrap_or_default())
}

#[derive(Default)]
pub(crate) struct Visitor {
    /// Without its secret. `None` unless they have a token that is valid.
    pub token: Option<AclToken>,
    /// `None` if the servers could not say.
    pub permissions: Option<Permissions>,
}

/// Why a button is disabled, if it is. That is a courtesy: the API decides.
pub(crate) type Lack = Option<String>;

impl Visitor {
    pub(crate) async fn identify(visit: &Visit) -> Self {
        if !visit.site.config.acl.enabled {
            return Self { token: None, permissions: Some(Permissions::management()) };
        }
        let (token, permissions) = tokio::join!(own_token(visit), permissions(visit));
        let permissions = permissions.optional().ok().map(Option::unwrap_or_default);
        Self { token, permissions }
    }

    pub(crate) fn lacks(&self, namespace: &str, capability: Namespace) -> Lack {
        self.needs(|it| it.in_namespace(namespace, capability), capability)
    }

    pub(crate) fn lacks_everywhere(&self, capability: Namespace) -> Lack {
        self.needs(|it| it.in_some_namespace(capability), capability)
    }

    pub(crate) fn lacks_write(&self, area: Area) -> Lack {
        self.needs(|it| it.in_area(area, Level::Write), format_args!("{area}:write"))
    }

    pub(crate) fn lacks_on_variable(&self, namespace: &str, path: &str, capability: Variable) -> Lack {
        self.needs(|it| it.on_variable(namespace, path, capability), capability)
    }

    pub(crate) fn needs(&self, allows: impl Fn(&Permissions) -> bool, what: impl std::fmt::Display) -> Lack {
        (!self.permissions.as_ref().is_none_or(allows)).then(|| format!("Needs the {what} capability"))
    }
}

async fn own_token(visit: &Visit) -> Option<AclToken> {
    if !visit.api.has_token() {
        return None;
    }
    let token: AclToken = visit.api.get(visit.v1("acl/token/self")).await.ok()?;
    Some(AclToken { secret_id: Secret::default(), ..token })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Standing {
    management: bool,
    rules: Vec<String>,
}

/// The route streams for as long as its first line holds.
async fn permissions(visit: &Visit) -> Result<Permissions> {
    let mut chunks = visit.api.open(&visit.v1("yurta/access")).await?.into_body().into_data_stream();
    let mut line = Vec::new();
    while !line.contains(&b'\n')
        && let Some(Ok(chunk)) = chunks.next().await
    {
        line.extend_from_slice(&chunk);
    }
    let Standing { management, rules } = serde_json::from_slice(&line).map_err(Failure::internal)?;
    let policies: Vec<_> = rules.iter().filter_map(|rules| Policy::parse("a policy", rules).ok()).collect();
    Ok(if management { Permissions::management() } else { Permissions::of(&policies) })
}
