use std::sync::Mutex;

use serde_json::{Value, json};
use toolyard_core::{
    BoxError, Budget, BudgetLimit, ChildKind, Extension, Forgotten, Inbox, Inherit, Job, JobEnd,
    JobSpec, SessionState, StateDir,
};

#[derive(Default)]
struct Seen(Mutex<Vec<String>>);

impl Extension for Seen {
    const SAVED_AS: Option<&'static str> = Some("seen");

    fn inherit(kind: ChildKind) -> Inherit {
        if kind == ChildKind::Fork { Inherit::Copied } else { Inherit::Fresh }
    }

    fn save(&self) -> Value {
        json!(*self.0.lock().unwrap())
    }

    fn restore(saved: &Value) -> Result<Self, BoxError> {
        Ok(Self(Mutex::new(serde_json::from_value(saved.clone())?)))
    }

    fn forget(&self, forgotten: &Forgotten) {
        self.0.lock().unwrap().retain(|id| !forgotten.includes(id));
    }
}

#[derive(Default)]
struct Common;

impl Extension for Common {
    fn inherit(_: ChildKind) -> Inherit {
        Inherit::Shared
    }
}

fn seen(session: &SessionState) -> Value {
    session.extensions.get_or_default::<Seen>().save()
}

#[test]
fn a_child_gets_what_each_extension_says() {
    let parent = SessionState::default();
    parent.extensions.insert(Seen(Mutex::new(vec!["a".into()])));
    let (plain, fork) = (parent.child("p", ChildKind::Plain), parent.child("f", ChildKind::Fork));
    parent.extensions.forget(&Forgotten::Everything);
    assert_eq!([seen(&parent), seen(&plain), seen(&fork)], [json!([]), json!([]), json!(["a"])]);

    let made_by_child = plain.extensions.get_or_default::<Common>();
    plain.end();
    assert!(std::sync::Arc::ptr_eq(&made_by_child, &parent.extensions.get::<Common>().unwrap()));
}

#[test]
fn saved_state_of_an_unknown_type_is_kept_and_stale_state_forgets() {
    let session = SessionState::default();
    session.extensions.restore([("seen".into(), json!(["a"])), ("other".into(), json!(1))].into());
    session.extensions.forget(&Forgotten::Calls(vec!["a".into()]));
    assert_eq!(seen(&session), json!([]));
    assert_eq!(json!(session.extensions.save()), json!({"seen": [], "other": 1}));
}

fn endless(session: &SessionState) -> Job {
    let work = |job: Job| async move {
        job.cancellation().cancelled().await;
        JobEnd::new(false, "stopped")
    };
    session.jobs.start(JobSpec::new("test", "waits"), work).unwrap()
}

#[tokio::test]
async fn jobs_end_with_their_owner_and_no_other() {
    let parent = SessionState::default();
    let child = parent.child("c", ChildKind::Plain);
    let (parents, childs) = (endless(&parent), endless(&child));
    assert_eq!((parent.jobs.list().len(), child.jobs.list().len()), (2, 1));
    child.shutdown().await;
    assert_eq!((parents.end(), childs.end()), (None, Some(JobEnd::new(false, "stopped"))));
    assert_eq!(parent.jobs.list().len(), 1);
    assert!(child.inbox.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_job_that_ignores_its_signal_is_dropped() {
    let session = SessionState::default();
    let job = session.jobs.start(JobSpec::new("test", "deaf"), |_| std::future::pending()).unwrap();
    session.shutdown().await;
    assert_eq!(job.end(), Some(JobEnd::new(false, "It was stopped.")));
}

#[tokio::test]
async fn a_finished_job_reaches_the_inbox() {
    let session = SessionState::default();
    let work = |_| async { JobEnd::new(true, "Exit code 0") };
    let job = session.jobs.start(JobSpec::new("test", "quick"), work).unwrap();
    session.inbox.wait().await;
    let notice = format!("Background job {} (quick) has finished.\nExit code 0", job.id());
    assert_eq!(session.inbox.take(), [notice]);
}

#[test]
fn a_full_inbox_says_what_it_dropped() {
    let inbox = Inbox::default();
    (0..203).for_each(|n| inbox.push(n.to_string()));
    assert_eq!(inbox.take()[..2], ["[3 older notices were dropped.]", "3"]);
    assert!(inbox.is_empty());
}

#[test]
fn a_budget_allows_its_limit_and_then_stays_spent() {
    let budget = Budget::new().with_calls(2);
    let charges = [budget.charge_call(), budget.clone().charge_call(), budget.check()];
    assert_eq!(charges, [Ok(()); 3]);
    assert_eq!([budget.charge_call(), budget.check()], [Err(BudgetLimit::Calls); 2]);
    assert_eq!([budget.charge_tokens(7), budget.charge_stored_bytes(5)], [Ok(()); 2]);
    assert_eq!(
        [budget.calls_spent(), budget.tokens_spent(), budget.stored_bytes_spent()],
        [2, 7, 5]
    );
}

#[test]
fn a_temporary_state_folder_goes_with_its_last_owner() {
    let state = StateDir::temporary();
    let (file, _) = state.create_file(StateDir::RESULTS, "../../a").unwrap();
    assert_eq!(file, state.path().join("tool-results/______a.txt"));
    let folder = state.path().to_owned();
    drop(state);
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_notice_that_cuts_a_jobs_report_says_where_the_rest_is() {
    let session = SessionState::default();
    let work = |_| async { JobEnd::new(true, "x".repeat(30_000)) };
    let job = session.jobs.start(JobSpec::new("test", "wordy"), work).unwrap();
    assert_eq!(job.wait().await.summary.len(), 30_000);
    assert!(session.inbox.take()[0].contains("TaskOutput gives all of it"));
}
