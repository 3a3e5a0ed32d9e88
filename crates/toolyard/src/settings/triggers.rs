//! The `triggers` section, which sets up the tools of that family.

use std::path::Path;

use serde_json::Value;
use toolyard_triggers::{
    Bell, Cron, CronCreate, CronDelete, CronList, Outbox, PushNotification, SendUserFile, Sleep,
};
#[cfg(feature = "triggers-http")]
use toolyard_triggers::{Endpoint, RemoteTrigger, SubscribePr, Webhook};

use super::document::Document;
use super::section::Section;
use super::{Settings, SettingsFile, SettingsProblem};
use crate::registry::Gate;
use crate::{RuntimeBuilder, Session};

const KEYS: &[&str] = &["cronFile", "outbox", "bell", "webhook", "remote", "github"];

#[derive(Clone, Default)]
pub(crate) struct Triggers {
    cron: Cron,
    notify: PushNotification,
    send_file: SendUserFile,
    #[cfg(feature = "triggers-http")]
    remote: RemoteTrigger,
    #[cfg(feature = "triggers-http")]
    pull_requests: SubscribePr,
    /// `send_file` has an outbox, and the files are in remote workspaces.
    delivers_far_files: bool,
    /// What was read from the environment.
    pub(super) secrets: Vec<String>,
}

/// A session has this if it delivers what a worker's SendUserFile reads.
#[derive(Clone)]
pub(super) struct DeliversFarFiles;

impl crate::Extension for DeliversFarFiles {}

impl Triggers {
    pub(crate) fn add_tools(&self, mut builder: RuntimeBuilder) -> RuntimeBuilder {
        let has_its_own = builder.registry().catalogue().any(|(it, _)| it.name() == "SendUserFile");
        if self.delivers_far_files && !has_its_own {
            let send_file = self.send_file.clone();
            builder = builder.wrap_tool("SendUserFile", move |tool| send_file.delivering(tool));
            builder = builder.extension(DeliversFarFiles);
        }
        #[cfg(feature = "triggers-http")]
        let builder = builder
            .gated_tool(self.remote.clone(), Gate::flag("notify"))
            .gated_tool(self.pull_requests.clone(), Gate::flag("pull-requests"));
        builder
            .gated_tool(Sleep::new(), Gate::flag("schedule"))
            .gated_tool(CronCreate::new(self.cron.clone()), Gate::flag("schedule"))
            .gated_tool(CronList::new(self.cron.clone()), Gate::flag("schedule"))
            .gated_tool(CronDelete::new(self.cron.clone()), Gate::flag("schedule"))
            .gated_tool(self.notify.clone(), Gate::flag("notify"))
            .gated_tool(self.send_file.clone(), Gate::flag("notify"))
    }
}

impl std::fmt::Debug for Triggers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Triggers").field("cron", &self.cron).finish_non_exhaustive()
    }
}

impl Settings {
    /// Lets durable and restored schedules fire into this session, if it has the cron tools. Call it
    /// only for a session whose model will read its notices, since each fires just once.
    pub async fn start_schedules(&self, session: &Session) {
        if session.pool().get("CronCreate").is_ok() {
            self.triggers.cron.start(session.state()).await;
        }
    }

    /// Each key comes whole from one file, so no file can aim another's token at its own URL.
    pub(super) fn read_triggers(
        &mut self,
        found: &[(SettingsFile, Document)],
        project: &Path,
    ) -> Result<(), SettingsProblem> {
        Section::all(found, "/triggers").try_for_each(|section| section.check_keys(KEYS, self))?;
        let first = |pointer| Section::all(found, pointer).next();
        let mut triggers = Triggers::default();
        if let Some(section) = first("/triggers/cronFile") {
            triggers.cron =
                section.path(project, self)?.into_iter().fold(triggers.cron, Cron::file);
        }
        if let Some(section) = first("/triggers/outbox")
            && let Some(folder) = section.path(project, self)?
        {
            triggers.send_file = triggers.send_file.delivery(Outbox::new(folder));
            triggers.delivers_far_files = !self.side.has_the_project();
        }
        if let Some(section) = first("/triggers/bell")
            && section.get(Value::as_bool, "true or false")? == Some(true)
        {
            triggers.notify = triggers.notify.notifier(Bell::new());
        }
        self.triggers = triggers;
        #[cfg(feature = "triggers-http")]
        self.read_endpoints(found)?;
        Ok(())
    }
}

