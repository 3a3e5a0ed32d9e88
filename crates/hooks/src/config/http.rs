//! Reading a hook of the type `http`.

use reqwest::Url;
use reqwest::header::HeaderName;
use serde_json::Value;
use toolyard_net::UrlPattern;

use super::action::impossible;
use super::node::Node;
use super::{ConfigProblem, Reader};
use crate::external::Action;
use crate::external::http::{HttpHook, fill};

impl<F> Reader<'_, F> {
    pub(super) fn http(&mut self, node: &Node<'_>) -> Result<Action, ConfigProblem> {
        let place = node.child("url");
        let wanted = "this hook needs a `url` that starts with http:// or https://";
        let url = Url::parse(place.text(wanted)?);
        let url = url.map_err(|error| place.problem(format!("{wanted}: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(place.problem(wanted));
        }
        let mut variables = node.strings("allowedEnvVars")?.unwrap_or_default();
        if let Some(allowed) = &self.context.allowed_variables {
            variables.retain(|name| allowed.contains(name));
        }
        let headers = self.headers(&node.child("headers"), &variables)?;
        let hook = HttpHook { url, headers, variables };

        if let Some(patterns) = &self.context.allowed_urls
            && !patterns.iter().any(|pattern| UrlPattern::new(pattern).matches(hook.url.as_str()))
        {
            let why = format!("`allowedHttpHookUrls` does not list {}", hook.describe());
            return Ok(impossible("http", &why));
        }
        Ok(Action::Http(hook))
    }

    fn headers(
        &mut self,
        node: &Node<'_>,
        variables: &[String],
    ) -> Result<Vec<(HeaderName, String)>, ConfigProblem> {
        let mut headers = Vec::new();
        let given = node.get(Value::as_object, "`headers` must be an object")?;
        for (name, value) in given.into_iter().flatten() {
            let place = node.child(name);
            let name = HeaderName::try_from(name.as_str())
                .map_err(|_| place.problem(format!("`{name}` cannot be the name of a header")))?;
            let value = value.as_str().ok_or_else(|| place.problem("a header must be a string"))?;
            fill(value, |variable| {
                if !variables.iter().any(|allowed| allowed == variable) {
                    self.warnings.push(place.problem(format!(
                        "`${variable}` is left empty; list it in the hook's `allowedEnvVars`, and \
                         in `httpHookAllowedEnvVars` if settings have that key"
                    )));
                }
                String::new()
            });
            headers.push((name, value.to_owned()));
        }
        Ok(headers)
    }
}
