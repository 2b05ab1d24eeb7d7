//! Version 6 of the protocol between Terraform and a provider.

mod grpc;
mod listen;
mod messages;
mod service;
mod wire;

pub(crate) use listen::{serve, started_by_terraform};
