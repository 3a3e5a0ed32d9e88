//! How a tool of someone else's changes a file as Edit and Write do.

use toolyard_core::{Context, Prepared, Reply, ToolError};

use super::{ChangeOutput, declared};
use crate::Edit;

impl Edit {
    /// Declares a change to an existing text file, for a tool of your own. Return the result from
    /// the tool's `prepare`, and make the change in its `call` with [`Edit::apply`].
    ///
    /// `change` gets the file's text, decoded and with LF line endings, and returns the whole new
    /// text. The file keeps its own encoding and line endings. The model need not have read it,
    /// because the change is made from what the file holds now. `Read(…)` and `Edit(…)` rules both
    /// apply, a prompt shows the diff, and hooks for Write see the change.
    ///
    /// `change` runs on a thread that may block, before permission is given, so it must do nothing
    /// but compute. It is not called for a file that a rule denies. Its error is held back for
    /// `apply` to return, and so is any other that would tell about the file.
    ///
    /// You may add accesses, warnings or a description to the result. If you drop or alter one of
    /// its accesses, or replace its payload, `apply` refuses.
    ///
    /// ```
    /// use toolyard_core::{Context, Prepared, ToolError};
    /// use toolyard_fs::Edit;
    ///
    /// /// The `prepare` of a tool that turns tabs into spaces.
    /// async fn prepare(path: &str, cx: &Context) -> Result<Prepared, ToolError> {
    ///     Edit::declare(path, cx, |text| Ok(text.replace('\t', "    "))).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` cannot be a file's name: it is empty or ends with a slash, for instance.
    pub async fn declare(
        path: &str,
        cx: &Context,
        change: impl FnOnce(&str) -> Result<String, ToolError> + Send + 'static,
    ) -> Result<Prepared, ToolError> {
        let path = path.to_owned();
        cx.blocking(move |cx| declared::edit(&path, change, cx)).await
    }

    /// Like [`declare`](Self::declare), but for removing a file, which need not be text or have been
    /// read. `Edit(…)` rules apply. [`Edit::apply`] refuses a folder or a symbolic link.
    ///
    /// ```
    /// use toolyard_core::{Context, Prepared, ToolError};
    /// use toolyard_fs::Edit;
    ///
    /// /// The `prepare` of a tool that discards a draft.
    /// async fn prepare(cx: &Context) -> Result<Prepared, ToolError> {
    ///     Edit::declare_removal("notes/draft.md", cx).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` cannot be a file's name.
    pub async fn declare_removal(path: &str, cx: &Context) -> Result<Prepared, ToolError> {
        let path = path.to_owned();
        cx.blocking(move |cx| declared::removal(&path, cx)).await
    }

    /// Makes the change that this call declared with [`Edit::declare`], [`Edit::declare_removal`]
    /// or [`Edit::declare_write`]. Use it only in a tool's `call`, which is when permission has been
    /// given.
    ///
    /// It makes exactly the change that a prompt would have shown, under the file's lock and with a
    /// checkpoint for undo. The reply's text is what Edit or Write would show.
    ///
    /// Have the tool say that it [`stops_when_cancelled`](toolyard_core::Tool::stops_when_cancelled).
    /// Otherwise a write that has begun when the call is cancelled is finished, but not reported.
    ///
    /// ```
    /// use toolyard_core::{Context, Reply, ToolError};
    /// use toolyard_fs::{ChangeOutput, Edit};
    ///
    /// /// The `call` of a tool that declared a change.
    /// async fn call(cx: Context) -> Result<Reply<ChangeOutput>, ToolError> {
    ///     Edit::apply(&cx).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the call did not declare a change, the change could not be worked out, the file has
    /// changed since it was, or writing fails. The file is then as it was.
    pub async fn apply(cx: &Context) -> Result<Reply<ChangeOutput>, ToolError> {
        cx.blocking(declared::apply).await
    }

    /// Declares that a tool of your own will give a file this whole text. Return the result from
    /// the tool's `prepare`, and make the change in its `call` with [`Edit::apply`].
    ///
    /// As with Write, a missing file is created with its parents, and one that exists is replaced
    /// only if the model has read it. To work the text out from the old one, use [`Edit::declare`].
    ///
    /// ```
    /// use toolyard_core::{Context, Prepared, ToolError};
    /// use toolyard_fs::Edit;
    ///
    /// /// The `prepare` of a tool that starts a new page.
    /// async fn prepare(path: &str, title: &str, cx: &Context) -> Result<Prepared, ToolError> {
    ///     Edit::declare_write(path, cx, format!("# {title}\n")).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` cannot be a file's name, or the text is over 64 MiB.
    pub async fn declare_write(
        path: &str,
        cx: &Context,
        text: String,
    ) -> Result<Prepared, ToolError> {
        let path = path.to_owned();
        cx.blocking(move |cx| declared::whole_text(&path, &text, cx)).await
    }
}
