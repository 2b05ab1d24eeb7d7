//! Variables and their locks. Their items arrive already encrypted.

use yurta_model::{Index, VariableLock};

use super::Write;
use crate::{Change, Refusal, SealedVariable, State};

type Key = (String, String);

impl State {
    /// The lock on a variable, if it has this ID.
    pub fn held_lock(&self, key: &Key, id: &str) -> Result<&VariableLock, Refusal> {
        let path = &key.1;
        let variable =
            self.variables().get(key).ok_or_else(|| Refusal::NotFound(format!("variable {path:?}")))?;
        match &variable.meta.lock {
            Some(lock) if lock.id == id => Ok(lock),
            Some(_) => Err(locked(key)),
            None => Err(unlocked(key)),
        }
    }
}

fn locked(key: &Key) -> Refusal {
    Refusal::Conflict(format!("variable {:?} is locked: give the lock's ID, or wait for its release", key.1))
}

fn unlocked(key: &Key) -> Refusal {
    Refusal::Conflict(format!("variable {:?} does not hold a lock: acquire it again", key.1))
}

impl Write<'_> {
    pub(super) fn put_variable(
        &mut self,
        mut variable: SealedVariable,
        expect: Option<Index>,
    ) -> Result<(), Refusal> {
        let key = variable.key();
        self.check_storable(&variable)?;
        self.check_index(&key, expect)?;
        variable.meta.lock =
            self.check_holder(&key, variable.meta.lock.as_ref().map(|lock| lock.id.as_str()))?;
        self.store_variable(variable);
        Ok(())
    }

    pub(super) fn delete_variable(
        &mut self,
        key: Key,
        expect: Option<Index>,
        lock_id: Option<&str>,
    ) -> Result<(), Refusal> {
        self.check_index(&key, expect)?;
        self.check_holder(&key, lock_id)?;
        if self.state.tables.variables.remove(&key, self.index).is_some() {
            self.applied.changes.push(Change::Variable { namespace: key.0, path: key.1 });
        }
        Ok(())
    }

    pub(super) fn acquire_lock(
        &mut self,
        mut variable: SealedVariable,
        expect: Option<Index>,
        keep_items: bool,
    ) -> Result<(), Refusal> {
        let key = variable.key();
        self.check_storable(&variable)?;
        self.check_index(&key, expect)?;
        if let Some(known) = self.state.variables().get(&key) {
            if known.meta.lock.is_some() && known.meta.lock != variable.meta.lock {
                return Err(locked(&key));
            }
            if keep_items {
                variable = SealedVariable { meta: variable.meta, ..SealedVariable::clone(known) };
            }
        }
        self.store_variable(variable);
        Ok(())
    }

    pub(super) fn release_lock(&mut self, key: &Key, lock_id: &str) -> Result<(), Refusal> {
        self.state.held_lock(key, lock_id)?;
        if let Some(mut variable) = self.state.variables().get(key).map(|known| SealedVariable::clone(known))
        {
            variable.meta.lock = None;
            self.store_variable(variable);
        }
        Ok(())
    }

    /// Readers see no difference, so no index moves and nobody is woken.
    pub(super) fn reseal_variables(&mut self, variables: Vec<SealedVariable>) -> Result<(), Refusal> {
        variables.iter().try_for_each(|variable| self.check_key(&variable.key_id))?;
        let table = &mut self.state.tables.variables;
        for variable in variables {
            let key = variable.key();
            if table.get(&key).is_some_and(|known| known.meta == variable.meta) {
                table.put(key, variable.into(), table.index());
            }
        }
        Ok(())
    }

    pub(super) fn retire_key(&mut self, id: String) -> Result<(), Refusal> {
        if let Some(variable) = self.state.variables().values().find(|variable| variable.key_id == id) {
            return Err(Refusal::Conflict(format!("variable {:?} is encrypted with it", variable.meta.path)));
        }
        self.check_ledger_spares(&id)?;
        self.state.tables.retired_keys.put(id, self.now.into(), self.index);
        Ok(())
    }

    fn store_variable(&mut self, mut variable: SealedVariable) {
        let key = variable.key();
        let (meta, known) = (&mut variable.meta, self.state.variables().get(&key));
        (meta.create_index, meta.create_time) =
            known.map_or((self.index, self.now), |known| (known.meta.create_index, known.meta.create_time));
        (meta.modify_index, meta.modify_time) = (self.index, self.now);
        self.applied.changes.push(Change::Variable { namespace: key.0.clone(), path: key.1.clone() });
        self.applied.variable = Some(variable.clone().into());
        self.state.tables.variables.put(key, variable.into(), self.index);
    }

    fn check_storable(&self, variable: &SealedVariable) -> Result<(), Refusal> {
        let namespace = &variable.meta.namespace;
        if self.state.namespaces().get(namespace).is_none() {
            let reason = format!("namespace {namespace:?} does not exist: create it with `namespace apply`");
            return Err(Refusal::Invalid(reason));
        }
        self.check_key(&variable.key_id)
    }

    pub(super) fn check_key(&self, id: &str) -> Result<(), Refusal> {
        match self.state.tables.retired_keys.get(id) {
            Some(_) => Err(Refusal::Invalid(format!("the key {id} was removed during the write: try again"))),
            None => Ok(()),
        }
    }

    /// Gives the variable's lock. A writer that names a lock which it has lost is refused too.
    fn check_holder(&self, key: &Key, id: Option<&str>) -> Result<Option<VariableLock>, Refusal> {
        let lock = self.state.variables().get(key).and_then(|known| known.meta.lock.clone());
        match (lock, id.filter(|id| !id.is_empty())) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(unlocked(key)),
            (Some(lock), Some(id)) if lock.id == id => Ok(Some(lock)),
            (Some(_), _) => Err(locked(key)),
        }
    }

    fn check_index(&self, key: &Key, expect: Option<Index>) -> Result<(), Refusal> {
        let actual = self.state.variables().get(key).map_or(0, |known| known.meta.modify_index);
        match expect.filter(|expected| *expected != actual) {
            Some(expected) => Err(Refusal::Conflict(format!(
                "variable {:?} has the modify index {actual}, not {expected}",
                key.1
            ))),
            None => Ok(()),
        }
    }
}
