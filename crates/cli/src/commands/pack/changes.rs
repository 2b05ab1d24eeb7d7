//! Sets the jobs of a pack beside those of the cluster. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use yurta_client::Client;
use yurta_client::snapshot::{Preserve, preserving};
use yurta_model::DeploymentStatus;
use yurta_model::api::{JobStub, PlanReply, PlanRequest};
use yurta_pack::{Deployment, PackJob, Stamp};

use crate::commands::job::client_for;
use crate::error::{Error, Result};
use crate::regions;

/// The region, unless it is that of the command line, and the namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    region: Option<String>,
    pub(super) namespace: String,
}

impl Place {
    pub(super) fn of(client: &Client) -> Self {
        Self { region: None, namespace: client.chosen_namespace().unwrap_or("default").to_owned() }
    }
}

/// A job in the cluster, or one that is to be there.
pub(super) struct Address {
    pub(super) client: Client,
    pub(super) id: String,
}

impl Address {
    fn key(&self) -> (String, String) {
        (Place::of(&self.client).namespace, self.id.clone())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.id)?;
        match self.client.chosen_namespace() {
            None | Some("default") => Ok(()),
            Some(namespace) => write!(f, " in namespace {namespace:?}"),
        }
    }
}

/// A job of the pack, and its live versions.
pub(super) struct Pair {
    pub(super) address: Address,
    pub(super) job: PackJob,
    /// One for each region that it goes to. The first is at `address`.
    pub(super) parts: Vec<Part>,
    pub(super) place: Place,
    /// What is left to the servers to preserve, since each region has values of its own.
    pub(super) preserve: Preserve,
}

/// A job in one region.
pub(super) struct Part {
    /// Only if the job has a `multiregion` block.
    pub(super) region: Option<String>,
    client: Client,
    live: Option<Value>,
}

impl Part {
    fn live_meta(&self) -> BTreeMap<String, String> {
        let meta = self.live.as_ref().map(|live| serde_json::from_value(live["Meta"].clone()));
        meta.and_then(|meta| meta.ok()).unwrap_or_default()
    }

    fn stamp(&self) -> Option<Stamp> {
        Stamp::read(&self.live_meta())
    }

    /// Whose the job is, unless `deployment` may write it.
    fn other_owner(&self, deployment: &Deployment) -> Option<String> {
        match self.stamp() {
            _ if self.live.is_none() => None,
            Some(stamp) if deployment.owns(&stamp) => None,
            Some(stamp) => {
                Some(format!("belongs to the deployment {:?}, which -name would update", stamp.deployment))
            }
            None => Some("exists, and no pack deployed it".to_owned()),
        }
    }

    /// Whether the region runs this very job for `deployment`, wherever the pack was when it was submitted.
    async fn is_current(&self, pair: &Pair, deployment: &Deployment) -> Result<bool> {
        let is_own = self.stamp().is_some_and(|stamp| deployment.owns(&stamp));
        let Some(live) = self.live.as_ref().filter(|live| is_own && live["Stop"] != true) else {
            return Ok(false);
        };
        // A rollout over several regions is tried again where it failed, and the version may never have run there.
        if self.region.is_some()
            && let Some(latest) = self.client.job_deployment(&pair.address.id).await?
            && latest.is_multiregion
            && latest.status == DeploymentStatus::Failed
            && live["Version"] == latest.job_version
        {
            return Ok(false);
        }
        let mut draft = pair.job.draft.clone();
        Deployment::disregard(&mut draft, &self.live_meta());
        let wanted = preserving(&serde_json::to_value(draft)?, live, pair.preserve);
        Ok(self.client.job_drift(&wanted, live).await?.is_empty())
    }
}

impl Pair {
    /// The job at its address.
    pub(super) fn live(&self) -> Option<&Value> {
        self.parts.first()?.live.as_ref()
    }

    fn stamp(&self) -> Option<Stamp> {
        self.parts.iter().find_map(Part::stamp)
    }

    /// Why `deployment` may not write this job.
    fn conflict(&self, deployment: &Deployment) -> Option<String> {
        let owner = self.parts.iter().find_map(|part| part.other_owner(deployment))?;
        Some(format!("the job {} of {} {owner}", self.address, self.job.template))
    }

