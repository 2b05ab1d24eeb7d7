variable "n" { type = set(number) }
job "a" {
  group "g" {
    count = length(var.n)
    task "t" { driver = "exec" }
  }
}
{"n": [1, 2]}
