//! Plays the input to a host as all that its worker sends, one line at a time.

#![no_main]

#[path = "../../tests/it/hostile/host.rs"]
mod host;

use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use toolyard_remote::{Endpoint, Workspace};

use self::host::{Decoys, converse};

/// The input says this for the folder of the host's decoys, which differs from run to run.
const DECOYS: &str = "/decoys";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let decoys = Decoys::plant(folder.path());
    let script = String::from_utf8_lossy(input).replace(DECOYS, &decoys.0.to_string_lossy());
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (near, far) = tokio::io::duplex(1 << 20);
        tokio::spawn(play(script, far));
        let (reader, writer) = tokio::io::split(near);
        let workspace = Workspace::connect(Endpoint::stream(reader, writer)).await.unwrap();
        converse(&workspace, Path::new("/work"), &decoys).await;
    });
});

async fn play(script: String, stream: DuplexStream) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut greeting = String::new();
    stream.read_line(&mut greeting).await?;
    stream.write_all(greeting.replace(" host ", " worker ").as_bytes()).await?;
    for line in script.lines() {
        // The paused clock moves on only when the host has nothing more to do.
        tokio::time::sleep(Duration::from_millis(1)).await;
        stream.write_all(format!("{line}\n").as_bytes()).await?;
    }
    Ok(())
}
