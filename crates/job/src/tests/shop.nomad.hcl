job "shop" {
  datacenters = ["north", "south"]
  priority    = 70
  meta        = { owner = "sales" }

  ui {
    description = "Sells things"
    link {
      label = "Runbook"
      url   = "https://runbook.example"
    }
  }

  constraint {
    attribute = "${attr.kernel.version}"
    version   = ">= 5.4"
  }

  update {
    canary      = 1
    auto_revert = true
  }

  vault {
    role = "shop"
  }

  group "web" {
    count = 3

    spread {
      attribute = "${node.datacenter}"
      target "north" { percent = 70 }
    }

    scaling {
      max = 10
      policy {
        cooldown = "1m"
      }
    }

    disconnect { lost_after = "5m" }

    volume "uploads" {
      type   = "host"
      source = "uploads"
    }

    network {
      mode = "bridge"
      port "http" { to = 8080 }
      port "admin" { static = 9000 }
      dns { servers = ["192.0.2.1", "192.0.2.2"] }
    }

    service {
      port = "http"
      tags = ["public", "v2"]

      check {
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
        expose   = true
        header { Accept = ["text/plain"] }
      }

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "stock"
              local_bind_port  = 7000
            }
          }
        }
      }
    }

    task "app" {
      driver      = "docker"
      kill_signal = "SIGINT"

      config {
        image = "shop:2.1"
        args  = ["serve", "--quiet"]
        mount {
          target = "/tmp"
          type   = "tmpfs"
        }
      }

      env { GREETING = "grüß dich" }
      identity { env = true }
      artifact { source = "https://files.example/theme.tgz" }
      action "flush" { command = "flush-cache" }

      template {
        data        = "workers = 4"
        destination = "local/shop.conf"
        change_mode = "signal"
      }

      volume_mount {
        volume      = "uploads"
        destination = "/uploads"
      }

      resources {
        memory = 512
        device "gpu" {}
      }
    }

    task "migrate" {
      driver = "raw_exec"
      config { command = "migrate" }
      lifecycle { hook = "prestart" }
    }
  }
}