#[cfg(feature = "triggers-http")]
impl Settings {
    fn read_endpoints(
        &mut self,
        found: &[(SettingsFile, Document)],
    ) -> Result<(), SettingsProblem> {
        use std::mem::take;

        if let Some(section) = Section::all(found, "/triggers/webhook").next()
            && let Some(endpoint) = self.endpoint(&section, &[], None)?
        {
            self.triggers.notify = take(&mut self.triggers.notify).notifier(Webhook::new(endpoint));
        }
        let mut named = std::collections::BTreeMap::new();
        for section in Section::all(found, "/triggers/remote").rev() {
            named.extend(section.members()?);
        }
        for (name, entry) in named {
            let description = entry.at("description").text()?.unwrap_or_default();
            if let Some(endpoint) = self.endpoint(&entry, &["description"], None)? {
                let remote = take(&mut self.triggers.remote);
                self.triggers.remote = remote.trigger(name, description, endpoint);
            }
        }
        if let Some(section) = Section::all(found, "/triggers/github").next()
            && let Some(api) =
                self.endpoint(&section, &["pollSeconds"], Some("https://api.github.com"))?
        {
            let in_range = |value: &Value| value.as_u64().filter(|it| (1..=3600).contains(it));
            let every = section.at("pollSeconds").get(in_range, "a whole number from 1 to 3600")?;
            let every = every.map(std::time::Duration::from_secs).into_iter();
            self.triggers.pull_requests =
                every.fold(SubscribePr::new().github(api), SubscribePr::poll_every);
        }
        Ok(())
    }

    /// `None`, with a warning, if a variable that it names is not set, or is open to commands.
    fn endpoint(
        &mut self,
        section: &Section<'_>,
        more_keys: &[&str],
        default_url: Option<&str>,
    ) -> Result<Option<Endpoint>, SettingsProblem> {
        section.check_keys(&[&["url", "urlEnv", "tokenEnv"], more_keys].concat(), self)?;
        let mut values = [None, None];
        for (key, value) in ["urlEnv", "tokenEnv"].into_iter().zip(&mut values) {
            let Some(name) = section.at(key).text()? else { continue };
            *value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
            self.triggers.secrets.extend(value.clone());
            let fault = match value {
                None => "is not set, so this is left out",
                // Masking cannot hide what a command cuts up or sends elsewhere.
                Some(_) if self.env_policy().passes(name) => {
                    "is inherited by the model's commands, so this is left out; rename it to end \
                     in `_SECRET` or `_TOKEN`"
                }
                Some(_) => continue,
            };
            // Unnamed, in case the secret itself was pasted there.
            let warning = format!("the variable that `{key}` names {fault}");
            self.warnings.push(section.at(key).problem(warning));
            return Ok(None);
        }
        let [secret_url, token] = values;
        let url = match (section.at("url").text()?, &secret_url) {
            (Some(_), Some(_)) => None,
            (plain, secret) => plain.or(secret.as_deref()).or(default_url),
        };
        let url = url.ok_or_else(|| section.problem("give either `url` or `urlEnv`"))?;
        let endpoint = Endpoint::new(url).and_then(|endpoint| {
            token.iter().try_fold(endpoint, |endpoint, token| endpoint.bearer(token))
        });
        endpoint.map(Some).map_err(|error| section.problem(error))
    }
}
