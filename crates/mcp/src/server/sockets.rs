//! Standard streams that are Unix sockets, as Node gives its children. rmcp polls only pipes, and
//! would hand each read and write to a thread, which also cannot be stopped while it waits.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream as Socket;

use tokio::net::UnixStream;

/// Makes the sockets block again when dropped, since the mode holds for all who share them.
pub(super) struct Restore([Socket; 2]);

impl Drop for Restore {
    fn drop(&mut self) {
        for socket in &self.0 {
            let _ = socket.set_nonblocking(false);
        }
    }
}

/// Stdin and stdout, if both are sockets.
pub(super) fn standard() -> Option<(UnixStream, UnixStream, Restore)> {
    adopt(io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd())
}

fn adopt(
    input: BorrowedFd<'_>,
    output: BorrowedFd<'_>,
    errors: BorrowedFd<'_>,
) -> Option<(UnixStream, UnixStream, Restore)> {
    // Whoever writes to stderr expects it to block.
    if [input, output].map(identity).contains(&identity(errors)) {
        return None;
    }
    let socket = |stream: BorrowedFd<'_>| {
        let socket = Socket::from(stream.try_clone_to_owned().ok()?);
        socket.local_addr().is_ok().then_some(socket)
    };
    let restore = Restore([socket(input)?, socket(output)?]);
    let [input, output] = restore.0.each_ref().map(|socket| {
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket.try_clone()?)
    });
    Some((input.ok()?, output.ok()?, restore))
}

fn identity(stream: BorrowedFd<'_>) -> Option<(u64, u64)> {
    let metadata = File::from(stream.try_clone_to_owned().ok()?).metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[tokio::test]
    async fn only_sockets_that_stderr_does_not_share_are_adopted() {
        let ((ours, mut client), (pipe, _writer)) = (Socket::pair().unwrap(), io::pipe().unwrap());
        let socket = ours.as_fd();
        let pipe = pipe.as_fd();
        let file = tempfile::tempfile().unwrap();
        assert!(adopt(socket, pipe, file.as_fd()).is_none());
        assert!(adopt(socket, socket, socket).is_none());

        let (mut input, mut output, _restore) = adopt(socket, socket, pipe).unwrap();
        client.write_all(b"a").unwrap();
        output.write_u8(input.read_u8().await.unwrap() + 1).await.unwrap();
        let mut answer = [0];
        client.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"b");
    }
}
