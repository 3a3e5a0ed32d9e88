//! Recording an agent's work on its branch.

use super::Repository;
use crate::worktree::Worktree;

impl Repository {
    /// Commits whatever is uncommitted. Plumbing, because `git add` runs git in nested repositories.
    pub(crate) async fn commit_all(
        &self,
        worktree: &Worktree,
        message: &str,
    ) -> Result<(), String> {
        if !self.is_sound(worktree).await? {
            return Err("its checkout is damaged".to_owned());
        }
        let git = &self.git;
        let at = worktree.path.as_path();
        let list = ["ls-files", "-z", "--modified", "--deleted", "--others", "--exclude-standard"];
        let changed = git.pipe(at, &list, Vec::new()).await?;
        git.pipe(at, &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], changed)
            .await?;
        let tree = git.run(at, &["write-tree"]).await?;
        let head = self.head(at).await?;
        if tree == git.run(at, &["rev-parse", "HEAD^{tree}"]).await? {
            return Ok(());
        }
        let mut commit = vec!["commit-tree", &tree, "-p", &head];
        if git.run(at, &["var", "GIT_COMMITTER_IDENT"]).await.is_err() {
            commit
                .splice(0..0, ["-c", "user.name=toolyard", "-c", "user.email=toolyard@localhost"]);
        }
        let id = git.pipe(at, &commit, message.replace('\0', "").into()).await?;
        git.run(at, &["update-ref", "HEAD", String::from_utf8_lossy(&id).trim(), &head])
            .await
            .map(drop)
    }

    /// Sets the description that `git branch --edit-description` and `git request-pull` use.
    pub(crate) async fn describe(&self, worktree: &Worktree, text: &str) -> Result<(), String> {
        let key = format!("branch.{}.description", worktree.branch);
        self.run_in_turn(&["config", "--local", "--", &key, &text.replace('\0', "")])
            .await
            .map(drop)
    }
}
