job [[ template "job_name" . ]] {
  datacenters = [[ var "datacenters" . | toStringList ]]

  group "web" {
    count = [[ var "count" . ]]

    network {
      port "http" {
        to = 8080
      }
    }

    task "server" {
      driver = "docker"

      config {
        image = "busybox:1.37"
        args  = ["httpd", "-f", "-p", "8080", "-h", "/local"]
        ports = ["http"]
      }

      template {
        destination = "local/index.html"
        data        = [[ var "message" . | quote ]]
      }
    }
  }
}
