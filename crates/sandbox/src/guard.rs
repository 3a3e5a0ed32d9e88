use toolyard_net::Proxy;

use crate::Obstacle;
use crate::obstacle::Obstacles;
use crate::removal::Scratch;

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
    pub(crate) temp_dir: Option<Scratch>,
    pub(crate) obstacles: Obstacles,
    pub(crate) is_supervised: bool,
}

impl Guard {
    pub(crate) fn empty() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            container: None,
            proxy: None,
            temp_dir: None,
            obstacles: Obstacles::default(),
            is_supervised: false,
        }
    }

    /// The connections that the proxy has refused since the last call, each as a sentence that names the host.
    pub fn take_refusals(&self) -> Vec<String> {
        let sentence = |obstacle| match obstacle {
            Obstacle::Host { sentence, .. } => Some(sentence),
            _ => None,
        };
        self.obstacles.take().into_iter().filter_map(sentence).collect()
    }

    /// What the command tries in vain, as far as it is known.
    #[doc(hidden)] // For toolyard-shell.
    pub fn obstacles(&self) -> Obstacles {
        self.obstacles.clone()
    }

    /// Whether the obstacles include writes and sockets. Otherwise only the proxy's refusals are known.
    #[doc(hidden)] // For toolyard-shell.
    pub fn is_supervised(&self) -> bool {
        self.is_supervised
    }

    /// A step that does all that the command's `pre_exec` hooks do, and makes only system calls. A launcher that runs
    /// it itself needs no `fork`.
    #[cfg(target_os = "linux")]
    #[doc(hidden)] // A shortcut for toolyard-process.
    pub fn before_exec(
        &self,
    ) -> Option<std::sync::Arc<dyn Fn() -> std::io::Result<()> + Send + Sync>> {
        let entrance = std::sync::Arc::clone(&self.container.as_ref()?.entrance);
        Some(std::sync::Arc::new(move || entrance.pass()))
    }

    /// Whether the command has left processes in a bubblewrap sandbox. Ask only after it has exited. It blocks for a
    /// moment if there are any, in case they are about to end.
    #[doc(hidden)] // For toolyard-shell.
    pub fn has_survivors(&self) -> bool {
        #[cfg(target_os = "linux")]
        if let Some(container) = &self.container {
            return container.has_survivors();
        }
        false
    }
}
