//! Go's paths, which are separated by slashes on every system.

/// The shortest path that means the same, judged by its text alone.
pub fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut kept = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || (kept.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            kept.push(part);
        }
    }
    if kept.is_empty() && root.is_empty() { ".".to_owned() } else { format!("{root}{}", kept.join("/")) }
}

/// The last name in a path.
pub fn base(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

/// All but the last name, cleaned.
pub fn dir(path: &str) -> String {
    clean(path.trim_end_matches(|c| c != '/'))
}
