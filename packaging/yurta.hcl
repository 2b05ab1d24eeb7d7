# A cluster of one machine, which answers only on loopback. The agent reads every .hcl and .json file in this folder.
# configuration.md, in the documentation that came with it, lists the keys.

data_dir = "/var/lib/yurta"

# Before you listen on any other address, turn on ACLs and TLS: see security.md. For more machines, see cluster.md.
bind_addr = "127.0.0.1"

advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}

server {
  enabled          = true
  bootstrap_expect = 1
}

client {
  enabled = true
}

# Until this is on, every user of this machine can run jobs.
acl {
  enabled = false
}

# raw_exec runs tasks as root, with no isolation. examples/hello.nomad.hcl needs it.
plugin "raw_exec" {
  config {
    enabled = false
  }
}
