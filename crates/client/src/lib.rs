//! A typed client of the HTTP API, for Yurta or Nomad.
