//! The change rules that depend on more than which field changed.

use yurta_template::Delimiters;

use crate::{ChangeMode, Effect, Template};

/// New text reaches a task without a restart only if the task is told and reads it from the file.
pub(crate) fn template_text(old: Option<&Template>, new: Option<&Template>) -> Effect {
    let (Some(old), Some(new)) = (old, new) else { return Effect::Restart };
    let same_output = || old.parse().is_ok_and(|old| new.parse().is_ok_and(|new| old.same_as(&new)));
    let reloads = |template: &Template| {
        template.change_mode != ChangeMode::Noop && template.on_new_data() == Effect::Reload
    };
    if old.embedded_tmpl == new.embedded_tmpl || same_output() {
        Effect::InPlace
    } else if reloads(old) && reloads(new) {
        Effect::Reload
    } else {
        Effect::Restart
    }
}

impl Template {
    pub(crate) fn parse(&self) -> Result<yurta_template::Template, yurta_template::Error> {
        let delimiters = Delimiters::new(&self.left_delim, &self.right_delim);
        yurta_template::Template::parse(&self.embedded_tmpl, &delimiters)
    }

    /// What it takes for the task to see the result of other data.
    pub(super) fn on_new_data(&self) -> Effect {
        match self.change_mode {
            _ if self.envvars || self.once => Effect::Restart,
            ChangeMode::Restart => Effect::Restart,
            ChangeMode::Noop | ChangeMode::Signal | ChangeMode::Script => Effect::Reload,
        }
    }

    /// How the task hears of a reload.
    pub(super) fn notice(&self) -> &str {
        match self.change_mode {
            ChangeMode::Signal => &self.change_signal,
            ChangeMode::Script => "change_script",
            ChangeMode::Noop | ChangeMode::Restart => "the task is not told",
        }
    }
}
