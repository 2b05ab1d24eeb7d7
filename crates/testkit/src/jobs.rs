//! Small job files whose tasks are shell scripts.

/// A script that records its process in `local/pid` and waits.
pub const IDLE: &str = "echo $$ > local/pid; exec sleep 600";

/// A `raw_exec` task that runs `script`, with more HCL inside it.
pub fn task(name: &str, script: &str, more: &str) -> String {
    let script = serde_json::Value::from(script);
    format!(
        r#"task "{name}" {{
  driver = "raw_exec"
  config {{
    command = "/bin/sh"
    args    = ["-c", {script}]
  }}
  resources {{
    cpu    = 20
    memory = 64
  }}
  {more}
}}
"#
    )
}

/// A service job with one group, `app`, whose allocations are healthy soon after they start.
pub fn service(name: &str, in_group: &str) -> String {
    format!(
        "job \"{name}\" {{\nupdate {{\nmin_healthy_time = \"100ms\"\n}}\ngroup \"app\" {{\n{in_group}\n}}\n}}\n"
    )
}

/// A batch job with one group, `app`, that is tried once.
pub fn batch(name: &str, in_group: &str) -> String {
    let once =
        "restart {\nattempts = 0\nmode = \"fail\"\n}\nreschedule {\nattempts = 0\nunlimited = false\n}";
    format!("job \"{name}\" {{\ntype = \"batch\"\ngroup \"app\" {{\n{once}\n{in_group}\n}}\n}}\n")
}
