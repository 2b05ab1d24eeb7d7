//! Where a task finds its identities, and who else may.

use yurta_job::{Identity, Task};

use crate::os::place::Access;

const DEFAULT: &str = "default";

/// The identities that the task can see. No other is signed.
pub(super) fn exposed(task: &Task) -> impl Iterator<Item = &Identity> {
    [&task.identity].into_iter().chain(&task.identities).filter(|identity| identity.env || identity.file)
}

pub(super) fn variable(identity: &Identity) -> Option<String> {
    identity.env.then(|| match identity.name.as_str() {
        DEFAULT => "NOMAD_TOKEN".to_owned(),
        name => format!("NOMAD_TOKEN_{name}"),
    })
}

/// From the task's folder.
pub(super) fn path(identity: &Identity) -> Option<String> {
    identity.file.then(|| match (identity.filepath.as_str(), identity.name.as_str()) {
        ("", DEFAULT) => "secrets/nomad_token".to_owned(),
        ("", name) => format!("secrets/nomad_{name}.jwt"),
        (path, _) => path.to_owned(),
    })
}

/// Who a task runs as, as far as the machine can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Agent,
    User(u32),
    /// Such as a user that only a container's image knows.
    Unknown,
}

impl Owner {
    /// `find` looks up an account of this machine. It is `None` for an agent that cannot give files away.
    pub(super) fn of(driver: &str, user: Option<&str>, find: Option<impl Fn(&str) -> Option<u32>>) -> Self {
        let name = match (user, driver) {
            (Some(user), _) => user.split_once(':').map_or(user, |(name, _group)| name),
            (None, "raw_exec") => return Self::Agent,
            (None, "exec" | "java") => "nobody",
            (None, _) => return Self::Unknown,
        };
        // A name in an image need not stand for the same ID as on the machine.
        let on_machine = matches!(driver, "raw_exec" | "exec" | "java") || name == "root";
        let uid = find.and_then(|find| name.parse().ok().or_else(|| find(name).filter(|_| on_machine)));
        uid.map_or(Self::Unknown, Self::User)
    }

    /// Only the owner's, or `otherwise` if nobody can be named.
    pub(super) fn access(self, otherwise: u32) -> Access {
        match self {
            Self::Agent => Access { mode: 0o600, uid: None, gid: None },
            Self::User(uid) => Access { mode: 0o600, uid: Some(uid), gid: None },
            Self::Unknown => Access { mode: otherwise, uid: None, gid: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_belongs_to_the_tasks_user_where_that_is_known() {
        let find = |name: &str| ["nobody", "app"].contains(&name).then_some(name.len() as u32);
        for (driver, user, owner) in [
            ("raw_exec", None, Owner::Agent),
            ("raw_exec", Some("app"), Owner::User(3)),
            ("exec", None, Owner::User(6)),
            ("docker", None, Owner::Unknown),
            ("docker", Some("app"), Owner::Unknown),
            ("docker", Some("1000:1000"), Owner::User(1000)),
        ] {
            assert_eq!(Owner::of(driver, user, Some(find)), owner, "{driver} {user:?}");
        }
        assert_eq!(Owner::of("docker", Some("1000"), Some(find).filter(|_| false)), Owner::Unknown);
    }
}
