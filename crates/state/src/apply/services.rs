//! The service catalog. It follows what nodes report, so an instance never outlives its allocation.

use std::collections::BTreeMap;

use yurta_model::{AllocId, Allocation, JobKey, ServiceRegistration};

use super::Write;
use crate::{Change, Refusal, ServiceKey};

impl Write<'_> {
    /// Makes `wanted` the only instances of an allocation.
    pub(super) fn set_services(&mut self, alloc: &Allocation, wanted: Vec<ServiceRegistration>) {
        let datacenter = self.state.nodes().get(&alloc.node_id).map(|node| node.datacenter.clone());
        let wanted = wanted.into_iter().map(|service| ServiceRegistration {
            namespace: alloc.namespace.clone(),
            node_id: alloc.node_id,
            datacenter: datacenter.clone().unwrap_or_default(),
            job_id: alloc.job_id.clone(),
            alloc_id: alloc.id,
            ..service
        });
        let mut wanted: BTreeMap<_, _> = wanted.map(|service| (ServiceKey::of(&service), service)).collect();
        // The node chooses the IDs, and must not take over another allocation's instance by naming it.
        wanted.retain(|key, _| self.state.services().get(key).is_none_or(|held| held.alloc_id == alloc.id));
        for key in self.service_keys(alloc.id).into_iter().filter(|key| !wanted.contains_key(key)) {
            self.remove_service(&key);
        }
        wanted.into_iter().for_each(|(key, service)| self.put_service(key, service));
    }

    pub(super) fn delete_service(&mut self, key: &ServiceKey) -> Result<(), Refusal> {
        self.state
            .services()
            .get(key)
            .ok_or_else(|| Refusal::NotFound(format!("service instance {:?}", key.id)))?;
        self.remove_service(key);
        Ok(())
    }

    fn service_keys(&self, alloc: AllocId) -> Vec<ServiceKey> {
        self.state.indexes.services_by_alloc.get(&alloc).collect()
    }

    fn put_service(&mut self, key: ServiceKey, mut service: ServiceRegistration) {
        let known = self.state.services().get(&key);
        (service.create_index, service.modify_index) =
            known.map_or((self.index, self.index), |known| (known.create_index, known.modify_index));
        if known.is_some_and(|known| **known == service) {
            return;
        }
        service.modify_index = self.index;
        self.note_service(&key, &service, true);
        self.state.tables.services.put(key, service.into(), self.index);
    }

    fn remove_service(&mut self, key: &ServiceKey) {
        if let Some(service) = self.state.tables.services.remove(key, self.index) {
            self.note_service(key, &service, false);
        }
    }

    fn note_service(&mut self, key: &ServiceKey, service: &ServiceRegistration, exists: bool) {
        self.state.indexes.services_by_alloc.set(&service.alloc_id, key.clone(), exists);
        let job = JobKey::new(&service.namespace, &service.job_id);
        self.applied.changes.push(Change::Service { key: key.clone(), job, alloc: service.alloc_id });
    }
}
