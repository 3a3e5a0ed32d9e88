//! An agent for many users behind HTTP: a confined session each, credentials for each request, and
//! approvals that can be answered after a restart.
//!
//! ```sh
//! mkdir data && echo '{"t0ken": "alice"}' > data/users.json
//! cargo run --example service -- data 8080
//!
//! post() { curl "localhost:8080/$1" --oauth2-bearer t0ken -H 'x-tracker-login: al:k3y' --json "$2"; }
//! post messages '{"text": "FileTicket {\"title\": \"It broke\"}"}'    # gives an approval's id
//! post approvals/ID '{"allow": true}'                                 # restart first, if you like
//! ```

mod chat;
mod demo;
mod http;
#[cfg(test)]
mod tests;

use std::path::Path;

use tokio::net::TcpListener;
use toolyard::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut args = std::env::args().skip(1);
    let data = args.next().ok_or("usage: service DATA_DIR [PORT]")?;
    let port: u16 = match args.next() {
        Some(port) => port.parse()?,
        // The system chooses a free port.
        None => 0,
    };
    let app = http::app(Path::new(&data))?;

    // Loopback only: tokens travel in the clear, so anything further needs a TLS proxy in front.
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
