//! Plans and placement failures in plain words, so that the command line and the web pages say the same.
//!
//! Nothing here is laid out or escaped: that is for whoever shows it.

pub mod effects;
pub mod placement;

/// `1 node` or `2 nodes`.
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
