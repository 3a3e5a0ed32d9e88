//! Passes on the body of one request, and nothing after it.
//!
//! A second request on the connection could name another host, and an outer proxy would fetch that unchecked.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_buf};

const MAX_LINE_BYTES: u64 = 4096;

/// How the end of a body is marked.
#[derive(Clone, Copy)]
pub(super) enum Body {
    Bytes(u64),
    Chunks,
}

impl Body {
    /// `None` if the headers could be read in more than one way.
    pub(super) fn of(headers: &[httparse::Header<'_>]) -> Option<Self> {
        let values = |name: &str| -> Vec<&[u8]> {
            let named = headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
            named.map(|header| header.value).collect()
        };
        match (values("content-length").as_slice(), values("transfer-encoding").as_slice()) {
            ([], []) => Some(Self::Bytes(0)),
            ([length], []) if length.iter().all(u8::is_ascii_digit) => {
                Some(Self::Bytes(str::from_utf8(length).ok()?.parse().ok()?))
            }
            ([], [coding]) if coding.eq_ignore_ascii_case(b"chunked") => Some(Self::Chunks),
            _ => None,
        }
    }

    pub(super) async fn copy(
        self,
        mut from: impl AsyncBufRead + Unpin,
        to: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        if let Self::Bytes(length) = self {
            return copy_exactly(&mut from, to, length).await;
        }
        loop {
            let Ok(httparse::Status::Complete((_, length))) =
                httparse::parse_chunk_size(&line(&mut from).await?)
            else {
                return Err(io::Error::other("a chunk has no size"));
            };
            // Written afresh, so that the server cannot read the sizes differently. Trailers are left out.
            to.write_all(format!("{length:x}\r\n").as_bytes()).await?;
            copy_exactly(&mut from, to, length).await?;
            to.write_all(b"\r\n").await?;
            if length == 0 {
                return Ok(());
            }
            line(&mut from).await?;
        }
    }
}

async fn copy_exactly(
    from: impl AsyncBufRead + Unpin,
    to: &mut (impl AsyncWrite + Unpin),
    length: u64,
) -> io::Result<()> {
    let copied = copy_buf(&mut from.take(length), to).await?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

async fn line(from: impl AsyncBufRead + Unpin) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await?;
    Ok(line)
}
