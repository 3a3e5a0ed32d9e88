//! Finding a repository, and making worktrees in it.

mod commit;
mod denials;
mod remove;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_core::support::random_id;
use toolyard_core::{Access, ChildKind, Context, Extension, Inherit, PathAccess, ToolError};

use super::Worktree;
use super::git::Git;
use crate::Subagents;

const FOLDER: &str = ".toolyard/worktrees";
const BRANCH_PREFIX: &str = "toolyard/";

/// Git fails if it meets a worktree that is half made or half removed, so agents take turns.
#[derive(Debug, Default)]
struct Turns(tokio::sync::Mutex<()>);

impl Extension for Turns {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

/// The repository that a call's directory is in.
#[derive(Debug, Clone)]
pub(crate) struct Repository {
    git: Git,
    /// The checkout whose last commit a new worktree starts from.
    checkout: PathBuf,
    /// The checkout that holds the worktrees. It is never one of them.
    home: PathBuf,
    /// The call's directory, within its checkout.
    subfolder: PathBuf,
    turns: Arc<Turns>,
}

fn failed(why: impl std::fmt::Display) -> ToolError {
    ToolError::failed(format!(
        "A worktree cannot be used: {why}. Work without one, or tell the user."
    ))
}

impl Repository {
    pub(crate) async fn find(cx: &Context, family: &Subagents) -> Result<Self, ToolError> {
        let git = Git::of(cx, family);
        let query = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-common-dir",
            "--git-dir",
        ];
        let answer = git.run(cx.cwd(), &query).await.map_err(failed)?;
        cx.blocking(move |cx| {
            let real = answer.lines().map(|path| Path::new(path).canonicalize());
            let paths = real.collect::<Result<Vec<_>, _>>().map_err(failed)?;
            let [checkout, common, _] = &paths[..] else { return Err(failed("git's answer is not clear")) };
            let subfolder = cx.cwd().strip_prefix(checkout).map_err(|_| failed("git's work tree is elsewhere"))?;
            let outer = checkout.parent().filter(|it| it.ends_with(FOLDER)).and_then(|it| it.ancestors().nth(2));
            let home = outer.unwrap_or(checkout).to_owned();
            if let Some(roots) = cx.policy().confined_to() {
                let is_inside = |path: &PathBuf| roots.iter().any(|root| path.starts_with(root));
                if !paths.iter().chain([&home]).all(is_inside) || leads_elsewhere(common) {
                    return Err(ToolError::denied(
                        "A worktree is denied: the repository reaches outside the folders that this session is confined to. Work without one.",
                    ));
                }
            }
            if home.join(FOLDER).ancestors().take(2).any(Path::is_symlink) {
                return Err(failed(format!("{FOLDER} is reached through a link")));
            }
            let checkout = checkout.clone();
            let subfolder = subfolder.to_owned();
            Ok(Self { git, checkout, home, subfolder, turns: cx.extension() })
        })
        .await
    }

    /// What making a worktree touches.
    pub(crate) fn access(&self) -> Access {
        Access::Write(PathAccess::file(self.folder()))
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.home.join(FOLDER)
    }

    fn named(&self, name: &str) -> Worktree {
        let path = self.folder().join(name);
        let cwd = path.join(&self.subfolder).components().collect();
        Worktree { path, branch: format!("{BRANCH_PREFIX}{name}"), cwd }
    }

    /// Makes a worktree with a new name, which starts like `topic`.
    pub(crate) async fn add_fresh(&self, topic: &str) -> Result<Worktree, ToolError> {
        let words = topic.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let stem: String =
            words.take(5).map(|word| format!("{word:.12}-").to_lowercase()).collect();
        self.add(self.named(&format!("{stem}{:.6}", random_id()))).await
    }

    /// The worktree of this name, made now unless it is there. Says whether it is new.
    pub(super) async fn open(
        &self,
        name: &str,
        may_add: bool,
    ) -> Result<(Worktree, bool), ToolError> {
        let worktree = self.named(name);
        let list =
            self.git.run(&self.home, &["worktree", "list", "--porcelain"]).await.map_err(failed)?;
        let mut listed = list.lines().filter_map(|line| line.strip_prefix("worktree "));
        if listed.any(|path| Path::new(path) == worktree.path) {
            return Ok((with_cwd(worktree).await?, false));
        } else if !may_add {
            return Err(failed(format!("there is none at {}", worktree.path.display())));
        }
        Ok((self.add(worktree).await?, true))
    }

    async fn add(&self, worktree: Worktree) -> Result<Worktree, ToolError> {
        let start = self
            .head(&self.checkout)
            .await
            .map_err(|_| failed("the repository has no commit yet"))?;
        let folder = self.folder();
        let path = worktree.path.clone();
        let turn = self.turns.0.lock().await;
        blocking(move || {
            // Before git, which would leave its new branch behind.
            if path.symlink_metadata().is_ok() {
                return Err(std::io::Error::other(format!("{} exists already", path.display())));
            }
            std::fs::create_dir_all(&folder)?;
            match std::fs::File::create_new(folder.join(".gitignore")) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
                file => std::io::Write::write_all(&mut file?, b"*\n"),
            }
        })
        .await?;
        let path = self.relative(&worktree);
        let add =
            ["worktree", "add", "--quiet", "--no-checkout", "-b", &worktree.branch, &path, &start];
        self.git.run(&self.home, &add).await.map_err(failed)?;
        drop(turn);
        // Apart, so that the filters which are turned off are those that apply in there.
        let checkout = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        if let Err(why) = self.git.run(&worktree.path, &checkout).await {
            let _ = self.remove(&worktree, true).await;
            return Err(failed(why));
        }
        with_cwd(worktree).await
    }

    pub(crate) async fn head(&self, checkout: &Path) -> Result<String, String> {
        self.git.run(checkout, &["rev-parse", "--verify", "HEAD^{commit}"]).await
    }

    fn relative(&self, worktree: &Worktree) -> String {
        format!("./{}", worktree.path.strip_prefix(&self.home).unwrap_or(&worktree.path).display())
    }
}

/// Whether git would read or write outside its own folder when it makes a worktree.
fn leads_elsewhere(git_folder: &Path) -> bool {
    let written = [
        "config",
        "logs",
        "logs/refs",
        "logs/refs/heads",
        "logs/refs/heads/toolyard",
        "objects",
        "objects/pack",
        "packed-refs",
        "refs",
        "refs/heads",
        "refs/heads/toolyard",
        "worktrees",
    ];
    git_folder.join("objects/info/alternates").exists()
        || written.iter().any(|name| git_folder.join(name).is_symlink())
}

/// Makes the folder to work in, which a commit lacks if nothing in it is tracked.
async fn with_cwd(worktree: Worktree) -> Result<Worktree, ToolError> {
    blocking(move || {
        // The commit may have a link where the checkout has a folder.
        let mut within = worktree.cwd.ancestors().take_while(|it| it.starts_with(&worktree.path));
        if within.any(Path::is_symlink) || !worktree.path.is_dir() {
            return Err(std::io::Error::other(format!(
                "{} is missing, or a link",
                worktree.cwd.display()
            )));
        }
        std::fs::create_dir_all(&worktree.cwd).map(|()| worktree)
    })
    .await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?.map_err(failed)
}
