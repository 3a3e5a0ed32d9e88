//! The default store: one private file that processes share.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolyard_core::support::{CREDENTIALS, open_private_file, spawn_blocking};
use toolyard_core::{BoxError, async_trait};

use super::TokenStore;

const NAME: &str = "mcp.json";
const VERSION: u64 = 1;
const LOCK_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct TokenFile {
    folder: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Content {
    version: u64,
    servers: Map<String, Value>,
    /// What a later release has added.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl TokenFile {
    pub(super) fn new(home: Option<&Path>) -> Self {
        Self { folder: home.map(|home| home.join(CREDENTIALS)) }
    }

    fn path(&self, name: &str) -> Result<PathBuf, BoxError> {
        let folder = self.folder.as_ref().ok_or("there is no home folder for tokens; set HOME")?;
        Ok(folder.join(name))
    }
}

#[async_trait]
impl TokenStore for TokenFile {
    async fn load(&self, url: &str) -> Result<Option<Value>, BoxError> {
        let path = self.path(NAME)?;
        let mut content = spawn_blocking(move || read(&path)).await??;
        Ok(content.servers.remove(url))
    }

    async fn save(&self, url: &str, record: Option<Value>) -> Result<(), BoxError> {
        let path = self.path(NAME)?;
        let url = url.to_owned();
        let change = move || {
            toolyard_disk::update_private(&path, |bytes| {
                let mut content = parse(&path, bytes.unwrap_or_default())?;
                match &record {
                    Some(record) => content.servers.insert(url.clone(), record.clone()),
                    None => content.servers.remove(&url),
                };
                Ok::<_, BoxError>(serde_json::to_vec_pretty(&content)?)
            })
        };
        spawn_blocking(change).await?
    }

    /// Each server has a lock of its own, so that a slow one does not hold up the others.
    async fn lock(&self, url: &str) -> Result<Box<dyn Send>, BoxError> {
        let path = self.path(&format!("{:.16}.lock", blake3::hash(url.as_bytes()).to_hex()))?;
        let open = move || {
            let problem = |error| format!("{} cannot be opened: {error}", path.display());
            open_lock(&path).map_err(problem)
        };
        let file = spawn_blocking(open).await??;
        // Any other error comes from a file system without locks, where one process still works.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            tokio::time::sleep(LOCK_PAUSE).await;
        }
        Ok(Box::new(Lock(file)))
    }
}

/// Unlocks explicitly: a child forked meanwhile shares the descriptor, and would keep the lock.
struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open_lock(path: &Path) -> io::Result<File> {
    let file = open_private_file(path)?;
    // Some keep their home folder in git, where `git add -A` would take the tokens.
    let ignored = path.with_file_name(".gitignore");
    if !ignored.exists() {
        std::fs::write(ignored, "*\n")?;
    }
    Ok(file)
}

fn read(path: &Path) -> Result<Content, BoxError> {
    let bytes = match std::fs::metadata(path) {
        // Opening a FIFO would wait for ever.
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(_) => std::fs::read(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error),
    };
    parse(path, &bytes.map_err(|error| format!("{} cannot be read: {error}", path.display()))?)
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Content, BoxError> {
    if bytes.trim_ascii().is_empty() {
        return Ok(Content { version: VERSION, servers: Map::new(), rest: Map::new() });
    }
    let path = path.display();
    // The parser's message is left out, since it may quote a token.
    let damaged = |_| format!("{path} is damaged; repair it, or remove it and sign in again");
    let value: Value = serde_json::from_slice(bytes).map_err(damaged)?;
    if value["version"].as_u64() > Some(VERSION) {
        return Err(format!("{path} was written by a newer toolyard; use that one").into());
    }
    Ok(serde_json::from_value(value).map_err(damaged)?)
}
