//! Routes that make a periodic or parameterized job launch a child.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use yurta_model::api::{DispatchRequest, LaunchReply, MAX_PAYLOAD_BYTES};
use yurta_state::{Dispatch, Op};

use super::{admission, write_reply};
use crate::call::{Call, Reply};
use crate::error::ApiError;

/// Of the text that a dispatch puts in an ID or an index.
const MAX_NAME_BYTES: usize = 256;

pub(crate) async fn force(call: Call) -> Reply {
    launch(&call, Op::LaunchPeriodic { job: call.job_key(), tick: None, accessor: call.accessor() }).await
}

pub(crate) async fn dispatch(call: Call) -> Reply {
    let request: DispatchRequest = call.body().await?;
    call.check_same("JobID", Some(&request.job_id))?;
    let payload = STANDARD.decode(&request.payload);
    let payload =
        payload.map_err(|error| ApiError::invalid(format!("Payload must be in base64: {error}")))?;
    send(&call, request, payload.into()).await
}

/// The whole body is the payload, for callers such as webhooks.
pub(crate) async fn dispatch_payload(call: Call) -> Reply {
    send(&call, DispatchRequest::default(), call.body.clone()).await
}

async fn send(call: &Call, request: DispatchRequest, payload: Bytes) -> Reply {
    admission::check_open(call)?;
    let DispatchRequest { meta, id_prefix_template: id_prefix, priority, .. } = request;
    let token = call.query.text("idempotency_token").unwrap_or_default();
    let most = call.config().server.job_max_priority;
    let problem = if payload.len() > MAX_PAYLOAD_BYTES {
        let size = payload.len();
        format!(
            "Payload exceeds maximum size; {size} > {MAX_PAYLOAD_BYTES}: store it elsewhere, and pass its address"
        )
    } else if !(0..=most).contains(&priority.into()) {
        format!("dispatch job priority must be between [1, {most}], but is {priority}")
    } else if token.len().max(id_prefix.len()) > MAX_NAME_BYTES {
        format!("idempotency_token and IdPrefixTemplate may each have {MAX_NAME_BYTES} bytes")
    } else if id_prefix.contains(|it: char| it == '/' || it.is_whitespace() || it.is_control()) {
        "IdPrefixTemplate becomes part of an ID, so it must have no slash, space or control character".into()
    } else {
        let dispatch = Dispatch {
            job: call.job_key(),
            payload,
            meta,
            idempotency_token: token.to_owned(),
            id_prefix,
            priority: Some(priority).filter(|priority| *priority > 0),
            accessor: call.accessor(),
        };
        return launch(call, Op::DispatchJob(dispatch.into())).await;
    };
    Err(ApiError::invalid(problem))
}

async fn launch(call: &Call, op: Op) -> Reply {
    let applied = call.write(op).await?;
    let written = write_reply(&applied, String::new());
    call.written(
        applied.index,
        &LaunchReply {
            dispatched_job_id: applied.launched.unwrap_or_default(),
            eval_id: written.eval_id,
            eval_create_index: written.eval_create_index,
            job_create_index: written.job_modify_index,
            index: written.index,
        },
    )
}
