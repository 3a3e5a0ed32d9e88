//! What a host asks of a mirror's record of the files that were read.

use serde::{Deserialize, Serialize};
use toolyard_core::Extension;
use toolyard_core::far::Service;

/// Turns off Read's "unchanged" note. As an extension, it says that the worker has been asked.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AlwaysShow;

impl Service for AlwaysShow {
    const NAME: &'static str = "always_show";
    type Answer = ();
}

impl Extension for AlwaysShow {}
