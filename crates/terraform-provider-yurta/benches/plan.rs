//! Counts the API calls of a `terraform plan` of unchanged jobs, and times it.
//!
//! The agent is `AGENT_BIN`, or the `yurta` beside the provider. `TF_BIN` names `terraform` or `tofu`.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, fs, thread};

use yurta_testkit::{AgentBuilder, IDLE, service, task};

const JOBS: usize = 200;
const MOST_CALLS_PER_JOB: usize = 2;

static CALLS: AtomicUsize = AtomicUsize::new(0);

fn main() -> io::Result<()> {
    let provider = Path::new(env!("CARGO_BIN_EXE_terraform-provider-yurta"));
    let agent = env::var_os("AGENT_BIN").map_or_else(|| provider.with_file_name("yurta"), PathBuf::from);
    let agent = AgentBuilder::new(agent).server_only().start();
    let relay = relay(agent.api.address.trim_start_matches("http://").to_owned())?;
    let folder = tempfile::tempdir()?;
    configure(folder.path(), provider)?;
    let terraform = |arguments: &[&str]| -> io::Result<()> {
        let output = Command::new(env::var_os("TF_BIN").unwrap_or("terraform".into()))
            .args(arguments)
            .current_dir(&folder)
            .env("TF_CLI_CONFIG_FILE", folder.path().join("cli.tfrc"))
            .env("CHECKPOINT_DISABLE", "1")
            .env("NOMAD_ADDR", &relay)
            .output()?;
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    };

    // With no node, no deployment ends. That is the dearer case: each refresh asks after it.
    terraform(&["apply", "-auto-approve"])?;
    CALLS.store(0, Ordering::Relaxed);
    let start = Instant::now();
    terraform(&["plan", "-detailed-exitcode"])?;
    let calls = CALLS.load(Ordering::Relaxed);
    println!("plan of {JOBS} unchanged jobs: {calls} API calls, {:.1} s", start.elapsed().as_secs_f64());
    assert!((JOBS..=JOBS * MOST_CALLS_PER_JOB).contains(&calls));
    Ok(())
}

fn configure(folder: &Path, provider: &Path) -> io::Result<()> {
    let plugins = provider.parent().unwrap_or(provider);
    let overrides =
        format!("provider_installation {{\n dev_overrides {{ \"yurta/yurta\" = {plugins:?} }}\n}}\n");
    fs::write(folder.join("cli.tfrc"), overrides)?;
    fs::write(folder.join("job.hcl"), service("job-${index}", &task("app", IDLE, "")))?;
    let main = format!(
        r#"terraform {{
  required_providers {{
    nomad = {{ source = "yurta/yurta" }}
  }}
}}
resource "nomad_job" "app" {{
  count   = {JOBS}
  jobspec = templatefile("job.hcl", {{ index = count.index }})
}}
"#
    );
    fs::write(folder.join("main.tf"), main)
}

/// Starts a relay to `agent`, and gives its URL.
fn relay(agent: String) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let agent = agent.clone();
            thread::spawn(move || forward(&client, &TcpStream::connect(agent)?));
        }
    });
    Ok(url)
}

/// Copies both ways, and counts the request lines.
fn forward(mut client: &TcpStream, mut agent: &TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    agent.set_nodelay(true)?;
    thread::scope(|scope| {
        let mut requests = BufReader::new(client);
        scope.spawn(move || io::copy(&mut agent, &mut client));
        while let Ok(bytes @ [_, ..]) = requests.fill_buf() {
            let (length, end) = (bytes.len(), b" HTTP/1.1\r\n");
            CALLS.fetch_add(
                bytes.windows(end.len()).filter(|window| window == end).count(),
                Ordering::Relaxed,
            );
            agent.write_all(bytes)?;
            requests.consume(length);
        }
        agent.shutdown(Shutdown::Both)
    })
}
