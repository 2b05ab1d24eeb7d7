client {
  meta {
    "a.b" = 0x10
    text = <<-END
      two
      lines
      END
  }
}
