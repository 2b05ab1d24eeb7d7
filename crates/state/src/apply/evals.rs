//! Making, storing and removing evaluations.

use std::sync::Arc;

use yurta_job::Job;
use yurta_model::{EvalId, Evaluation, JobKey, trigger};

use super::Write;
use crate::{Change, Refusal};

impl Write<'_> {
    pub(super) fn random_bits(&mut self) -> u128 {
        let [high, low] = self.entropy.each_mut().map(split_mix);
        u128::from(high) << 64 | u128::from(low)
    }

    /// A pending evaluation of `job`, not stored yet.
    pub(super) fn new_eval(&mut self, job: &Job, triggered_by: &str) -> Evaluation {
        let id = EvalId::from_u128(self.random_bits());
        self.applied.evals.push(id);
        let current = self.state.jobs().get(&JobKey::of(job));
        let job_modify_index = current.map_or(self.index, |record| record.current.index);
        Evaluation { job_modify_index, ..Evaluation::new(id, job, triggered_by) }
    }

    /// Stores a pending evaluation of a job, unless the job has been purged.
    pub(super) fn evaluate(
        &mut self,
        job: &JobKey,
        triggered_by: &str,
        adjust: impl FnOnce(&mut Evaluation),
    ) {
        let Some(record) = self.state.jobs().get(job).cloned() else { return };
        let mut eval = self.new_eval(&record.current.spec, triggered_by);
        adjust(&mut eval);
        self.put_eval(eval);
    }

    pub(super) fn put_eval(&mut self, mut eval: Evaluation) {
        let known = self.state.evals().get(&eval.id);
        (eval.create_index, eval.create_time) =
            known.map_or((self.index, self.now), |known| (known.create_index, known.create_time));
        (eval.modify_index, eval.modify_time) = (self.index, self.now);
        self.note_eval(&eval, true);
        self.state.tables.evals.put(eval.id, Arc::new(eval), self.index);
    }

    pub(super) fn remove_eval(&mut self, id: EvalId) {
        if let Some(eval) = self.state.tables.evals.remove(&id, self.index) {
            self.note_eval(&eval, false);
        }
    }

    fn note_eval(&mut self, eval: &Evaluation, exists: bool) {
        self.state.indexes.track_eval(eval, exists);
        self.touched_jobs.insert(eval.job_key());
        self.applied.changes.push(Change::Eval { id: eval.id, job: eval.job_key() });
    }

    pub(super) fn evaluate_job(&mut self, key: &JobKey, force_reschedule: bool) -> Result<(), Refusal> {
        let job = self.job(key)?;
        if is_template(&job.current.spec) {
            let reason =
                format!("{key} only launches other jobs, so it cannot be evaluated: evaluate one of those");
            return Err(Refusal::Invalid(reason));
        }
        // A system job has no `reschedule` block to obey, and Nomad restores it at any evaluation.
        if force_reschedule || job.current.spec.kind == yurta_job::JobKind::System {
            let failed = self.state.allocs_of_job(key).filter(|alloc| {
                alloc.client_status == yurta_model::ClientStatus::Failed && alloc.next_allocation.is_none()
            });
            for id in failed.map(|alloc| alloc.id).collect::<Vec<_>>() {
                self.edit_alloc(id, |alloc| alloc.desired_transition.force_reschedule = Some(true));
            }
        }
        self.applied.job_modify_index = job.current.index;
        self.evaluate(key, trigger::JOB_REGISTER, |_| ());
        Ok(())
    }

    pub(super) fn delete_evals(&mut self, ids: &[EvalId]) -> Result<(), Refusal> {
        if let Some(missing) = ids.iter().find(|id| self.state.evals().get(id).is_none()) {
            return Err(Refusal::NotFound(format!("evaluation {missing}")));
        }
        ids.iter().for_each(|id| self.remove_eval(*id));
        Ok(())
    }
}

/// Whether the job only serves to launch other jobs, and has no allocations of its own.
pub(super) fn is_template(job: &Job) -> bool {
    job.is_periodic() || job.is_parameterized()
}

/// SplitMix64. It is spelled out because replaying a log must give the same IDs in every later release,
/// which no random number crate promises.
fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}
