# A tiny web server. Run it with `yurta up examples/hello.nomad.hcl`.

variable "greeting" {
  type    = string
  default = "Hello from Yurta"
}

job "hello" {
  group "web" {
    # The scheduler picks a free port, and the task finds it in NOMAD_ADDR_http.
    network {
      port "http" {}
    }

    update {
      min_healthy_time = "1s"
    }

    task "server" {
      # An ordinary process, so this needs neither Docker nor root.
      driver = "raw_exec"

      env {
        GREETING = var.greeting
      }

      # Perl, because even a minimal Debian or Ubuntu has it.
      config {
        command = "perl"
        args = ["-MIO::Socket::INET", "-e", <<-PERL
          $| = 1;
          $SIG{PIPE} = "IGNORE";
          my $server = IO::Socket::INET->new(LocalAddr => $ENV{NOMAD_ADDR_http}, Listen => 16, ReuseAddr => 1)
            or die "cannot listen: $!\n";
          print "listening on $ENV{NOMAD_ADDR_http}\n";
          while (my $client = $server->accept) {
            my $request = <$client> // next;
            while (<$client>) { last if /^\s*$/ }
            print $request =~ s/\r//r;
            print $client "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n$ENV{GREETING}\n";
            close $client;
          }
        PERL
        ]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
