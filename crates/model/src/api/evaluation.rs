//! Evaluations as the API shows them.

use serde::{Deserialize, Serialize};

use crate::{EvalId, Evaluation, Index};

/// The reply of `GET /v1/evaluation/:id`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct FullEvaluation {
    #[serde(flatten)]
    pub eval: Evaluation,
    /// With `related=true`, every other evaluation reached through the next, previous and blocked links.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_evals: Vec<Evaluation>,
}

/// `DELETE /v1/evaluations`, with either IDs or a filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct EvalDeleteRequest {
    #[serde(rename = "EvalIDs")]
    pub eval_ids: Vec<EvalId>,
    pub filter: String,
}

/// The reply to an [`EvalDeleteRequest`], and of `GET /v1/evaluations/count`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct EvalCountReply {
    pub count: u64,
    pub index: Index,
}
