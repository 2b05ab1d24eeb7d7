//! The account of the host that a task runs as.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::DriverError;
use crate::os::user::Account;

pub(crate) fn find(user: &str) -> Result<Account, DriverError> {
    Account::find(user).ok_or_else(|| {
        DriverError::Invalid(format!("this node has no user {user:?}: add it, or change the task's `user`"))
    })
}

/// The uid and gid of the host's account with this name or number. The call may block on the network.
pub fn user_ids(user: &str) -> Option<(u32, u32)> {
    Account::find(user).map(|account| (account.uid, account.gid))
}

/// Refuses an account that is in a plugin's `denied_host_uids` or `denied_host_gids`.
pub(crate) fn check_allowed(
    account: &Account,
    denied_uids: &[RangeInclusive<u32>],
    denied_gids: &[RangeInclusive<u32>],
) -> Result<(), DriverError> {
    let listed = |ranges: &[RangeInclusive<u32>], id: &u32| ranges.iter().any(|range| range.contains(id));
    let (kind, id) = match account.groups.iter().find(|gid| listed(denied_gids, gid)) {
        _ if listed(denied_uids, &account.uid) => ("uid", account.uid),
        Some(gid) => ("gid", *gid),
        None => return Ok(()),
    };
    Err(DriverError::Invalid(format!(
        "the task would run with {kind} {id}, which is in this node's `denied_host_{kind}s`: give it another `user`"
    )))
}

/// Sets the variables that describe the account.
pub(crate) fn describe(Account { name, home, .. }: &Account, env: &mut BTreeMap<String, String>) {
    for (key, value) in [("USER", name), ("LOGNAME", name), ("HOME", home)] {
        replace_inherited(env, key, value);
    }
}

/// Sets a variable whose value in the agent would mislead the task. A value from the job stands.
pub(crate) fn replace_inherited(env: &mut BTreeMap<String, String>, key: &str, value: &str) {
    if env.get(key).is_none_or(|given| std::env::var(key).as_ref() == Ok(given)) {
        env.insert(key.to_owned(), value.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denied_users_and_groups_are_refused() {
        let check =
            |uid, groups| check_allowed(&Account { uid, groups, ..Account::default() }, &[0..=9], &[20..=20]);
        assert_eq!(check(10, vec![10]), Ok(()));
        assert!(check(9, vec![10]).unwrap_err().to_string().contains("denied_host_uids"));
        assert!(check(10, vec![10, 20]).unwrap_err().to_string().contains("denied_host_gids"));
    }
}
