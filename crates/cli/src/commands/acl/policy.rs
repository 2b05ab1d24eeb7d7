//! `yurta acl policy`.

use yurta_client::Client;
use yurta_model::{AclPolicy, JobAcl};

use super::{Delete, Info};
use crate::console::finish;
use crate::error::{Error, Exit};
use crate::flags::Format;
use crate::{input, render};

#[derive(Debug, clap::Subcommand)]
pub(in crate::commands) enum Command {
    /// Create or replace a policy
    Apply(Apply),
    /// Show a policy and its rules
    Info(Info),
    /// List policies
    List(Format),
    /// List the policies of the token in use
    #[command(name = "self")]
    Own(Format),
    /// Delete a policy
    Delete(Delete),
}

#[derive(Debug, clap::Args)]
pub(in crate::commands) struct Apply {
    /// The policy's name
    name: String,
    /// The file with its rules, or - for standard input
    path: String,
    /// What the policy is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Give the policy to this job's tasks; needs -namespace
    #[arg(long)]
    job: Option<String>,
    /// Only to this group of the job
    #[arg(long, requires = "job")]
    group: Option<String>,
    /// Only to this task of the group
    #[arg(long, requires = "group")]
    task: Option<String>,
    /// The global flag, and not NOMAD_NAMESPACE: alone, it gives the policy to every task in that namespace.
    #[arg(from_global)]
    namespace: Option<String>,
}

impl Command {
    pub(super) async fn run(self, client: &Client) -> Exit {
        match self {
            Self::Apply(args) => args.run(client).await,
            Self::Info(Info { key, format }) => format.show(client.acl_read(&key), render::acl::policy).await,
            Self::List(format) => format.show(client.acl_list(), render::acl::policies).await,
            Self::Own(format) => format.show(client.own_policies(), render::acl::policies).await,
            Self::Delete(args) => args.run::<AclPolicy>(client).await,
        }
    }
}

impl Apply {
    async fn run(self, client: &Client) -> Exit {
        let of_job = self.job.as_ref().and(client.chosen_namespace()).map(str::to_owned);
        let namespace = self.namespace.or(of_job);
        if self.job.is_some() && namespace.is_none() {
            return Err(Error::refused("-job needs -namespace, to say which job of that name is meant"));
        }
        let [job_id, group, task, description] =
            [self.job, self.group, self.task, self.description].map(Option::unwrap_or_default);
        let job_acl = namespace.map(|namespace| JobAcl { namespace, job_id, group, task });
        let rules = input::read_text(&self.path)?;
        let policy = AclPolicy { name: self.name, description, rules, job_acl, ..AclPolicy::default() };
        client.acl_update::<AclPolicy>(&policy.name, &policy).raw().await?;
        finish(format_args!("Successfully wrote {:?} ACL policy!", policy.name))
    }
}
