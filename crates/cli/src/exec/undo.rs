//! The line `{"undo": CALL_ID}`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use toolyard::{CallResult, Session};

use super::lines::refusal;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    undo: String,
    #[serde(default)]
    force: bool,
}

/// The mark at which each call began. An id that is used again stands for its last call.
#[derive(Default)]
pub(super) struct CallMarks(HashMap<String, u64>);

impl CallMarks {
    pub(super) fn note(&mut self, results: &[CallResult]) {
        // Backwards, because of two calls with one id in a turn only the first has run.
        for result in results.iter().rev() {
            self.0.insert(result.call_id.clone(), result.mark);
        }
    }

    pub(super) async fn undo(&mut self, line: &Value, session: &Session) -> Value {
        let request = match Request::deserialize(line) {
            Ok(request) => request,
            Err(error) => {
                return refusal(format!(
                    r#"an undo is {{"undo": CALL_ID}}, and may have "force": true ({error})"#
                ));
            }
        };
        let Some(&mark) = self.0.get(&request.undo) else {
            return refusal(format!(
                "no call has had the id {:?}, so nothing was undone",
                request.undo
            ));
        };
        let undone = if request.force {
            session.force_undo_to(mark).await
        } else {
            session.undo_to(mark).await
        };

        let restored = undone.restored.iter().map(|path| path.to_string_lossy());
        let refused = undone.refused.iter().map(
            |error| json!({"path": error.path().to_string_lossy(), "reason": error.to_string()}),
        );
        let mut answer = json!({
            "restored": Vec::from_iter(restored),
            "refused": Vec::from_iter(refused),
            "remarks": undone.remarks,
        });
        if let Some(forced) = undone.forced {
            answer["id"] = forced.call_id.as_str().into();
            self.0.insert(forced.call_id, forced.mark);
        }
        answer
    }
}
