//! `yurta scaling`.

use yurta_client::Client;

use crate::error::{Error, Exit};
use crate::flags::{Detail, Format};
use crate::render;

#[derive(Debug, clap::Subcommand)]
pub(super) enum Command {
    /// Read the `scaling` blocks of jobs
    #[command(subcommand)]
    Policy(Policy),
}

#[derive(Debug, clap::Subcommand)]
pub(super) enum Policy {
    /// List scaling policies
    List {
        /// Only those of this job
        #[arg(long, value_name = "ID")]
        job: Option<String>,
        /// Only those of this type, such as horizontal
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        detail: Detail,
    },
    /// Describe a scaling policy
    Info {
        /// The policy's ID or a prefix of it
        policy: String,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        detail: Detail,
    },
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Policy(Policy::List { job, kind, format, detail }) => {
                let list = client.scaling_policies().maybe("job", job).maybe("type", kind);
                format.show(list, |policies| render::scheduling::policies(&policies, &detail.view())).await
            }
            Self::Policy(Policy::Info { policy: prefix, format, detail }) => {
                let found = client.scaling_policies().prefix(&prefix).await?;
                let [only] = found.as_slice() else {
                    let count = found.len();
                    return Err(Error::refused(format!(
                        "{count} scaling policies have the prefix {prefix:?}: find the ID with `scaling policy list`"
                    )));
                };
                let describe = |policy| render::scheduling::policy(&policy, &detail.view());
                format.show(client.scaling_policy(&only.id), describe).await
            }
        }
    }
}
