//! The scheduler's settings.

use yurta_model::{Index, SchedulerSettings};

use super::Write;
use crate::Refusal;

impl Write<'_> {
    pub(super) fn configure_scheduler(
        &mut self,
        given: SchedulerSettings,
        expect: Option<Index>,
    ) -> Result<(), Refusal> {
        let SchedulerSettings { create_index, modify_index, .. } = self.state.tables.scheduler_settings;
        if let Some(expected) = expect.filter(|expected| *expected != modify_index) {
            let reason =
                format!("the scheduler's configuration has the modify index {modify_index}, not {expected}");
            return Err(Refusal::Conflict(reason));
        }
        let create_index = if create_index == 0 { self.index } else { create_index };
        self.state.tables.scheduler_settings =
            SchedulerSettings { create_index, modify_index: self.index, ..given };
        self.capacity_changed();
        Ok(())
    }
}
