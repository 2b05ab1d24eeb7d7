//! The keys of Nomad's configuration that have no effect in Yurta.

/// Each block, by its dotted path, and its inert keys. What lies inside such a key is not looked at.
const KEYS: &[(&str, &str)] = &[
    ("", "disable_anonymous_signature disable_update_check enable_debug keyring plugin_dir sentinel"),
    ("acl", "policy_ttl role_ttl token_ttl"),
    ("autopilot", "disable_upgrade_migration enable_custom_upgrades enable_redundancy_zones"),
    (
        "client",
        "alloc_mounts_dir cgroup_parent client_max_port client_min_port common_plugin_dir \
         cpu_disable_dmidecode fingerprint gc_parallel_destroys gc_volumes_on_node_gc \
         host_volume_plugin_dir host_volumes_dir log_file network_speed no_host_uuid node_max_allocs \
         nomad_service_discovery",
    ),
    (
        "client.artifact",
        "disable_artifact_inspection disable_filesystem_isolation filesystem_isolation_extra_paths \
         gcs_timeout hg_timeout",
    ),
    ("client.server_join", "retry_interval retry_max start_join"),
    ("client.template", "max_stale nomad_retry"),
    ("client.template.consul_retry", "attempts"),
    ("client.template.vault_retry", "attempts"),
    ("client.users", "dynamic_user_max dynamic_user_min"),
    ("consul", "allow_unauthenticated"),
    ("plugin.docker", "args"),
    (
        "plugin.docker.config",
        "allowed_modes container_exists_attempts nvidia_runtime \
         oom_score_adj tls windows_allow_insecure_container_admin",
    ),
    ("plugin.exec", "args"),
    ("plugin.java", "args"),
    ("plugin.raw_exec", "args"),
    ("plugin.raw_exec.config", "no_cgroups"),
    ("reporting", "address disable_product_usage_reporting export_interval license snapshot_retention_time"),
    (
        "rpc",
        "accept_backlog connection_write_timeout dial_timeout keep_alive_interval max_stream_window_size \
         stream_close_timeout stream_open_timeout",
    ),
    (
        "server",
        "csi_plugin_gc_threshold csi_volume_claim_gc_interval \
         csi_volume_claim_gc_threshold deploy_query_rate_limit enabled_schedulers encrypt \
         license_path log_file raft_protocol \
         raft_snapshot_interval redundancy_zone rejoin_after_leave \
         root_key_gc_interval root_key_gc_threshold root_key_rotation_threshold start_timeout \
         upgrade_version",
    ),
    ("server.client_introduction", "default_identity_ttl enforcement max_identity_ttl"),
    ("server.plan_rejection_tracker", "enabled node_threshold node_window"),
    ("server.raft_boltdb", "no_freelist_sync"),
    (
        "telemetry",
        "allowed_metadata_keys_in_metrics circonus_api_app circonus_api_token circonus_api_url \
         circonus_broker_id circonus_broker_select_tag circonus_check_display_name \
         circonus_check_force_metric_activation circonus_check_id circonus_check_instance_id \
         circonus_check_search_tag circonus_check_tags circonus_submission_interval circonus_submission_url \
         disable_allocation_hook_metrics \
         disable_quota_utilization_metrics disable_rpc_rate_metrics_labels in_memory_collection_interval \
         in_memory_retention_period include_alloc_metadata_in_metrics statsite_address",
    ),
    ("tls", "tls_prefer_server_cipher_suites"),
    ("vault", "allow_unauthenticated task_token_ttl token"),
];

/// Whether `path` is an inert key. Nomad takes any key in `options`, so every one there is.
pub(crate) fn is_key(path: &str) -> bool {
    let (block, key) = path.rsplit_once('.').unwrap_or(("", path));
    path.starts_with("client.options.") || keys(block).any(|known| known == key)
}

/// Whether `path` is a block with inert keys.
pub(crate) fn is_block(path: &str) -> bool {
    !path.is_empty() && KEYS.iter().any(|(block, _)| *block == path)
}

/// The names of the inert keys and blocks directly inside `block`.
pub(crate) fn children<'a>(block: &str) -> impl Iterator<Item = &'a str> {
    let blocks = KEYS.iter().map(|(path, _)| path.rsplit_once('.').unwrap_or(("", path)));
    keys(block).chain(blocks.filter(move |(parent, _)| *parent == block).map(|(_, name)| name))
}

fn keys<'a>(block: &str) -> impl Iterator<Item = &'a str> {
    KEYS.iter().filter(move |(path, _)| *path == block).flat_map(|(_, keys)| keys.split_whitespace())
}

/// The dotted path of every inert key.
#[cfg(test)]
pub(crate) fn paths() -> impl Iterator<Item = String> {
    let path = |block, key| format!("{block}.{key}").trim_start_matches('.').to_owned();
    KEYS.iter().flat_map(move |(block, _)| keys(block).map(move |key| path(block, key)))
}
