//! What a node tells and asks of the revocation ledger.

use serde::{Deserialize, Serialize};
use yurta_model::{AllocId, CredentialId, Holder, Issuer, Secret};

/// A call about one token of an allocation on the caller's node. Each may be repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CredentialCall {
    /// Signs the identity of a service. Answered by one `Reply<SignedIdentity>`.
    Sign(ServiceRef),
    /// Puts a token from a login in the ledger. Answered by one `Reply<()>`, once that is replicated.
    Record(Box<LoginToken>),
    /// Asks for the Consul token of a Connect service, which the server makes unless Consul still has it.
    /// Answered by one `Reply<Option<ServiceToken>>`, with `None` if Consul needs none.
    Issue(ServiceRef),
    /// Gives a token up. With `gone`, the node has revoked it. Answered by one `Reply<()>`.
    Release { alloc: AllocId, id: CredentialId, gone: bool },
}

/// A service of an allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceRef {
    pub alloc: AllocId,
    /// See [`Holder::service_key`].
    pub key: String,
    /// Its name, with any `${...}` filled in.
    pub name: String,
}

/// A token that a node got by logging in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoginToken {
    pub id: CredentialId,
    pub alloc: AllocId,
    pub holder: Holder,
    pub issuer: Issuer,
    pub cluster: String,
    /// Where the node reaches the issuer.
    pub address: String,
    /// The issuer's namespace.
    pub namespace: String,
    pub accessor: String,
    pub secret: Secret,
}

/// A token that a server made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceToken {
    pub id: CredentialId,
    pub secret: Secret,
}
