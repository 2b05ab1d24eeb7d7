//! Why a template fails its task.

use yurta_model::TaskEvent;

use crate::os::beneath::OpenError;
use crate::task::events::Event;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The template is named by its destination, as the job writes it.
    #[error("Template failed: {template}: {cause}")]
    Template { template: String, cause: Box<Cause> },
    #[error("Template failed to read environment variables: {template}: {cause}")]
    Env { template: String, cause: yurta_template::EnvFileError },
    #[error("Cannot read the secret {name:?}: {reason}")]
    Secret { name: String, reason: String },
    #[error("Template failed: {0}")]
    Io(#[from] std::io::Error),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Text(#[from] yurta_template::Error),
    #[error("cannot read its source {path:?}: {cause}")]
    Source { path: String, cause: OpenError },
    #[error("its source {0:?} is not UTF-8 text")]
    NotText(String),
    #[error("cannot write its destination: {0}")]
    Destination(OpenError),
    #[error("perms is {0:?}: write an octal mode such as \"644\"")]
    Perms(String),
    #[error("{0} is too large for a uid or gid")]
    Owner(i64),
    #[error("it reads more than {0} variables, services and files")]
    TooManyQueries(usize),
}

impl Cause {
    pub(super) fn of(self, template: &yurta_job::Template) -> Error {
        Error::Template { template: template.dest_path.clone(), cause: Box::new(self) }
    }
}

impl Error {
    /// The event that fails the task.
    pub(crate) fn event(&self) -> TaskEvent {
        Event::Fatal(self.to_string()).into()
    }
}
