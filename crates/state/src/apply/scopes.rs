//! Namespaces and node pools.

use yurta_model::{ALL_POOL, DEFAULT_NAMESPACE, DEFAULT_POOL, JobStatus, Namespace, NodePool};

use super::Write;
use crate::{Change, JobRecord, Refusal};

const MAX_NAME: usize = 128;
const MAX_DESCRIPTION: usize = 256;

impl Write<'_> {
    pub(super) fn put_namespace(&mut self, mut namespace: Namespace) -> Result<(), Refusal> {
        check_labels("namespace", &namespace.name, "-", &namespace.description)?;
        let known = self.state.namespaces().get(&namespace.name);
        namespace.create_index = known.map_or(self.index, |known| known.create_index);
        namespace.modify_index = self.index;
        self.applied.changes.push(Change::Namespace(namespace.name.clone()));
        self.state.tables.namespaces.put(namespace.name.clone(), namespace.into(), self.index);
        Ok(())
    }

    pub(super) fn delete_namespace(&mut self, name: String) -> Result<(), Refusal> {
        let refuse =
            |reason: String| Err(Refusal::Invalid(format!("cannot delete namespace {name:?}: {reason}")));
        if self.state.namespaces().get(&name).is_none() {
            return Err(Refusal::NotFound(format!("namespace {name:?}")));
        }
        if name == DEFAULT_NAMESPACE {
            return refuse("it is built in".to_owned());
        }
        if let Some(job) = self.state.jobs_in(&name).find(|job| job.status != JobStatus::Dead) {
            return refuse(format!(
                "it has non-terminal jobs, such as {:?}; stop them first",
                job.current.spec.id
            ));
        }
        let first_variable = self.state.variables().range((name.clone(), String::new())..).next();
        if let Some(((_, path), _)) = first_variable.filter(|((namespace, _), _)| *namespace == name) {
            return refuse(format!("it has variables, such as {path:?}; purge them first"));
        }
        self.state.tables.namespaces.remove(&name, self.index);
        self.applied.changes.push(Change::Namespace(name));
        Ok(())
    }

    pub(super) fn put_node_pool(&mut self, mut pool: NodePool) -> Result<(), Refusal> {
        check_labels("node pool", &pool.name, "-_", &pool.description)?;
        check_not_built_in(&pool.name)?;
        let known = self.state.node_pools().get(&pool.name);
        pool.create_index = known.map_or(self.index, |known| known.create_index);
        pool.modify_index = self.index;
        self.applied.changes.push(Change::NodePool(pool.name.clone()));
        self.state.tables.node_pools.put(pool.name.clone(), pool.into(), self.index);
        Ok(())
    }

    pub(super) fn delete_node_pool(&mut self, name: String) -> Result<(), Refusal> {
        let refuse =
            |reason: String| Err(Refusal::Invalid(format!("cannot delete node pool {name:?}: {reason}")));
        if self.state.node_pools().get(&name).is_none() {
            return Err(Refusal::NotFound(format!("node pool {name:?}")));
        }
        check_not_built_in(&name)?;
        if let Some(node) = self.state.nodes().values().find(|node| node.node_pool == name) {
            return refuse(format!("it has nodes, such as {:?}; move or purge them first", node.name));
        }
        let uses_it = |job: &JobRecord| job.status != JobStatus::Dead && job.current.spec.node_pool == name;
        if let Some(job) = self.state.jobs().values().find(|job| uses_it(job)) {
            return refuse(format!(
                "it has non-terminal jobs, such as {:?}; stop them first",
                job.current.spec.id
            ));
        }
        self.state.tables.node_pools.remove(&name, self.index);
        self.applied.changes.push(Change::NodePool(name));
        Ok(())
    }
}

fn check_not_built_in(pool: &str) -> Result<(), Refusal> {
    if [ALL_POOL, DEFAULT_POOL].contains(&pool) {
        return Err(Refusal::Invalid(format!(
            "node pool {pool:?} is built in, and cannot be changed or deleted"
        )));
    }
    Ok(())
}

pub(super) fn check_labels(
    noun: &str,
    name: &str,
    punctuation: &str,
    description: &str,
) -> Result<(), Refusal> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    if !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(allowed) {
        return Err(Refusal::Invalid(format!(
            "invalid {noun} name \"{name:.MAX_NAME$}\": use 1 to {MAX_NAME} letters, digits or {punctuation:?}"
        )));
    }
    if description.len() > MAX_DESCRIPTION {
        let reason =
            format!("the description of {noun} {name:?} is longer than {MAX_DESCRIPTION} bytes: shorten it");
        return Err(Refusal::Invalid(reason));
    }
    Ok(())
}
