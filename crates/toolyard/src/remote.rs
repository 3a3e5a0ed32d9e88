//! Sessions whose tools run in a container or over SSH, and the worker that runs them.

pub use toolyard_remote::*;

use crate::{Runtime, RuntimeBuilderExt, Settings};

/// The worker that `toolyard worker` runs.
pub fn default_worker() -> Worker {
    Worker::with_setup(|setup| {
        let settings = Settings::default();
        let mut builder = crate::tools::add_workspace_tools(Runtime::builder(), &settings);
        builder = builder.settings(&settings);
        #[cfg(feature = "undo")]
        if setup.undoes_commands {
            builder = builder.undo_commands();
        }
        Ok(builder.build()?)
    })
}
