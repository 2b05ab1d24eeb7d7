variable "namespace" {
  type = string
}

job "greeter" {
  namespace = var.namespace

  update {
    min_healthy_time = "1s"
  }

  group "greeter" {
    task "greet" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "cat local/greeting; exec sleep 86400"]
      }

      template {
        destination = "local/greeting"
        data        = "{{ with nomadVar \"nomad/jobs/greeter\" }}{{ .greeting }}{{ end }}"
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
