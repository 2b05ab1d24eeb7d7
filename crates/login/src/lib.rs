//! Trades a JWT or an OIDC login for the makings of a token.
//!
//! [`Logins`] finds out who somebody is, by asking the method's identity provider where it must, and gives their
//! [`Attributes`]. [`grant`] then decides, without I/O, what the binding rules give to those attributes.

mod binding;
mod check;
mod jwt;
mod logins;
mod provider;
#[cfg(test)]
mod tests;

pub use binding::{Attributes, grant};
pub use check::{check_method, check_rule};
pub use logins::{Callback, Logins};

/// Why a login or a setting was not accepted. No message holds a token, a code or a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request or the auth method is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The caller has not proved who they are, or is given nothing.
    #[error("the login was refused: {0}")]
    Refused(String),
    /// The same request may work later.
    #[error("the identity provider cannot be used: {0}")]
    Provider(String),
}

impl Error {
    fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid(reason.into())
    }

    fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(reason.into())
    }
}
