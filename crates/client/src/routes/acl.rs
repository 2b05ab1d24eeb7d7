//! Routes about access control.

use reqwest::Method;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Secret};

use crate::{Call, Client};

/// A kind of object under `/v1/acl`. They are all listed, read, written and deleted alike.
pub trait AclObject {
    /// The path segment of one.
    const ONE: &'static str;
    /// The path segment of their list.
    const ALL: &'static str;
}

macro_rules! acl_objects {
    ($($kind:ty: $one:literal, $all:literal;)*) => {$(
        impl AclObject for $kind {
            const ONE: &'static str = $one;
            const ALL: &'static str = $all;
        }
    )*};
}

acl_objects! {
    AclPolicy: "policy", "policies";
    AclRole: "role", "roles";
    AclToken: "token", "tokens";
    AuthMethod: "auth-method", "auth-methods";
    BindingRule: "binding-rule", "binding-rules";
}

impl Client {
    /// Lists the objects of one kind, each with only its main fields.
    pub fn acl_list<T: AclObject>(&self) -> Call<Vec<T>> {
        self.get(&["acl", T::ALL])
    }

    /// Reads an object by its key: the name of a policy or auth method, a token's accessor, or else its ID. The
    /// key `self` gives the caller's own token.
    pub fn acl_read<T: AclObject>(&self, key: &str) -> Call<T> {
        self.get(&["acl", T::ONE, key])
    }

    /// Creates an object, given as a `T` or as raw JSON. A policy is made by [`acl_update`](Self::acl_update).
    pub fn acl_create<T: AclObject>(&self, object: &impl Serialize) -> Call<T> {
        self.put(&["acl", T::ONE], object)
    }

    /// Replaces an object. For a policy the reply is empty, so take it [`raw`](Call::raw).
    pub fn acl_update<T: AclObject>(&self, key: &str, object: &impl Serialize) -> Call<T> {
        self.put(&["acl", T::ONE, key], object)
    }

    /// Deletes an object.
    pub fn acl_delete<T: AclObject>(&self, key: &str) -> Call<IgnoredAny> {
        self.call(Method::DELETE, &["acl", T::ONE, key])
    }

    /// Reads a role by its name.
    pub fn acl_role_named(&self, name: &str) -> Call<AclRole> {
        self.get(&["acl", "role", "name", name])
    }

    /// Lists the caller's own policies.
    pub fn own_policies(&self) -> Call<Vec<AclPolicy>> {
        self.get(&["acl", "policy", "self"])
    }

    /// Makes the first management token, with this secret unless it is empty.
    pub fn bootstrap_acl(&self, secret: &Secret) -> Call<AclToken> {
        self.put(&["acl", "bootstrap"], &json!({"BootstrapSecret": secret}))
    }

    /// Trades a JWT for a token.
    pub fn login(&self, method: &str, jwt: &Secret) -> Call<AclToken> {
        self.put(&["acl", "login"], &json!({"AuthMethodName": method, "LoginToken": jwt}))
    }

    /// Begins an OIDC login. The reply's `AuthURL` is where to send the person.
    pub fn begin_oidc(&self, login: &OidcLogin) -> Call<Value> {
        self.put(&["acl", "oidc", "auth-url"], login)
    }

    /// Ends an OIDC login, once `state` and `code` have come back.
    pub fn complete_oidc(&self, login: &OidcLogin) -> Call<AclToken> {
        self.put(&["acl", "oidc", "complete-auth"], login)
    }
}

/// An OIDC login under way.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct OidcLogin {
    pub auth_method_name: String,
    /// Random text that only the one who logs in knows.
    pub client_nonce: String,
    #[serde(rename = "RedirectURI")]
    pub redirect_uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}