    async fn is_current(&self, deployment: &Deployment) -> Result<bool> {
        for part in &self.parts {
            if !part.is_current(self, deployment).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What each part's region would do with the job.
    async fn plan(&self, policy_override: bool) -> Result<Vec<PlanReply>> {
        let request = PlanRequest {
            job: Some(self.job.draft.clone()),
            diff: true,
            policy_override,
            preserve_counts: self.preserve.counts,
            preserve_resources: self.preserve.resources,
            ..PlanRequest::default()
        };
        let plans =
            self.parts.iter().map(|part| part.client.plan_job(&self.address.id, &request).into_future());
        futures::future::try_join_all(plans).await.map_err(|error| {
            let cause = Error::from(error).report().replacen("error: ", "", 1);
            Error::refused(format!(
                "the cluster would not take the job {} of {}: {cause}",
                self.address, self.job.template
            ))
        })
    }
}

/// Reads the live version of each job, and lets `deployment` recognise itself by them.
pub(super) async fn pair(
    jobs: Vec<PackJob>,
    deployment: &mut Deployment,
    client: &Client,
) -> Result<Vec<Pair>> {
    let mut pairs = Vec::<Pair>::new();
    for job in jobs {
        let id = job.draft.id.clone().unwrap_or_default();
        let mut address = Address { client: client_for(&job.draft, client), id };
        let region = job.draft.region.clone().filter(|region| !region.is_empty() && region != "global");
        let place = Place { region, ..Place::of(&address.client) };
        if place.namespace == yurta_client::ALL_NAMESPACES {
            return Err(Error::refused(format!(
                "{} names no namespace, so -namespace must name one",
                job.template
            )));
        }
        if let Some(twin) = pairs.iter().find(|other| other.address.id == address.id && other.place == place)
        {
            return Err(Error::refused(format!(
                "{} and {} both give the job {address}",
                twin.job.template, job.template
            )));
        }
        let mut parts = Vec::new();
        for (region, client) in regions::destinations(&job.draft, &address.client) {
            let live = client.job(&address.id).raw().found().await?;
            parts.push(Part { region, client, live });
        }
        address.client = parts.first().map_or(address.client, |first| first.client.clone());
        pairs.push(Pair { address, job, parts, place, preserve: Preserve::default() });
    }
    deployment.recognise(&pairs.iter().filter_map(Pair::stamp).collect::<Vec<_>>());
    Ok(pairs)
}

/// The jobs that a pack deployed. What they have dispatched or launched carries their `meta`, and is left out.
pub(super) async fn stamped(client: &Client) -> Result<Vec<(Stamp, JobStub)>> {
    let jobs = client.jobs().param("meta", true).await?.into_iter().filter(|job| job.parent_id.is_empty());
    Ok(jobs.filter_map(|job| Some((Stamp::read(job.meta.as_ref()?)?, job))).collect())
}

/// The jobs of `deployment` in `places`, and whether each is stopped. Other places are not searched: there, the same
/// name is the same pack's staging or production. A job of another pack counts only if it is among `pairs`.
pub(super) async fn members(
    deployment: &Deployment,
    pairs: &[Pair],
    places: BTreeSet<Place>,
    client: &Client,
) -> Result<Vec<(Address, bool)>> {
    // Two places may be one, since a job may name the region that the agent is in.
    let mut members = BTreeMap::new();
    for Place { region, namespace } in places {
        let client =
            region.map_or_else(|| client.clone(), |region| client.in_region(region)).in_namespace(namespace);
        for (stamp, job) in stamped(&client).await?.into_iter().filter(|(stamp, _)| deployment.owns(stamp)) {
            let address = Address { client: client.in_namespace(job.namespace), id: job.id };
            if deployment.gave(&stamp) || pairs.iter().any(|pair| pair.address.key() == address.key()) {
                members.insert((address.key(), job.create_index), (address, job.stop));
            }
        }
    }
    Ok(members.into_values().collect())
}

/// What running a pack would do.
pub(super) struct Changes {
    /// With the pack's `meta`, and with what each of their regions would do.
    pub(super) submit: Vec<(Pair, Vec<PlanReply>)>,
    pub(super) unchanged: Vec<Address>,
    /// They have left the pack.
    pub(super) stop: Vec<Address>,
}

/// What all plans and submissions of one run say.
#[derive(Debug, clap::Args)]
pub(super) struct Options {
    /// Take over jobs that belong to no pack or to another deployment
    #[arg(long)]
    deploy_override: bool,
    /// Override soft Sentinel policies, on an agent that has them
    #[arg(long)]
    pub(super) policy_override: bool,
    /// Keep the counts of the groups that already exist
    #[arg(long)]
    preserve_counts: bool,
    /// Keep the resources of the tasks that already exist
    #[arg(long)]
    preserve_resources: bool,
    /// Store this Consul namespace in the jobs
    #[arg(long, value_name = "NAME")]
    consul_namespace: Option<String>,
    /// Store this Vault namespace in the jobs
    #[arg(long, value_name = "NAME")]
    vault_namespace: Option<String>,
}

impl Changes {
    /// Fails unless the cluster would take every job that has changed.
    pub(super) async fn find(
        pairs: Vec<Pair>,
        deployment: &Deployment,
        options: &Options,
        client: &Client,
    ) -> Result<Self> {
        let conflicts: Vec<_> = pairs.iter().filter_map(|pair| pair.conflict(deployment)).collect();
        if !conflicts.is_empty() && !options.deploy_override {
            return Err(Error::refused(
                conflicts.join("\nerror: ") + "\nhelp: -deploy-override takes a job over",
            ));
        }
        let mut places: BTreeSet<_> = pairs.iter().map(|pair| pair.place.clone()).collect();
        places.extend(pairs.is_empty().then(|| Place::of(client)));
        let kept: BTreeSet<_> = pairs.iter().map(|pair| pair.address.key()).collect();
        let members = members(deployment, &pairs, places, client).await?.into_iter();
        let stop = members
            .filter(|(address, stopped)| !stopped && !kept.contains(&address.key()))
            .map(|(address, _)| address);
        let mut changes = Self { submit: Vec::new(), unchanged: Vec::new(), stop: stop.collect() };
        for mut pair in pairs {
            let draft = &mut pair.job.draft;
            draft.consul_namespace = options.consul_namespace.clone().or(draft.consul_namespace.take());
            draft.vault_namespace = options.vault_namespace.clone().or(draft.vault_namespace.take());
            let preserve =
                Preserve { counts: options.preserve_counts, resources: options.preserve_resources };
            if pair.parts.iter().any(|part| part.region.is_some()) {
                pair.preserve = preserve;
            } else if let Some(live) = pair.live().filter(|_| preserve != Preserve::default()) {
                pair.job.draft = serde_json::from_value(preserving(
                    &serde_json::to_value(&pair.job.draft)?,
                    live,
                    preserve,
                ))?;
            }
            if pair.is_current(deployment).await? {
                changes.unchanged.push(pair.address);
                continue;
            }
            deployment.stamp_after(pair.stamp().as_ref()).put_on(&mut pair.job.draft);
            let plans = pair.plan(options.policy_override).await?;
            changes.submit.push((pair, plans));
        }
        Ok(changes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.submit.is_empty() && self.stop.is_empty()
    }
}
