//! Roles. A caller may read those that their token has.

use std::sync::Arc;

use yurta_model::AclRole;
use yurta_state::{AclOp, Op};

use crate::access::require;
use crate::call::{Call, Reply};
use crate::error::ApiError;

const LISTED: &str = "ID Name Description Policies CreateIndex ModifyIndex";

fn may_read(call: &Call, role: Option<&AclRole>) -> bool {
    let mut own = call.caller.token().into_iter().flat_map(|token| &token.roles);
    call.permissions().is_management() || role.is_some_and(|role| own.any(|link| link.id == role.id))
}

pub(crate) async fn list(call: Call) -> Reply {
    super::read(call, |call, acl| super::list(call, &acl.roles, LISTED, |role| may_read(call, Some(role))))
        .await
}

pub(crate) async fn by_id(call: Call) -> Reply {
    super::read(call, |call, acl| show(call, acl.roles.get(call.name()))).await
}

pub(crate) async fn by_name(call: Call) -> Reply {
    super::read(call, |call, acl| show(call, acl.role_named(call.name()))).await
}

fn show(call: &Call, role: Option<&Arc<AclRole>>) -> Reply {
    require(may_read(call, role.map(Arc::as_ref)), "a management token, or one that has this role")?;
    call.json(
        role.ok_or_else(|| ApiError::not_found("ACL role", format_args!("role \"{:.128}\"", call.name())))?,
    )
}

pub(crate) async fn put(call: Call) -> Reply {
    let role: AclRole = call.body().await?;
    let id = super::id_to_write(&call, &call.server()?.snapshot().acl().roles, "role", role.id)?;
    let op = AclOp::PutRole(AclRole { id: id.clone(), ..role });
    super::write(&call, op, |acl| super::find(&acl.roles, "role", &id).cloned()).await
}

pub(crate) async fn delete(call: Call) -> Reply {
    call.write_only(Op::Acl(AclOp::DeleteRole(call.name().to_owned()).into())).await
}
