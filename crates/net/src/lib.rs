//! Classifies network addresses and pins a name to the addresses that were checked.
//!
//! - [`classify`] says what kind of place an address is, and [`parse_address`] reads one in any spelling. Both are pure.
//! - [`Pinned`] is a name that has been resolved once and checked. Connect to its addresses, never to the name again:
//!   a second look-up may give another answer.
//!
//! ```
//! use toolyard_net::{AddressClass, Pinned, classify, parse_address};
//!
//! assert_eq!(parse_address("0x7f.1").map(classify), Some(AddressClass::Loopback));
//!
//! assert!(Pinned::resolve("127.0.0.1", 8080, |_| false).is_err());
//! let pinned = Pinned::resolve("127.0.0.1", 8080, |address| address.is_loopback())?;
//! assert_eq!(pinned.addresses(), ["127.0.0.1:8080".parse()?]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
#[cfg(feature = "http-client")]
#[doc(hidden)] // For the crates of toolyard that make requests.
pub mod http;
mod pinned;
mod proxy;
#[cfg(feature = "url-pattern")]
mod url_pattern;

pub use address::{AddressClass, classify, parse_address};
pub use pinned::{Pinned, ResolveError};
// Only the sandbox and the browser need it, to hold another program to the same check.
#[doc(hidden)]
pub use proxy::{Destination, OuterProxies, Proxy, Route};
#[cfg(feature = "url-pattern")]
#[doc(hidden)] // For the lists of hooks' and MCP servers' URLs in settings files.
pub use url_pattern::UrlPattern;
