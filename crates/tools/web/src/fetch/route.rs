//! Follows redirects, and checks each step as the first was checked.

use toolyard_core::{Context, ToolError, Verdict};
use url::Url;

use super::WebFetch;
use super::cache::Cache;
use super::content::Content;
use super::download::{Body, Response, download};
use crate::target::Target;

const MAX_REDIRECTS: usize = 10;

pub(super) enum Arrival {
    Content(Content),
    /// A redirect that the model has to ask for.
    Elsewhere(Url),
}

impl WebFetch {
    /// The last URL asked for, and what was there.
    pub(super) async fn follow(
        &self,
        start: &Target,
        cx: &Context,
    ) -> Result<(Url, Arrival), ToolError> {
        let mut target = start.clone();
        for _ in 0..=MAX_REDIRECTS {
            let Response { url, body, .. } = self.step(&target, cx).await?;
            let location = match body {
                Body::Content(content) => return Ok((url, Arrival::Content(content))),
                Body::Redirect(location) => location,
            };
            target = Target::parse(location.as_str()).map_err(|reason| {
                ToolError::failed(format!(
                    "{url} redirects to a URL that cannot be fetched. {reason}"
                ))
            })?;
            if !is_same_site(&url, target.url()) {
                return Ok((url, Arrival::Elsewhere(location)));
            }
            // A call that only the list approved has to stay within the list.
            let leaves_list =
                self.domains.is_preapproved(start) && !self.domains.is_preapproved(&target);
            let policy = cx.policy();
            let access = target.access();
            let needs_approval = match policy.check_vouched(&access) {
                // An approval covers the `www.` twin, unless an ask rule matches that.
                Verdict::Allow => leaves_list && policy.check(&access) != Verdict::Allow,
                Verdict::Ask => leaves_list || target.host() != start.host(),
                _ => {
                    return Err(ToolError::denied(format!(
                        "{url} redirects to {location}, where access is denied. Use another source."
                    )));
                }
            };
            if needs_approval {
                return Ok((url, Arrival::Elsewhere(location)));
            }
        }
        Err(ToolError::failed(format!(
            "{} redirects more than 10 times. Try another URL.",
            start.url()
        )))
    }

    async fn step(&self, target: &Target, cx: &Context) -> Result<Response, ToolError> {
        self.domains.check(target.host()).await?;
        let mut url = target.url().clone();
        url.set_fragment(None);
        let named_by_rule = cx.policy().allow_rule_names_host(target.host());
        let cache = cx.extension::<Cache>();
        if let Some(response) =
            cache.get(&url).filter(|response| response.is_public || named_by_rule)
        {
            return Ok(response);
        }
        let response = download(&self.network, url.clone(), named_by_rule, cx).await?;
        cache.put(url, response.clone(), self.cache_bytes);
        Ok(response)
    }
}

fn is_same_site(from: &Url, to: &Url) -> bool {
    let (Some(old), Some(new)) = (from.host_str(), to.host_str()) else { return false };
    let same_host = old == new
        || old.strip_prefix("www.") == Some(new)
        || new.strip_prefix("www.") == Some(old);
    same_host && from.scheme() == to.scheme() && from.port() == to.port()
}
