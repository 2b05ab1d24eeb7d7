//! The scheduler's configuration.

use serde_json::json;
use yurta_model::SchedulerSettings;
use yurta_server::{Topic, WriteError};
use yurta_state::{Op, Refusal, State};

use crate::call::{Call, Reply};

pub(crate) async fn read(call: Call) -> Reply {
    let stamp = |state: &State| state.scheduler_settings().modify_index.max(1).into();
    call.read([Topic::Capacity], stamp, |call, state| {
        let settings = state.scheduler_settings();
        call.json(&json!({"SchedulerConfig": settings, "Index": settings.modify_index}))
    })
    .await
}

/// As in Nomad, a `cas` that does not match is no error, and the reply says whether the write took effect.
pub(crate) async fn put(call: Call) -> Reply {
    let (settings, expect_index): (SchedulerSettings, _) = (call.body().await?, call.query.number("cas")?);
    let (updated, index) = match call.server()?.write(Op::ConfigureScheduler { settings, expect_index }).await
    {
        Err(WriteError::Refused(Refusal::Conflict(_))) => (false, call.server()?.snapshot().index()),
        written => (true, written?.index),
    };
    call.written(index, &json!({"Updated": updated, "Index": index}))
}
