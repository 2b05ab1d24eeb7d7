//! Policies, roles, tokens and ways to log in.

use yurta_model::{AclPolicy, AclRole, AclToken, AuthMethod, BindingRule, Index, RoleLink, TokenKind};

use super::Write;
use super::scopes::check_labels;
use crate::{AclOp, Change, Refusal, Table};

const MAX_TOKEN_NAME: usize = 256;

impl Write<'_> {
    pub(super) fn apply_acl(&mut self, op: AclOp) -> Result<(), Refusal> {
        let index = self.index;
        let acl = &mut self.state.tables.acl;
        match op {
            AclOp::Bootstrap { token, reset_index } => self.bootstrap(token, reset_index)?,
            AclOp::PutPolicy(policy) => self.put_policy(policy)?,
            AclOp::DeletePolicy(name) => remove(&mut acl.policies, "ACL policy", &name, index)?,
            AclOp::PutRole(role) => self.put_role(role)?,
            AclOp::DeleteRole(id) => remove(&mut acl.roles, "ACL role", &id, index)?,
            AclOp::CreateToken(token) => self.create_token(token)?,
            AclOp::UpdateToken(token) => self.update_token(token)?,
            AclOp::DeleteTokens(accessors) => {
                for token in accessors.iter().filter_map(|accessor| acl.tokens.remove(accessor, index)) {
                    self.state.indexes.secrets.track(&token, false);
                }
            }
            AclOp::PutAuthMethod(method) => self.put_auth_method(*method)?,
            AclOp::DeleteAuthMethod(name) => {
                remove(&mut acl.auth_methods, "ACL auth method", &name, index)?;
                for rule in acl.binding_rules.clone().values().filter(|rule| rule.auth_method == name) {
                    acl.binding_rules.remove(&rule.id, index);
                }
            }
            AclOp::PutBindingRule(rule) => self.put_binding_rule(rule)?,
            AclOp::DeleteBindingRule(id) => remove(&mut acl.binding_rules, "ACL binding rule", &id, index)?,
        }
        self.applied.changes.push(Change::Acl);
        Ok(())
    }

    fn bootstrap(&mut self, token: AclToken, reset_index: Option<Index>) -> Result<(), Refusal> {
        match (self.state.acl().bootstrap_index, reset_index) {
            (0, _) => {}
            (last, Some(given)) if given == last => {}
            (last, None) => {
                return Err(Refusal::Invalid(format!("ACL bootstrap already done (reset index: {last})")));
            }
            (last, Some(given)) => {
                let reason =
                    format!("Invalid bootstrap reset index (specified {given}, reset index: {last})");
                return Err(Refusal::Invalid(reason));
            }
        }
        self.create_token(token)?;
        self.state.tables.acl.bootstrap_index = self.index;
        Ok(())
    }

    fn put_policy(&mut self, mut policy: AclPolicy) -> Result<(), Refusal> {
        check_labels("policy", &policy.name, "-_", &policy.description)?;
        if let Some(target) = &policy.job_acl {
            let parts = [&target.namespace, &target.job_id, &target.group, &target.task];
            if parts
                .windows(2)
                .any(|pair| matches!(pair, [outer, inner] if outer.is_empty() && !inner.is_empty()))
            {
                let reason = "a policy for a task must name its group, for a group its job, and for a job its namespace";
                return Err(Refusal::Invalid(reason.to_owned()));
            }
        }
        let policies = &mut self.state.tables.acl.policies;
        policy.job_acl.take_if(|target| target.namespace.is_empty());
        policy.create_index = policies.get(&policy.name).map_or(self.index, |known| known.create_index);
        policy.modify_index = self.index;
        policies.put(policy.name.clone(), policy.into(), self.index);
        Ok(())
    }

    fn put_role(&mut self, mut role: AclRole) -> Result<(), Refusal> {
        check_labels("role", &role.name, "-_", &role.description)?;
        let acl = &mut self.state.tables.acl;
        if acl.role_named(&role.name).is_some_and(|other| other.id != role.id) {
            return Err(Refusal::Invalid(format!("a role named {:?} already exists", role.name)));
        }
        if role.policies.is_empty() {
            return Err(Refusal::Invalid(format!("role {:?} needs at least one policy", role.name)));
        }
        if let Some(missing) = role.policies.iter().find(|link| acl.policies.get(&link.name).is_none()) {
            return Err(Refusal::Invalid(format!("cannot find policy {:?}: apply it first", missing.name)));
        }
        role.create_index = acl.roles.get(&role.id).map_or(self.index, |known| known.create_index);
        role.modify_index = self.index;
        acl.roles.put(role.id.clone(), role.into(), self.index);
        Ok(())
    }

    fn create_token(&mut self, mut token: AclToken) -> Result<(), Refusal> {
        let taken = self
            .state
            .acl()
            .tokens
            .get(&token.accessor_id)
            .or(self.state.token_with_secret(&token.secret_id));
        if taken.is_some() || token.secret_id.0.is_empty() {
            return Err(Refusal::Invalid(
                "that secret or accessor cannot be used: choose another".to_owned(),
            ));
        }
        (token.create_index, token.create_time) = (self.index, Some(self.now));
        token.expiration_time = token.expiration_ttl.map(|ttl| self.now + ttl).or(token.expiration_time);
        self.put_token(token)
    }

    fn update_token(&mut self, given: AclToken) -> Result<(), Refusal> {
        let known = self.state.acl().tokens.get(&given.accessor_id);
        let known = known.ok_or_else(|| Refusal::NotFound(format!("ACL token {:?}", given.accessor_id)))?;
        let moves_end = given.expiration_time.is_some_and(|end| Some(end) != known.expiration_time)
            || given.expiration_ttl.is_some_and(|ttl| Some(ttl) != known.expiration_ttl);
        if moves_end || given.global != known.global {
            let reason = "a token's expiry and whether it is global cannot be changed: create another token";
            return Err(Refusal::Invalid(reason.to_owned()));
        }
        let AclToken { name, kind, policies, roles, .. } = given;
        self.put_token(AclToken { name, kind, policies, roles, ..AclToken::clone(known) })
    }

    fn put_token(&mut self, mut token: AclToken) -> Result<(), Refusal> {
        let refuse = |reason: &str| Err(Refusal::Invalid(reason.to_owned()));
        match (token.kind, token.policies.is_empty() && token.roles.is_empty()) {
            (TokenKind::Client, true) => return refuse("a client token needs at least one policy or role"),
            (TokenKind::Management, false) => {
                return refuse("a management token cannot have policies or roles");
            }
            _ if token.name.len() > MAX_TOKEN_NAME => {
                return refuse("a token's name may have 256 bytes at most");
            }
            _ => {}
        }
        token.roles = token.roles.iter().map(|link| self.resolve_role(link)).collect::<Result<_, _>>()?;
        token.roles.sort_by(|one, other| one.name.cmp(&other.name));
        token.roles.dedup();
        token.modify_index = self.index;
        self.state.indexes.secrets.track(&token, true);
        self.state.tables.acl.tokens.put(token.accessor_id.clone(), token.into(), self.index);
        Ok(())
    }

    fn resolve_role(&self, RoleLink { id, name }: &RoleLink) -> Result<RoleLink, Refusal> {
        let acl = self.state.acl();
        let (role, given) =
            if id.is_empty() { (acl.role_named(name), name) } else { (acl.roles.get(id), id) };
        let role =
            role.ok_or_else(|| Refusal::Invalid(format!("cannot find role {given:?}: create it first")))?;
        Ok(RoleLink { id: role.id.clone(), name: role.name.clone() })
    }

    fn put_auth_method(&mut self, mut method: AuthMethod) -> Result<(), Refusal> {
        check_labels("auth method", &method.name, "-_", "")?;
        let methods = &mut self.state.tables.acl.auth_methods;
        if let Some(other) =
            methods.values().find(|other| method.default && other.default && other.name != method.name)
        {
            return Err(Refusal::Invalid(format!(
                "{:?} is already the default auth method: change it first",
                other.name
            )));
        }
        let known = methods.get(&method.name);
        (method.create_index, method.create_time) =
            known.map_or((self.index, Some(self.now)), |known| (known.create_index, known.create_time));
        (method.modify_index, method.modify_time) = (self.index, Some(self.now));
        methods.put(method.name.clone(), method.into(), self.index);
        Ok(())
    }

    fn put_binding_rule(&mut self, mut rule: BindingRule) -> Result<(), Refusal> {
        let acl = &mut self.state.tables.acl;
        if acl.auth_methods.get(&rule.auth_method).is_none() {
            return Err(Refusal::Invalid(format!(
                "cannot find auth method {:?}: create it first",
                rule.auth_method
            )));
        }
        let known = acl.binding_rules.get(&rule.id);
        if known.is_some_and(|known| known.auth_method != rule.auth_method) {
            let reason = "a binding rule cannot move to another auth method: create another rule";
            return Err(Refusal::Invalid(reason.to_owned()));
        }
        (rule.create_index, rule.create_time) =
            known.map_or((self.index, Some(self.now)), |known| (known.create_index, known.create_time));
        (rule.modify_index, rule.modify_time) = (self.index, Some(self.now));
        acl.binding_rules.put(rule.id.clone(), rule.into(), self.index);
        Ok(())
    }
}

fn remove<V>(table: &mut Table<String, V>, noun: &str, key: &String, index: Index) -> Result<(), Refusal> {
    table.remove(key, index).map(drop).ok_or_else(|| Refusal::NotFound(format!("{noun} {key:?}")))
}
