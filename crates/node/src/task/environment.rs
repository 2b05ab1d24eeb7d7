//! The variables of a task or a group, and what `${...}` means to it.

use std::sync::Arc;

use yurta_driver::DriverTraits;
use yurta_model::Node;

use super::interpolate::{Error, Scope};
use super::variables::{self, Variables};
use crate::alloc::{Alloc, Spec, TaskSpec};
use crate::connect;
use crate::templates::SECRET_PREFIX;

#[derive(Clone)]
pub(crate) struct Environment {
    pub(crate) vars: Variables,
    /// The same with the host's paths, if the task sees its folders elsewhere.
    on_host: Option<Variables>,
    secrets: Variables,
    node: Arc<Node>,
    region: String,
}

impl Environment {
    /// A task's environment. `given` is what its identities and templates add, which wins over its `env`.
    pub(super) fn of_task(alloc: &Alloc, task: &TaskSpec, given: &Variables) -> Result<Self, Error> {
        let (context, folders) = (&alloc.context, alloc.folder.of_task(&task.name));
        let mut this = Self::shared(alloc, &task.spec, &task.name);
        let given: Variables = {
            let is_secret =
                |(name, _): &(String, String)| !task.secrets.is_empty() && name.starts_with(SECRET_PREFIX);
            let (secrets, rest) = given.clone().into_iter().partition(is_secret);
            this.secrets = secrets;
            rest
        };
        let Some(traits) = context.drivers.get(&task.driver).map(|driver| driver.traits()) else {
            return Ok(this);
        };
        let mut base = if traits.inherits_host_env { context.host.env.clone() } else { Variables::new() };
        base.retain(|name, _| !context.config.options.env_denylist.contains(name));
        base.append(&mut this.vars);
        let build = |traits: DriverTraits| {
            let mut scope = Scope::new(&base, &this.node, &this.region);
            scope.secrets = Some(&this.secrets);
            let paths = traits.paths(&folders);
            scope.env.to_mut().extend(connect::variables(context, alloc.id, task, &paths));
            scope.env.to_mut().extend(variables::folders(paths));
            scope.define(variables::meta(&task.spec.job().merged_meta(task.spec.group(), task)))?;
            let own = task.env.iter().map(|(name, value)| Ok((scope.text(name)?, value.clone())));
            let own = own.collect::<Result<_, _>>()?;
            scope.define(own)?;
            scope.env.to_mut().extend(given.clone());
            Ok(scope.env.into_owned())
        };
        let on_host =
            traits.own_root.then(|| build(DriverTraits { own_root: false, ..traits })).transpose()?;
        Ok(Self { vars: build(traits)?, on_host, ..this })
    }

    /// What needs no driver and no `meta`.
    fn shared(alloc: &Alloc, spec: &Spec, task: &str) -> Self {
        let node = Arc::new(alloc.context.node.borrow().clone());
        let record = alloc.read();
        let mut vars = variables::identity(&record.allocation, spec, task, &node.datacenter);
        vars.extend(variables::ports(&record.allocation.allocated_resources, task));
        vars.extend(record.network_env.clone());
        vars.extend(connect::upstreams(spec.group()));
        Self { vars, on_host: None, secrets: Variables::new(), node, region: alloc.context.region.clone() }
    }

    pub(super) fn scope(&self) -> Scope<'_> {
        let mut scope = Scope::new(&self.vars, &self.node, &self.region);
        scope.secrets = Some(&self.secrets);
        scope
    }

    /// Fills in `${...}`. What is not set stays as it is written, and so does a text that would grow too large.
    pub(crate) fn fill(&self, text: &str) -> String {
        self.scope().text(text).unwrap_or_else(|_| text.to_owned())
    }

    /// The environment in which the task's folders have the paths that the agent knows them by.
    pub(crate) fn on_host(&self) -> Self {
        let vars = self.on_host.as_ref().unwrap_or(&self.vars).clone();
        Self {
            vars,
            on_host: None,
            secrets: self.secrets.clone(),
            node: self.node.clone(),
            region: self.region.clone(),
        }
    }
}

/// What a group's own blocks can name. It takes the record's lock.
pub(crate) fn group_environment(alloc: &Alloc, spec: &Spec) -> Environment {
    let shared = Environment::shared(alloc, spec, "");
    let meta = spec.job().meta.clone().into_iter().chain(spec.group().meta.clone()).collect();
    let mut scope = shared.scope();
    if let Err(error) = scope.define(variables::meta(&meta)) {
        tracing::warn!(alloc = %alloc.id, "part of the group's meta is left out: {error}");
    }
    Environment { vars: scope.env.into_owned(), ..shared }
}
