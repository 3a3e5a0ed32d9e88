//! This process's standard streams, as a worker's side of a link.

use std::io::{self, IsTerminal};

use super::{Reader, Writer};

/// Takes stdin and stdout for the link alone. On Unix, whatever else reads stdin from now on finds
/// it empty, and whatever else is printed goes to stderr. That holds for child processes too.
pub(crate) fn stdio() -> io::Result<(Reader, Writer)> {
    if io::stdin().is_terminal() || io::stdout().is_terminal() {
        return Err(io::Error::other(
            "a worker talks to its host through pipes, but this is a terminal; let a host start \
             it, and leave out `-t` from ssh, docker or kubectl",
        ));
    }
    #[cfg(unix)]
    return unix::take();
    #[cfg(not(unix))]
    return Ok((Box::pin(tokio::io::stdin()), Box::pin(tokio::io::stdout())));
}

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    use super::{Reader, Writer};

    pub(super) fn take() -> io::Result<(Reader, Writer)> {
        // These copies are closed when a child process starts its program.
        let input = copy(io::stdin())?;
        let output = copy(io::stdout())?;

        // An empty pipe serves as `/dev/null`, which a bare root lacks.
        let (empty, _) = io::pipe()?;
        rustix::stdio::dup2_stdin(empty)?;
        if is_same(&output, &copy(io::stderr())?)? {
            rustix::stdio::dup2_stderr(nowhere()?)?;
        }
        rustix::stdio::dup2_stdout(io::stderr())?;

        Ok((reader(input)?, writer(output)?))
    }

    fn copy(stream: impl AsFd) -> io::Result<File> {
        Ok(stream.as_fd().try_clone_to_owned()?.into())
    }

    /// As after `2>&1`, or under inetd.
    fn is_same(one: &File, other: &File) -> io::Result<bool> {
        let one = one.metadata()?;
        let other = other.metadata()?;
        Ok((one.dev(), one.ino()) == (other.dev(), other.ino()))
    }

    fn nowhere() -> io::Result<io::PipeWriter> {
        let (mut reader, writer) = io::pipe()?;
        std::thread::Builder::new().spawn(move || io::copy(&mut reader, &mut io::sink()))?;
        Ok(writer)
    }

    fn reader(file: File) -> io::Result<Reader> {
        let kind = file.metadata()?.file_type();
        if kind.is_fifo() {
            Ok(Box::pin(pipe::Receiver::from_file(file)?))
        } else if kind.is_socket() {
            Ok(Box::pin(socket(file)?))
        } else {
            Ok(Box::pin(tokio::fs::File::from_std(file)))
        }
    }

    fn writer(file: File) -> io::Result<Writer> {
        let kind = file.metadata()?.file_type();
        if kind.is_fifo() {
            Ok(Box::pin(pipe::Sender::from_file(file)?))
        } else if kind.is_socket() {
            Ok(Box::pin(socket(file)?))
        } else {
            Ok(Box::pin(tokio::fs::File::from_std(file)))
        }
    }

    /// Reading and writing are the same for a socket of any family.
    fn socket(file: File) -> io::Result<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true)?;
        UnixStream::from_std(socket)
    }
}
