//! When a hook runs, and what its failure means.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fancy_regex::{Regex, RegexBuilder};
use toolyard_core::AnyTool;

use crate::{ConfigProblem, HookContext};

/// A short pattern can compile to megabytes, and a remote workspace is not trusted with those. This
/// is for all its patterns together.
const MAX_FAR_PATTERN_BYTES: usize = 4_000;
const MAX_FAR_COMPILED_BYTES: usize = 512 << 10;
const MAX_FAR_BACKTRACKING: usize = 2_000;

/// How a hook is run. By default: for every tool, for at most ten minutes, and a failure is
/// reported without blocking the call.
#[derive(Debug, Clone)]
#[must_use]
pub struct HookOptions {
    matcher: Matcher,
    pub(crate) timeout: Option<Duration>,
    pub(crate) deny_on_failure: bool,
    /// A permission rule that the call must match.
    pub(crate) condition: Option<String>,
}

#[derive(Debug, Clone)]
enum Matcher {
    All,
    Names(Arc<[String]>),
    Pattern(Arc<Regex>),
}

impl Default for HookOptions {
    fn default() -> Self {
        Self { matcher: Matcher::All, timeout: None, deny_on_failure: false, condition: None }
    }
}

impl HookOptions {
    /// Chooses tools by name or alias. Empty or `*` is all of them; `Edit|Write` and `Edit, Write`
    /// are lists of exact names; anything else is a regular expression, which is not anchored.
    /// At an event of the conversation, it is compared with the [kind](crate::ConversationEvent::kind).
    ///
    /// # Errors
    ///
    /// If it is not a valid regular expression.
    pub fn matcher(self, matcher: &str) -> Result<Self, ConfigProblem> {
        self.read_matcher(matcher, &HookContext::default())
    }

    pub(crate) fn read_matcher(
        mut self,
        matcher: &str,
        context: &HookContext,
    ) -> Result<Self, ConfigProblem> {
        let matcher = matcher.trim();
        let fits_a_list = |c: char| c.is_ascii_alphanumeric() || " _-,|".contains(c);
        self.matcher = if matcher.is_empty() || matcher == "*" {
            Matcher::All
        } else if matcher.chars().all(fits_a_list) {
            Matcher::Names(matcher.split([',', '|']).map(|name| name.trim().to_owned()).collect())
        } else {
            let mut pattern = RegexBuilder::new(matcher);
            if context.is_from_workspace {
                let earlier = context.far_pattern_bytes.fetch_add(matcher.len(), Relaxed);
                if earlier + matcher.len() > MAX_FAR_PATTERN_BYTES {
                    let cause = format!(
                        "in a remote workspace, the matchers that are regular expressions may have \
                         {MAX_FAR_PATTERN_BYTES} bytes in all; list names as `Edit|Write` instead"
                    );
                    return Err(ConfigProblem::new("", cause));
                }
                pattern.delegate_size_limit(MAX_FAR_COMPILED_BYTES);
                pattern.backtrack_limit(MAX_FAR_BACKTRACKING);
            }
            Matcher::Pattern(Arc::new(pattern.build().map_err(|error| {
                let cause = format!("the matcher `{matcher}` is not a regular expression: {error}");
                ConfigProblem::new("", cause)
            })?))
        };
        Ok(self)
    }

    /// Sets how long the hook may take. By default a prompt waits for 30 seconds, and the end of a
    /// session for 1.5, which can be raised to 60.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Makes an error, a panic or a timeout count as [`HookReply::deny`](crate::HookReply::deny).
    pub fn deny_on_failure(mut self) -> Self {
        self.deny_on_failure = true;
        self
    }

    pub(crate) fn matcher_text(&self) -> String {
        match &self.matcher {
            Matcher::All => String::new(),
            Matcher::Names(names) => names.join("|"),
            Matcher::Pattern(pattern) => pattern.as_str().to_owned(),
        }
    }

    pub(crate) fn matches(&self, tool: &AnyTool) -> bool {
        self.matches_name(tool.name())
            || tool.aliases().iter().any(|alias| self.matches_name(alias))
    }

    pub(crate) fn matches_name(&self, name: &str) -> bool {
        match &self.matcher {
            Matcher::All => true,
            Matcher::Names(names) => names.iter().any(|listed| listed == name),
            // A pattern that runs out of steps must not switch a guard off.
            Matcher::Pattern(pattern) => pattern.is_match(name).unwrap_or(true),
        }
    }
}
