variable "sizes" {
  type    = map(object({ count = number, tags = list(string) }))
  default = { web = { count = 2, tags = ["a"] } }
  validation {
    condition     = length(var.sizes) > 0
    error_message = "Give a size."
  }
}

locals {
  names = [for name, size in var.sizes : upper(name) if size.count > 0]
}

job "report" {
  type = "batch" # a comment

  periodic {
    crons     = ["*/15 1-5 L * *"]
    time_zone = "Europe/Berlin"
  }

  dynamic "group" {
    for_each = var.sizes
    labels   = [group.key]
    content {
      count = group.value.count
      restart { interval = "30m" }
      reschedule { delay = "5s" }
      task "run" {
        driver = "raw_exec"
        config { command = "${NOMAD_TASK_DIR}/run" }
        template {
          destination = "local/run"
          data        = <<-TEXT
            %{for name in local.names~}
            {{ env "NOMAD_META_a" }} ${name} café
            %{endfor}
          TEXT
        }
      }
    }
  }
}
