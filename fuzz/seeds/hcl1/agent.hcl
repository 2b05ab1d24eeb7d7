name      = "café"
bind_addr = "{{ GetInterfaceIP \"lo\" }}"
ports { http = 4646 }
advertise { rpc = "127.0.0.1:4647" }
limits { rpc_handshake_timeout = "5s" }

server {
  job_max_source_size = "2KiB"
  server_join { retry_join = ["127.0.0.1"] }
}

client {
  options = { "driver.allowlist" = "docker, raw_exec" }
  reserved { reserved_ports = "22,80-81" }
  host_volume "certs" { path = "/etc/ssl", read_only = true }
  host_network "inner" { cidr = "10.0.0.0/8" }
}

plugin "docker" {
  config { gc { image_delay = "3m" } }
}

consul { address = "127.0.0.1:8500" }
vault { default_identity { aud = ["vault"], ttl = "1h" } }
