//! Autopilot's settings, and replacing the state with a saved one.

use std::sync::Arc;

use bytes::Bytes;
use yurta_model::Index;
use yurta_model::api::AutopilotSettings;

use super::Write;
use crate::state::Tables;
use crate::{ClusterOp, Refusal, State, Table};

impl State {
    /// Autopilot's settings, once an operator has stored some.
    pub fn autopilot(&self) -> Option<&AutopilotSettings> {
        self.tables.autopilot.as_ref()
    }

    /// The write that last replaced the state with a saved one, or 0. Any row may have changed then, whatever
    /// its own index says.
    pub fn restored_index(&self) -> Index {
        self.tables.restored_index
    }

    /// Whether it holds parts of a saved state, for a restore that is under way or was abandoned.
    pub fn has_upload(&self) -> bool {
        self.tables.upload.values().any(|part| !part.is_empty())
    }

    /// The root keys that have been removed.
    pub fn retired_keys(&self) -> impl Iterator<Item = &String> {
        self.tables.retired_keys.range(..).map(|(id, _)| id)
    }
}

impl Write<'_> {
    pub(super) fn apply_cluster(&mut self, op: ClusterOp) -> Result<(), Refusal> {
        match op {
            ClusterOp::ConfigureAutopilot { settings, expect_index } => {
                self.configure_autopilot(settings, expect_index)
            }
            ClusterOp::Upload { upload, part, bytes } => {
                self.upload(upload, part, bytes);
                Ok(())
            }
            ClusterOp::Restore { upload, parts } => self.restore(upload, parts),
        }
    }

    fn configure_autopilot(
        &mut self,
        given: AutopilotSettings,
        expect: Option<Index>,
    ) -> Result<(), Refusal> {
        let stored = self.state.autopilot();
        let modify_index = stored.map_or(0, |stored| stored.modify_index);
        if let Some(expected) = expect.filter(|expected| *expected != modify_index) {
            let reason =
                format!("autopilot's configuration has the modify index {modify_index}, not {expected}");
            return Err(Refusal::Conflict(reason));
        }
        let create_index = stored.map_or(self.index, |stored| stored.create_index);
        self.state.tables.autopilot =
            Some(AutopilotSettings { create_index, modify_index: self.index, ..given });
        Ok(())
    }

    /// A first part clears away whatever an abandoned upload has left.
    fn upload(&mut self, upload: u64, part: usize, bytes: Bytes) {
        if part == 0 {
            self.state.tables.upload = Table::default();
        }
        self.state.tables.upload.put((upload, part), Arc::new(bytes), self.index);
    }

    fn restore(&mut self, upload: u64, parts: usize) -> Result<(), Refusal> {
        let mut whole = Vec::new();
        for part in 0..parts {
            let overtaken = || Refusal::Conflict("another restore began while this one was under way".into());
            whole.extend_from_slice(self.state.tables.upload.get(&(upload, part)).ok_or_else(overtaken)?);
        }
        let mut saved = Tables::decode(&mut whole.as_slice())
            .map_err(|error| Refusal::Invalid(format!("the snapshot's state cannot be read: {error}")))?;
        // Indexes never go back, be the snapshot older than this cluster's state or from a busier cluster.
        self.index = self.index.max(saved.index.saturating_add(1));
        self.applied.index = self.index;
        (saved.index, saved.capacity_index, saved.restored_index) = (self.index, self.index, self.index);
        saved.upload = Table::default();
        // What is cached about policies is known by this index.
        saved.acl.policies.touch(self.index);
        // A tick that has had its launch since must not have another.
        for (key, known) in self.state.tables.jobs.range(..) {
            if saved.jobs.get(key).is_some_and(|job| Some(job.ticks_after()) < known.ticked_until)
                && let Some(job) = saved.jobs.get_mut(key, self.index)
            {
                job.ticked_until = known.ticked_until;
            }
        }
        let mut restored = State::of(saved);
        restored.keep_ledger_of(self.state);
        *self.state = restored;
        Ok(())
    }
}
