//! The change rules that depend on more than which field changed.

use crate::{ChangeMode, Effect, Template};

/// New text reaches a task without a restart only if the task is told and reads it from the file.
pub(crate) fn template_text(old: Option<&Template>, new: Option<&Template>) -> Effect {
    let reloads = |template: &Template| {
        matches!(template.change_mode, ChangeMode::Signal | ChangeMode::Script)
            && !template.envvars
            && !template.once
    };
    if old.is_some_and(reloads) && new.is_some_and(reloads) { Effect::Reload } else { Effect::Restart }
}
