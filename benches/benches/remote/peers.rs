//! Runs SWE-ReX's server behind the same delay, and the script that times both peers against it.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Map, Value};
use toolyard::BoxError;

use crate::{ROUND_TRIP, SAMPLES, Server, delay};

/// For each peer, the median milliseconds of each kind of work.
pub(crate) async fn measure(tree: &Path) -> Result<Map<String, Value>, BoxError> {
    let Some(python) = std::env::var_os("TOOLYARD_BENCH_PYTHON") else {
        println!("The peers are skipped, because TOOLYARD_BENCH_PYTHON is not set.");
        return Ok(Map::new());
    };
    let home = tempfile::tempdir()?;
    let python = |arguments: &[&str]| {
        let mut command = Command::new(&python);
        command.args(arguments).env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
        command
    };
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let token = toolyard::support::random_id();
    // It would otherwise listen on every interface.
    let mut server = python(&["-m", "swerex", "--host", "127.0.0.1", "--auth-token", &token]);
    server.args(["--port", &port.to_string()]).stdout(Stdio::null()).stderr(Stdio::null());
    let _server = Server(server.spawn()?);

    let slow_port = delay::before(port, ROUND_TRIP / 2).await?.to_string();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/files/remote_peers.py");
    let mut client = python(&[script, &slow_port, &token, &SAMPLES.to_string()]);
    client.arg(tree);
    let output = tokio::task::spawn_blocking(move || client.output()).await??;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let printed = String::from_utf8(output.stdout)?;
    Ok(serde_json::from_str(printed.lines().last().unwrap_or_default())?)
}
