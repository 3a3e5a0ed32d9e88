use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

use crate::{AddressClass, classify, parse_address};

/// The addresses of a host, each of which has been checked. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinned {
    addresses: Vec<SocketAddr>,
}

/// Why a host was not pinned.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ResolveError {
    /// The name has no address, or the resolver failed.
    #[error("the name {host} could not be resolved: {cause}")]
    #[non_exhaustive]
    Lookup {
        /// The name.
        host: String,
        /// What the resolver said.
        cause: io::Error,
    },
    /// One of the addresses is not public, and no exception was made for it.
    #[error("{host} is a {class} address ({address})")]
    #[non_exhaustive]
    NotPublic {
        /// The host as it was given.
        host: String,
        /// The address that was refused.
        address: IpAddr,
        /// Its class.
        class: AddressClass,
    },
}

impl Pinned {
    /// Resolves `host` and checks the answer as [`Pinned::check`] does. Looking up a name blocks.
    pub fn resolve(
        host: &str,
        port: u16,
        exempt: impl Fn(IpAddr) -> bool,
    ) -> Result<Self, ResolveError> {
        let addresses = match parse_address(host) {
            Some(address) => vec![SocketAddr::new(address, port)],
            None => (host, port)
                .to_socket_addrs()
                .map_err(|cause| ResolveError::Lookup { host: host.to_owned(), cause })?
                .collect(),
        };
        Self::check(host, addresses, exempt)
    }

    /// Pins a resolver's answer for `host` if every address in it is public or `exempt`. One that is neither refuses
    /// the whole answer.
    pub fn check(
        host: &str,
        addresses: Vec<SocketAddr>,
        exempt: impl Fn(IpAddr) -> bool,
    ) -> Result<Self, ResolveError> {
        if addresses.is_empty() {
            return Err(ResolveError::Lookup {
                host: host.to_owned(),
                cause: io::Error::other("it has no address"),
            });
        }
        for address in addresses.iter().map(SocketAddr::ip) {
            let class = classify(address);
            if !class.is_public() && !exempt(address) {
                return Err(ResolveError::NotPublic { host: host.to_owned(), address, class });
            }
        }
        Ok(Self { addresses })
    }

    /// The addresses, in the resolver's order.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }
}
