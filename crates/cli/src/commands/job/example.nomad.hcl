# See what this would do:  yurta job plan example.nomad.hcl
# Then run it:             yurta job run example.nomad.hcl

# Override a variable with -var image=redis:8, a -var-file, or NOMAD_VAR_image.
variable "image" {
  type    = string
  default = "redis:7"
}

job "example" {
  # A service runs until it is stopped. A batch job runs until it is done.
  type = "service"

  # The tasks of a group run together on one node. Each copy is an allocation.
  group "cache" {
    count = 1

    network {
      # The node picks a free port and forwards it to 6379 in the container.
      # `yurta alloc status` shows which. Set `static` to choose it yourself.
      port "db" {
        to = 6379
      }
    }

    # Roll out changes one allocation at a time, and go back to the last good
    # version if a new one does not stay up.
    update {
      max_parallel     = 1
      min_healthy_time = "10s"
      healthy_deadline = "3m"
      auto_revert      = true
    }

    # Restart a failed task where it is. After these attempts, the allocation
    # fails and is placed anew.
    restart {
      attempts = 2
      interval = "30m"
      delay    = "15s"
      mode     = "fail"
    }

    task "redis" {
      driver = "docker"

      config {
        image = var.image
        ports = ["db"]
      }

      # What the scheduler sets aside, in MHz and MiB. Memory is also a limit.
      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
}
