//! The commands that show how a job is doing.

use futures::{StreamExt, TryStreamExt, stream, try_join};
use serde_json::{Value, json};
use yurta_client::{ALL_NAMESPACES, Client};

use crate::console::finish;
use crate::error::{Error, Exit, Result};
use crate::flags::{Detail, Format, Listing, note_next_page, typed};
use crate::{lookup, regions, render};

#[derive(Debug, Default, clap::Args)]
pub(crate) struct Status {
    /// The job's ID or a prefix of it
    #[arg(conflicts_with = "Paging")]
    job: Option<String>,
    /// Show only the job itself
    #[arg(long, requires = "job", conflicts_with_all = ["evals", "all_allocs", "Format"])]
    short: bool,
    /// Also list its evaluations
    #[arg(long, requires = "job")]
    evals: bool,
    /// Also list the allocations of purged jobs that had this ID
    #[arg(long)]
    all_allocs: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Status {
    /// The command with no other flags.
    pub(crate) fn of(job: Option<String>, detail: Detail) -> Self {
        Self { job, listing: Listing { detail, ..Listing::default() }, ..Self::default() }
    }

    pub(crate) async fn run(self, client: &Client) -> Exit {
        let Some(prefix) = &self.job else { return self.list(client).await };
        let (client, id) = lookup::job(client, prefix).await?;
        if self.listing.format.is_data() {
            return self.listing.format.print(&[self.activity(client, id).await?]);
        }
        let (job, view) = (client.job(&id).await?, self.listing.detail.view());
        let facts = render::job::facts(&job, &view);
        if self.short {
            return finish(facts);
        }
        let rest = if job.spec.is_periodic() || job.spec.is_parameterized() {
            let mut children = client.jobs().prefix(&format!("{id}/")).await?;
            children.retain(|child| child.parent_id == id);
            render::job::children(&job.spec, &client.job_summary(&id).await?, &children)
        } else {
            render::job::activity(
                typed(self.activity(client.clone(), id).await?)?,
                self.evals || view.verbose,
                &view,
            )
        };
        let regions = regions::overview(&client, &job.spec, &view).await.map(|table| format!("{table}\n\n"));
        finish(format_args!("{facts}\n\n{}{rest}", regions.unwrap_or_default()))
    }

    async fn list(&self, client: &Client) -> Exit {
        const AT_ONCE: usize = 4;

        if !self.listing.format.is_data() {
            if self.all_allocs {
                return Err(Error::refused("-all-allocs needs a job, -json or -t"));
            }
            let with_namespaces = client.chosen_namespace() == Some(ALL_NAMESPACES);
            return self
                .listing
                .show(client.jobs(), |jobs, view| render::job::list(jobs, with_namespaces, view))
                .await;
        }
        let jobs = client.jobs().page(&self.listing.paging.page()).reply().await?;
        let each =
            stream::iter(jobs.value).map(|job| self.activity(client.in_namespace(job.namespace), job.id));
        let exit = self.listing.format.print(&each.buffered(AT_ONCE).try_collect::<Vec<_>>().await?)?;
        note_next_page(jobs.next_token);
        Ok(exit)
    }

    /// The JSON of a [`render::job::Activity`], which is also what `-json` prints.
    async fn activity(&self, client: Client, id: String) -> Result<Value> {
        let (summary, allocs, evals, deployment) = try_join!(
            client.job_summary(&id).raw().into_future(),
            client.job_allocations(&id, self.all_allocs).raw().into_future(),
            client.job_evaluations(&id).raw().into_future(),
            client.job_deployment(&id).raw().into_future(),
        )?;
        Ok(
            json!({"Summary": summary, "Allocations": allocs, "Evaluations": evals, "LatestDeployment": deployment}),
        )
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Allocs {
    /// The job's ID or a prefix of it
    job: String,
    /// Also list those of purged jobs that had this ID
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    detail: Detail,
}

impl Allocs {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        let view = self.detail.view();
        self.format
            .show(client.job_allocations(&id, self.all), |allocs| render::alloc::list(allocs, &view))
            .await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct Deployments {
    #[command(flatten)]
    list: Allocs,
    /// Describe only the latest
    #[arg(long, conflicts_with = "all")]
    latest: bool,
}

impl Deployments {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let Allocs { job, all, format, detail } = self.list;
        let ((client, id), view) = (lookup::job(client, &job).await?, detail.view());
        if !self.latest {
            return format
                .show(client.job_deployments(&id, all), |all| render::deployment::list(all, &view))
                .await;
        }
        let describe = |latest| match latest {
            Some(latest) => render::deployment::describe(&latest, &view),
            None => "No deployment found".into(),
        };
        format.show(client.job_deployment(&id), describe).await
    }
}

#[derive(Debug, clap::Args)]
pub(crate) struct ScalingEvents {
    /// The job's ID or a prefix of it
    job: String,
    #[command(flatten)]
    detail: Detail,
}

impl ScalingEvents {
    pub(super) async fn run(self, client: &Client) -> Exit {
        let (client, id) = lookup::job(client, &self.job).await?;
        finish(render::job::scaling_events(&client.job_scale_status(&id).await?, &self.detail.view()))
    }
}
