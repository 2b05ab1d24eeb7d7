//! Takes in copies from the authoritative region, which has already judged them.

use super::Write;
use crate::shared::{Kind, Shared};
use crate::{Change, Delta};

impl Write<'_> {
    pub(super) fn replicate(&mut self, delta: Delta) {
        // A secret may move to another accessor, as when ACLs are bootstrapped again with the same one.
        delta.remove.into_iter().for_each(|(kind, name)| self.remove_copy(kind, name));
        delta.put.into_iter().for_each(|object| self.put_copy(object));
    }

    /// A namespace or pool that this region still uses stays until it does not.
    fn remove_copy(&mut self, kind: Kind, name: String) {
        let (index, tables) = (self.index, &mut self.state.tables);
        match kind {
            Kind::Namespace => return drop(self.delete_namespace(name)),
            Kind::NodePool => return drop(self.delete_node_pool(name)),
            Kind::Policy => drop(tables.acl.policies.remove(&name, index)),
            Kind::Role => drop(tables.acl.roles.remove(&name, index)),
            Kind::AuthMethod => drop(tables.acl.auth_methods.remove(&name, index)),
            Kind::BindingRule => drop(tables.acl.binding_rules.remove(&name, index)),
            Kind::Grant => drop(tables.grants.remove(&name, index)),
            Kind::Token => {
                if let Some(token) = tables.acl.tokens.remove(&name, index) {
                    self.state.indexes.secrets.track(&token, false);
                }
            }
        }
        self.applied.changes.push(Change::Acl);
    }

    fn put_copy(&mut self, object: Shared) {
        let ((_, name), index, tables) = (object.key(), self.index, &mut self.state.tables);
        macro_rules! store {
            ($table:expr, $row:expr, $change:expr) => {{
                let mut row = $row;
                row.create_index = $table.get(&name).map_or(index, |known| known.create_index);
                row.modify_index = index;
                $table.put(name.clone(), row.into(), index);
                $change
            }};
        }
        let change = match object {
            Shared::Namespace(it) => store!(tables.namespaces, it, Change::Namespace(name)),
            Shared::NodePool(it) => store!(tables.node_pools, it, Change::NodePool(name)),
            Shared::Policy(it) => store!(tables.acl.policies, it, Change::Acl),
            Shared::Role(it) => store!(tables.acl.roles, it, Change::Acl),
            Shared::AuthMethod(it) => store!(tables.acl.auth_methods, *it, Change::Acl),
            Shared::BindingRule(it) => store!(tables.acl.binding_rules, it, Change::Acl),
            Shared::Token(it) => {
                self.state.indexes.secrets.track(&it, true);
                store!(tables.acl.tokens, it, Change::Acl)
            }
            Shared::Grant(it) => {
                tables.grants.put(name, it.into(), index);
                Change::Acl
            }
        };
        self.applied.changes.push(change);
    }
}
