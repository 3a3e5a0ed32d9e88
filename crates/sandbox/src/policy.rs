use std::path::PathBuf;

/// What a confined command may reach.
///
/// A new policy can read everything, can write only a private `$TMPDIR`, and has no network and no Unix sockets.
///
/// Paths are absolute and literal (no patterns), and a folder stands for all that is in it. Symbolic links are
/// followed each time the policy is applied. Where paths nest, **the innermost decides**, so leave out a writable path
/// that an outer rule of yours should beat. On the same path, the stricter setting wins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    pub(crate) writable: Vec<PathBuf>,
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) read_only: Vec<PathBuf>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) listed_paths_only: bool,
    pub(crate) temp_dir: Option<PathBuf>,
    pub(crate) allowed_domains: Vec<String>,
    pub(crate) denied_domains: Vec<String>,
    pub(crate) outer_proxy: bool,
    pub(crate) unix_sockets: bool,
    pub(crate) open_network: bool,
    pub(crate) hidden_variables: Vec<String>,
}

impl Policy {
    /// The default policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets the command read and write `path`. It is skipped if it does not exist, or if it leads through a symbolic
    /// link inside a writable path, which an earlier command could have planted.
    pub fn writable(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Lets the command read `path` inside a [hidden](Self::hidden) one, or under [`Self::listed_paths_only`]. It
    /// never takes writing away, and is skipped where [`Self::writable`] would be.
    pub fn readable(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Keeps `path` from being changed, moved or created, inside a writable one. It never grants reading.
    ///
    /// If it does not exist, bubblewrap holds its first missing component with an empty folder (for git's
    /// configuration, an empty file) while the command runs.
    pub fn read_only(mut self, path: impl Into<PathBuf>) -> Self {
        self.read_only.push(path.into());
        self
    }

    /// Keeps `path` from being read or written. It is skipped if it does not exist.
    pub fn hidden(mut self, path: impl Into<PathBuf>) -> Self {
        self.hidden.push(path.into());
        self
    }

    /// Hides everything but the writable and readable paths, and the system's programs and libraries.
    pub fn listed_paths_only(mut self, only: bool) -> Self {
        self.listed_paths_only = only;
        self
    }

    /// Uses this existing folder as `$TMPDIR`, so that commands can share it. Without it, each gets a fresh one that
    /// ends with its [`Guard`](crate::Guard).
    pub fn temp_dir(mut self, path: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(path.into());
        self
    }

    /// Lets the command reach a host through the built-in proxy: `example.com`, `*.example.com` (its subdomains), `*`,
    /// or an address, each with an optional `:port`.
    ///
    /// A name that resolves to an address that is not public is refused, unless that address is allowed too.
    /// `localhost` stands for the loopback addresses.
    pub fn allow_domain(mut self, pattern: impl Into<String>) -> Self {
        self.allowed_domains.push(pattern.into());
        self
    }

    /// Refuses a host even if [`Self::allow_domain`] covers it.
    pub fn deny_domain(mut self, pattern: impl Into<String>) -> Self {
        self.denied_domains.push(pattern.into());
        self
    }

    /// Sends allowed connections through the HTTP proxy that `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`
    /// name among the [invocation's variables](crate::Invocation::envs). The command is not shown those values.
    pub fn outer_proxy(mut self, use_it: bool) -> Self {
        self.outer_proxy = use_it;
        self
    }

    /// Lets the command use Unix sockets. Whatever listens on one (Docker, an SSH agent) acts outside the sandbox.
    pub fn allow_unix_sockets(mut self, allow: bool) -> Self {
        self.unix_sockets = allow;
        self
    }

    /// Under bubblewrap, leaves the command in the machine's own network. No domain is then refused.
    #[doc(hidden)] // For toolyard-shell, where it only hides files.
    pub fn open_network(mut self) -> Self {
        self.open_network = true;
        self
    }

    /// Takes a variable out of the command's environment. If it names an outer proxy, that is still used.
    #[doc(hidden)] // For toolyard-shell.
    pub fn hidden_variable(mut self, name: impl Into<String>) -> Self {
        self.hidden_variables.push(name.into());
        self
    }

    pub(crate) fn needs_proxy(&self) -> bool {
        !self.allowed_domains.is_empty()
    }
}
