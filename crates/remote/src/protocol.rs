//! The messages between a host and a worker. A change to any of them, or to a form in them, needs a
//! new protocol version.
//!
//! The host numbers its sessions and its requests. A call is two requests with one number, its
//! *ticket*: `Prepare`, and then `Run` or `Cancel`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolyard_core::far::ErrorForm;
use toolyard_core::support::delta::Delta;
use toolyard_core::{CallResult, Progress};
use toolyard_dispatch::disk::Lineage;
use toolyard_dispatch::hooks::far::Exports;
use toolyard_dispatch::permissions::{Decision, PermissionsForm};
use toolyard_dispatch::workspace::{
    AfterRun, ForApproval, ModelForm, MoreForm, Opening, Place, PreparedForm, RanForm, ToolForm,
};

/// A message from the host. The worker takes up those of one conversation in order.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ToWorker {
    pub(crate) session: u64,
    /// The request that it makes or is about, or 0.
    pub(crate) id: u64,
    pub(crate) order: Order,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Open(Box<Open>),
    /// It has no answer. If it fails, the session's requests do.
    OpenChild(Box<OpenChild>),
    /// The session's permissions from now on. It has no answer.
    Permit(Box<PermissionsForm>),
    /// It has no answer, but [`News::applied`] counts it.
    Update {
        number: u64,
        update: Update,
    },
    Prepare {
        call_id: String,
        tool: String,
        input: Value,
        is_nested: bool,
    },
    /// Asks for the objection to a prepared call again, since the permissions have changed.
    Judge {
        ticket: u64,
    },
    /// Asks for what a prompt shows of a prepared call.
    Describe {
        ticket: u64,
    },
    Run {
        lineage: Lineage,
        after: AfterRun,
    },
    Ask {
        service: String,
        question: Value,
    },
    /// Stops a request, or gives up a prepared call. A call that is running is still answered.
    Cancel,
    /// The answer to the worker's [`Request`] with this id.
    Reply(Result<Option<Box<CallResult>>, ErrorForm>),
    StopJob {
        job: String,
    },
    Close {
        keeps_state: bool,
    },
    /// The answer to [`ToHost::Probe`].
    Probed,
}

impl Order {
    /// Whether the host waits for an answer to it.
    pub(crate) fn is_request(&self) -> bool {
        use Order::{Ask, Close, Describe, Judge, Open, Prepare, Run};
        matches!(
            self,
            Open(_)
                | Prepare { .. }
                | Judge { .. }
                | Describe { .. }
                | Run { .. }
                | Ask { .. }
                | Close { .. }
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Open {
    pub(crate) opening: Opening,
    /// For [`Worker::with_setup`](crate::Worker::with_setup).
    pub(crate) setup: Value,
    /// The name of the session's state folder, which stays the same over lost links and snapshots.
    pub(crate) folder: String,
    pub(crate) keeps_state: bool,
    pub(crate) saved: Saved,
    /// Another worker had the session until its link was lost.
    pub(crate) is_reconnect: bool,
    /// The variables that hooks had set by then.
    pub(crate) exports: Exports,
}

impl Open {
    /// Whether its state folder can hold nothing yet.
    pub(crate) fn is_new(&self) -> bool {
        self.saved.extensions.is_null() && !self.is_reconnect
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OpenChild {
    pub(crate) parent: u64,
    pub(crate) name: String,
    pub(crate) is_fork: bool,
    pub(crate) model: ModelForm,
    /// Variables that guard something, which its commands must get.
    pub(crate) pinned: Vec<(String, String)>,
    /// Set after a lost link.
    pub(crate) saved: Option<Saved>,
}

/// The state of a mirror's extensions. The host only keeps it, and gives it back.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) extensions: Value,
    /// What the extensions that have not been restored yet have missed.
    pub(crate) missed: Value,
}

/// Something that has happened to the conversation, and that a mirror's extensions must hear.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Update {
    ForgetEverything,
    ForgetCalls(Vec<String>),
    /// The model can still see the results of these calls, and no others.
    KeepInSight {
        calls: Vec<String>,
        has_lost_some: bool,
    },
    /// To this [`Saved::extensions`].
    Rewind(Value),
}

/// A message from the worker. Nothing in it is trusted.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToHost {
    /// The news are taken in first.
    Reply {
        id: u64,
        answer: Result<Answer, ErrorForm>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        news: Vec<News>,
    },
    News(Vec<News>),
    Progress {
        ticket: u64,
        progress: Progress,
    },
    /// Asks to be told when all before it has arrived.
    Probe,
    RenewTimeout {
        ticket: u64,
        ceiling: Duration,
    },
    /// The worker numbers these itself.
    Request {
        id: u64,
        ticket: u64,
        request: Request,
    },
    /// The worker no longer waits for this request.
    Withdraw {
        id: u64,
    },
    /// A call that had lingered can make no more requests.
    Done {
        ticket: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    Opened(Box<Place>),
    Prepared(Box<PreparedForm>),
    Objection(Option<Decision>),
    ForApproval(ForApproval),
    /// A call lingers if a job of its may still ask for permission.
    Ran {
        ran: Box<RanForm>,
        lingers: bool,
    },
    Service(Value),
    Closed,
}

/// What a running call asks of the host.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    CallTool { name: String, input: Value },
    AskPermission(Box<MoreForm>),
}

/// What has changed in one mirror since its last news.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct News {
    pub(crate) session: u64,
    /// The change to [`Saved::extensions`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) extensions: Option<Delta>,
    /// The new [`Saved::missed`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) missed: Option<Value>,
    /// The number of the last [`Update`] that the state includes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) applied: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) notices: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) jobs: Vec<JobNews>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) mark: Option<u64>,
    /// How many more bytes it has stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stored_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<ToolForm>>,
}

impl News {
    pub(crate) fn is_empty(&self) -> bool {
        self.extensions.is_none()
            && self.missed.is_none()
            && self.applied.is_none()
            && self.notices.is_empty()
            && self.jobs.is_empty()
            && self.mark.is_none()
            && self.stored_bytes.is_none()
            && self.tools.is_none()
    }
}

/// A job that has started or ended.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JobNews {
    pub(crate) id: String,
    pub(crate) description: String,
    /// Whether it succeeded, and its summary.
    pub(crate) end: Option<(bool, String)>,
}
