app {
  url = ""
}

pack {
  name        = "PACK_NAME"
  description = "Serves a greeting."
  version     = "0.1.0"
}
