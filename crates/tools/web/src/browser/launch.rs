//! The browser's process and profile.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use tempfile::TempDir;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use toolyard_core::support::spawn_blocking;
use toolyard_process::{Child, Command, Event};

/// Chromium reads DevTools commands from descriptor 3 and answers on 4.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;
const MAX_LOG_BYTES: usize = 1500;

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--window-size=1280,900",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-default-apps",
    "--disable-breakpad",
    "--disable-crash-reporter",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-client-side-phishing-detection",
    "--disable-sync",
    // The first four call Google. The others load pages without a navigation that could be checked, or rewrite one.
    "--disable-features=AutofillServerCommunication,OptimizationHints,Translate,MediaRouter,Prerender2,\
     BackForwardCache,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable",
    // Pages get a proxy of their own. With no name resolving and no UDP, nothing else has a way out.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

/// Ends the browser and then removes its profile, when stopped or dropped.
pub(super) struct Process {
    stop: oneshot::Sender<()>,
    supervisor: JoinHandle<String>,
}

impl Process {
    pub(super) async fn start(
        program: &Path,
        env: Vec<(OsString, OsString)>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let (profile, is_root) = spawn_blocking(new_profile).await??;
        let mut data_flag = OsString::from("--user-data-dir=");
        data_flag.push(profile.path());
        let is_desktop = |name: &OsString| {
            ["XDG_", "DBUS_", "CHROMIUM_"].iter().any(|p| name.to_string_lossy().starts_with(p))
        };
        let mut child = Command::new("/bin/sh")
            .args(["-c", WITH_PIPES])
            .arg(program)
            .args(FLAGS)
            .arg(data_flag)
            // Chromium refuses to run as root with its sandbox on.
            .args(is_root.then_some("--no-sandbox"))
            .envs(env.into_iter().filter(|(name, _)| !is_desktop(name)))
            .envs([("HOME", profile.path()), ("TMPDIR", profile.path())])
            .env("DBUS_SESSION_BUS_ADDRESS", "disabled:")
            .env("DBUS_SYSTEM_BUS_ADDRESS", "disabled:")
            .current_dir(profile.path())
            .pipe_stdin()
            .spawn()?;
        let (input, output) =
            child.take_stdin().zip(child.take_stdout()).ok_or(io::ErrorKind::BrokenPipe)?;
        let (stop, stopped) = oneshot::channel();
        Ok((
            Self { stop, supervisor: tokio::spawn(supervise(child, profile, stopped)) },
            input,
            output,
        ))
    }

    /// Returns the end of what the browser wrote to stderr.
    pub(super) async fn stop(self) -> String {
        drop(self.stop);
        self.supervisor.await.unwrap_or_default()
    }
}

async fn supervise(
    mut child: Child,
    profile: TempDir,
    mut stopped: oneshot::Receiver<()>,
) -> String {
    let mut log = Vec::new();
    let mut stopping = false;
    loop {
        tokio::select! {
            event = child.next() => match event {
                Some(Event::Stderr { bytes, .. }) => {
                    log.extend(bytes);
                    log.drain(..log.len().saturating_sub(MAX_LOG_BYTES));
                }
                Some(_) => child.terminate(),
                None => break,
            },
            _ = &mut stopped, if !stopping => {
                stopping = true;
                child.terminate();
            }
        }
    }
    let _ = spawn_blocking(move || drop(profile)).await;
    String::from_utf8_lossy(&log).trim().to_owned()
}

/// A private folder, and whether root owns it.
#[cfg(unix)]
fn new_profile() -> io::Result<(TempDir, bool)> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let folder = tempfile::Builder::new()
        .prefix("toolyard-browser-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let is_root = folder.path().metadata()?.uid() == 0;
    Ok((folder, is_root))
}

#[cfg(not(unix))]
fn new_profile() -> io::Result<(TempDir, bool)> {
    Err(io::ErrorKind::Unsupported.into())
}
