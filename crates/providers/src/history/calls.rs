//! Mends the ids and names of calls that an API would refuse. One such call would otherwise make
//! every later request of its conversation fail.
//!
//! Only the copy that is sent is changed. How a message is mended depends only on the messages
//! before it, so it is the same in every request, and caches and signatures stay valid.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use toolyard_core::support::first_chars;
use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

const MAX_NAME_CHARS: usize = 64;

/// What an API requires of the calls in a history. A "plain" text has 1 to 64 ASCII letters, digits,
/// `-` and `_`. Whatever the API, the ids within one message are made distinct.
#[derive(Clone, Copy)]
pub(crate) struct Demands {
    /// Names must be plain. A model can make up a name that is not.
    pub(crate) plain_names: bool,
    /// Ids must be plain, and distinct in the whole history. Another model's ids may be neither:
    /// some servers number the calls of each reply from the start.
    pub(crate) plain_ids: bool,
    /// Ids that came over this protocol need not be plain, since their server wants them back.
    pub(crate) spares_ids_of: Option<Protocol>,
}

pub(crate) fn mended(history: &[Arc<Message>], demands: Demands) -> Vec<Cow<'_, Message>> {
    let mut taken = HashSet::new();
    // For each id in the latest reply, the ids under which the calls that had it are sent. The
    // results that follow take them in the same order.
    let mut sent_as: HashMap<&str, VecDeque<String>> = HashMap::new();
    let mut all = Vec::with_capacity(history.len());
    for message in history {
        if message.role == Role::Assistant {
            sent_as.clear();
            if !demands.plain_ids {
                taken.clear();
            }
        }
        let mut mended = Cow::Borrowed(&**message);
        for (index, block) in message.content.iter().enumerate() {
            match block {
                Block::ToolUse(call) => {
                    let is_spared = demands
                        .spares_ids_of
                        .is_some_and(|protocol| call.extra.contains_key(protocol.key()));
                    let id = if demands.plain_ids && !is_spared {
                        plain(&call.id)
                    } else {
                        call.id.clone()
                    };
                    let id = take_unused(&id, &mut taken);
                    let name =
                        if demands.plain_names { plain(&call.name) } else { call.name.clone() };
                    sent_as.entry(&call.id).or_default().push_back(id.clone());
                    if id != call.id || name != call.name {
                        let mut call = call.clone();
                        call.id = id;
                        call.name = name;
                        mended.to_mut().content[index] = Block::ToolUse(call);
                    }
                }
                Block::ToolResult(result) => {
                    if let Some(ids) = sent_as.get_mut(result.call_id.as_str())
                        && let Some(id) = ids.pop_front()
                        && id != result.call_id
                    {
                        let mut result = result.clone();
                        result.call_id = id;
                        mended.to_mut().content[index] = Block::ToolResult(result);
                    }
                }
                _ => {}
            }
        }
        all.push(mended);
    }
    all
}

fn plain(text: &str) -> String {
    if text.is_empty() {
        return "_".to_owned();
    }
    first_chars(text, MAX_NAME_CHARS).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Marks `wanted` as taken and returns it. If it was taken already, a number is added to it.
fn take_unused(wanted: &str, taken: &mut HashSet<String>) -> String {
    let mut id = wanted.to_owned();
    let mut number = taken.len();
    while !taken.insert(id.clone()) {
        number += 1;
        id = format!("{wanted}_{number}");
    }
    id
}
