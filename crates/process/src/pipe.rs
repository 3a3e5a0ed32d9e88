//! Our ends of a child's standard streams.

use std::io::{self, PipeReader, PipeWriter};
#[cfg(unix)]
use std::os::fd::{AsFd as Raw, OwnedFd as Owned};
#[cfg(windows)]
use std::os::windows::io::{AsHandle as Raw, OwnedHandle as Owned};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

const CHUNK: usize = 64 << 10;

pub(crate) fn input(writer: PipeWriter) -> io::Result<ChildStdin> {
    ChildStdin::from_std(Owned::from(writer).into())
}

/// A stream that a child writes to, until it is closed or handed over.
#[derive(Debug)]
pub(crate) struct OutputPipe<R> {
    reader: Option<R>,
    buffer: Vec<u8>,
}

impl OutputPipe<ChildStdout> {
    pub(crate) fn stdout(reader: PipeReader) -> io::Result<Self> {
        let reader = ChildStdout::from_std(Owned::from(reader).into())?;
        Ok(Self { reader: Some(reader), buffer: Vec::new() })
    }
}

impl OutputPipe<ChildStderr> {
    pub(crate) fn stderr(reader: Option<PipeReader>) -> io::Result<Self> {
        let reader = reader.map(|reader| ChildStderr::from_std(Owned::from(reader).into()));
        Ok(Self { reader: reader.transpose()?, buffer: Vec::new() })
    }
}

impl<R: AsyncRead + Raw + Unpin> OutputPipe<R> {
    pub(crate) fn take(&mut self) -> Option<R> {
        self.reader.take()
    }

    /// The next bytes. Never resolves once the stream has ended. Cancel safe.
    pub(crate) async fn read(&mut self) -> Vec<u8> {
        if let Some(reader) = &mut self.reader {
            self.buffer.clear();
            self.buffer.reserve(CHUNK);
            match reader.read_buf(&mut self.buffer).await {
                Ok(1..) => return self.buffer.clone(),
                Ok(0) | Err(_) => self.reader = None,
            }
        }
        std::future::pending().await
    }

    /// What is in the pipe now. It neither waits for more nor chases a writer that keeps going.
    #[cfg(unix)]
    pub(crate) async fn drain(&mut self) -> Option<Vec<u8>> {
        // Straight from the descriptor: the reactor may not have seen the last write yet.
        let reader = self.reader.as_ref()?;
        let waiting = usize::try_from(rustix::io::ioctl_fionread(reader).ok()?).ok()?;
        let mut bytes = vec![0; waiting];
        let count = rustix::io::retry_on_intr(|| rustix::io::read(reader, &mut bytes[..])).ok()?;
        bytes.truncate(count);
        (count > 0).then_some(bytes)
    }

    /// What arrives within a moment, since a pipe cannot be read here without blocking.
    #[cfg(windows)]
    pub(crate) async fn drain(&mut self) -> Option<Vec<u8>> {
        let reader = self.reader.as_mut()?;
        let mut bytes = Vec::new();
        let mut bounded = reader.take(4 * CHUNK as u64);
        let moment = std::time::Duration::from_millis(100);
        let _ = tokio::time::timeout(moment, bounded.read_to_end(&mut bytes)).await;
        (!bytes.is_empty()).then_some(bytes)
    }
}
