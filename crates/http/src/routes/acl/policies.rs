//! Policies. A caller may read those that they have.

use yurta_acl::Policy;
use yurta_model::AclPolicy;
use yurta_server::Identity;
use yurta_state::{AclOp, Op};

use crate::access::{denied, require};
use crate::call::{Call, Reply, with_index};
use crate::error::ApiError;

const LISTED: &str = "Name Description JobACL CreateIndex ModifyIndex";

fn may_read(call: &Call, name: &str) -> bool {
    call.permissions().is_management() || call.caller.principal.policies.contains(name)
}

pub(crate) async fn list(call: Call) -> Reply {
    super::read(call, |call, acl| {
        super::list(call, &acl.policies, LISTED, |policy| may_read(call, &policy.name))
    })
    .await
}

pub(crate) async fn own(call: Call) -> Reply {
    if call.caller.principal.identity == Identity::Anonymous {
        return Err(denied("this needs a token or a workload identity"));
    }
    list(call).await
}

pub(crate) async fn read(call: Call) -> Reply {
    super::read(call, |call, acl| {
        require(may_read(call, call.name()), "a management token, or one that has this policy")?;
        call.json(super::find(&acl.policies, "policy", call.name())?)
    })
    .await
}

pub(crate) async fn put(call: Call) -> Reply {
    let policy: AclPolicy = call.body().await?;
    let policy = AclPolicy { name: call.agreed("Name", policy.name)?, ..policy };
    let check = move || match Policy::parse(&policy.name, &policy.rules) {
        Ok(_) => Ok(policy),
        Err(mistakes) => Err(ApiError::invalid(format_args!("failed to parse rules:\n{mistakes}"))),
    };
    let policy = call.api.workers.for_input(check).await?;
    call.write_only(Op::Acl(AclOp::PutPolicy(policy).into())).await
}

/// As in Nomad, deleting a policy that is already gone succeeds.
pub(crate) async fn delete(call: Call) -> Reply {
    let state = call.server()?.snapshot();
    if state.acl().policies.get(call.name()).is_none() {
        return Ok(with_index(Default::default(), state.index()));
    }
    call.write_only(Op::Acl(AclOp::DeletePolicy(call.name().to_owned()).into())).await
}
