//! Variables. Their items arrive already encrypted.

use yurta_model::Index;

use super::Write;
use crate::{Change, Refusal, SealedVariable};

impl Write<'_> {
    pub(super) fn put_variable(
        &mut self,
        mut variable: SealedVariable,
        expect: Option<Index>,
    ) -> Result<(), Refusal> {
        let meta = &mut variable.meta;
        let key = (meta.namespace.clone(), meta.path.clone());
        if self.state.namespaces().get(&meta.namespace).is_none() {
            let reason =
                format!("namespace {:?} does not exist: create it with `namespace apply`", meta.namespace);
            return Err(Refusal::Invalid(reason));
        }
        self.check_variable(&key, expect)?;
        let known = self.state.variables().get(&key);
        (meta.create_index, meta.create_time) =
            known.map_or((self.index, self.now), |known| (known.meta.create_index, known.meta.create_time));
        (meta.modify_index, meta.modify_time) = (self.index, self.now);
        self.applied.changes.push(Change::Variable { namespace: key.0.clone(), path: key.1.clone() });
        self.state.tables.variables.put(key, variable.into(), self.index);
        Ok(())
    }

    pub(super) fn delete_variable(
        &mut self,
        namespace: String,
        path: String,
        expect: Option<Index>,
    ) -> Result<(), Refusal> {
        let key = (namespace, path);
        self.check_variable(&key, expect)?;
        if self.state.tables.variables.remove(&key, self.index).is_some() {
            self.applied.changes.push(Change::Variable { namespace: key.0, path: key.1 });
        }
        Ok(())
    }

    fn check_variable(&self, key: &(String, String), expect: Option<Index>) -> Result<(), Refusal> {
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
