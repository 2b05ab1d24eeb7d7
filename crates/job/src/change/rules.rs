//! The change rules that depend on more than which field changed.

use yurta_template::Delimiters;

use super::mentions::Mentions;
use crate::{ChangeMode, Effect, Service, Template};

/// New text reaches a task without a restart only if the task is told and reads it from the file.
pub(crate) fn template_text(old: Option<&Template>, new: Option<&Template>) -> Effect {
    let (Some(old), Some(new)) = (old, new) else { return Effect::Restart };
    if old.embedded_tmpl == new.embedded_tmpl {
        return Effect::InPlace;
    }
    let reloads = |template: &Template| {
        template.change_mode != ChangeMode::Noop && template.on_new_data() == Effect::Reload
    };
    let parsed = [old, new].map(|template| template.parse().ok());
    if matches!(&parsed, [Some(old), Some(new)] if old.same_as(new)) {
        return Effect::InPlace;
    }
    // The process may have been started with an earlier value of a key that the text did not name until now.
    let [known, named] = parsed.map(|parsed| parsed.as_ref().map(Mentions::passed_on_by).unwrap_or_default());
    if reloads(old) && reloads(new) && known.covers(&named) { Effect::Reload } else { Effect::Restart }
}

/// A service's own token and its sidecar go by its task, port and cluster, and tasks learn of both only as they start.
pub(crate) fn service_place(old: Option<&Service>, new: Option<&Service>) -> Effect {
    let has_token = |service: &Service| service.connect.is_some() || service.identity.is_some();
    if old.is_some_and(has_token) && new.is_some_and(has_token) { Effect::Replace } else { Effect::InPlace }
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
