use tempfile::TempDir;
use toolyard_net::Proxy;

/// Owns what one confined command needs: its proxy, its temporary folder, and the placeholders for read-only paths
/// that do not exist yet.
///
/// Keep it until the command has ended. Under bubblewrap, dropping it also ends every process left in the sandbox, and
/// waits for that (usually under a millisecond) before it removes placeholders.
#[derive(Debug)]
#[must_use = "dropping the guard takes the sandbox down"]
pub struct Guard {
    // Fields drop in order: the processes end before what they use.
    #[cfg(target_os = "linux")]
    pub(crate) container: Option<crate::linux::Container>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) temp_dir: Option<TempDir>,
}

impl Guard {
    pub(crate) fn empty() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            container: None,
            proxy: None,
            temp_dir: None,
        }
    }

    /// The descriptors that the command inherits, if passing them on and closing all others is all that its `pre_exec`
    /// hooks do. A launcher that does so itself needs no `fork`.
    #[cfg(target_os = "linux")]
    #[doc(hidden)] // A shortcut for toolyard-process.
    pub fn descriptors(&self) -> Option<std::sync::Arc<[std::os::fd::OwnedFd]>> {
        self.container.as_ref()?.descriptors()
    }

    /// The connections that the proxy has refused since the last call, each as a sentence that names the host.
    pub fn take_refusals(&self) -> Vec<String> {
        #[cfg(target_os = "linux")]
        if let Some(container) = &self.container {
            return container.take_refusals();
        }
        self.proxy.as_ref().map(Proxy::take_refusals).unwrap_or_default()
    }
}
