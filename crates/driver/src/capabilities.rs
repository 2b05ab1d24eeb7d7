//! Which capabilities a task gets, from its `cap_add` and `cap_drop` and the node's `allow_caps`.

use std::collections::BTreeSet;

use crate::DriverError;

pub(crate) const ALL: &str = "ALL";
/// Docker's defaults without `NET_RAW`, as in Nomad.
const DEFAULTS: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID \
                        SETPCAP SETUID SYS_CHROOT";

/// Capabilities, named as in `NET_RAW`.
#[derive(Debug, PartialEq)]
pub(crate) enum Grant {
    Only(BTreeSet<String>),
    AllBut(BTreeSet<String>),
}

/// The names in capitals and without `CAP_`.
pub(crate) fn plain(names: &[String]) -> BTreeSet<String> {
    names.iter().map(|name| name.to_ascii_uppercase().trim_start_matches("CAP_").to_owned()).collect()
}

pub(crate) fn grant(
    driver: &str,
    add: &[String],
    drop: &[String],
    allowed: &[String],
) -> Result<Grant, DriverError> {
    let [add, drop, allowed] = [add, drop, allowed].map(plain);
    let is_allowed = |name: &str| allowed.contains(ALL) || allowed.contains(name);
    let refused: Vec<_> =
        add.iter().filter(|name| !is_allowed(name)).map(|name| name.to_lowercase()).collect();
    if !refused.is_empty() {
        return Err(DriverError::Invalid(format!(
            "this node does not allow the capabilities {}: add them to `allow_caps` in its {driver} plugin block",
            refused.join(", ")
        )));
    }
    if add.contains(ALL) {
        return Ok(Grant::AllBut(drop.into_iter().filter(|name| name != ALL).collect()));
    }
    let kept = DEFAULTS.split(' ').filter(|name| is_allowed(name));
    let kept = kept.filter(|name| !drop.contains(ALL) && !drop.contains(*name));
    Ok(Grant::Only(kept.map(String::from).chain(add).collect()))
}
