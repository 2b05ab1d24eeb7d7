//! The machine's accounts, through the C library so that directory services count.

use std::ffi::{CStr, CString};

use serde::{Deserialize, Serialize};

/// Room for the text of one account.
const ENTRY_BYTES: usize = 1 << 16;
/// The kernel's `NGROUPS_MAX`.
const MAX_GROUPS: usize = 1 << 16;

/// Who a process runs as.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) home: String,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// Every group, `gid` among them.
    pub(crate) groups: Vec<u32>,
}

impl Account {
    /// The account with this name or number. The call may block on the network.
    #[expect(unsafe_code)]
    pub(crate) fn find(user: &str) -> Option<Self> {
        let name = CString::new(user).ok()?;
        let mut text = vec![0; ENTRY_BYTES];
        let mut groups = vec![0; MAX_GROUPS];
        let mut count = i32::try_from(groups.len()).ok()?;
        let mut found = std::ptr::null_mut();
        // SAFETY: each buffer is as long as the call is told, and the entry's strings point into `text`,
        // which outlives their use. The entry is read only if it was filled.
        unsafe {
            let mut entry: libc::passwd = std::mem::zeroed();
            libc::getpwnam_r(name.as_ptr(), &raw mut entry, text.as_mut_ptr(), text.len(), &raw mut found);
            if found.is_null() {
                let uid = user.parse().ok()?;
                libc::getpwuid_r(uid, &raw mut entry, text.as_mut_ptr(), text.len(), &raw mut found);
            }
            if found.is_null() || entry.pw_name.is_null() || entry.pw_dir.is_null() {
                return None;
            }
            libc::getgrouplist(entry.pw_name, entry.pw_gid, groups.as_mut_ptr(), &raw mut count);
            Some(Self {
                name: CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned(),
                home: CStr::from_ptr(entry.pw_dir).to_string_lossy().into_owned(),
                uid: entry.pw_uid,
                gid: entry.pw_gid,
                groups: groups.get(..usize::try_from(count).ok()?)?.to_vec(),
            })
        }
    }

    /// The IDs of this process, with no name or home: it may have no entry.
    pub(crate) fn current() -> Self {
        let gid = rustix::process::getegid().as_raw();
        let others = rustix::process::getgroups().unwrap_or_default();
        let groups = others.into_iter().map(|group| group.as_raw()).chain([gid]).collect();
        Self { uid: rustix::process::geteuid().as_raw(), gid, groups, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_is_found_by_name_or_number() {
        let root = Account::find("root").unwrap();
        assert!(root.uid == 0 && root.groups.contains(&root.gid));
        assert_eq!(Account::find("0"), Some(root));
        assert_eq!(Account::find("no\0body"), None);
    }
}
