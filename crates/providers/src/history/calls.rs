//! Mends, on the way out, the ids and names that would make an API refuse a history for good. A
//! message's form depends only on what precedes it, so caches and signatures still hold.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use toolyard_core::wire::Protocol;
use toolyard_core::{Block, Message, Role};

const MAX_NAME_CHARS: usize = 64;

/// What an API asks of the calls in a history. Ids are always made distinct within a message.
#[derive(Clone, Copy)]
pub(crate) struct Demands {
    /// Names are plain, even one that the model made up.
    pub(crate) plain_names: bool,
    /// Ids are plain and distinct throughout, even those that another model gave. Some servers
    /// number each reply's calls from the start.
    pub(crate) plain_ids: bool,
    /// Ids that came over this protocol need not be plain, since their server wants them back.
    pub(crate) spares_ids_of: Option<Protocol>,
}

pub(crate) fn mended(history: &[Arc<Message>], demands: Demands) -> Vec<Cow<'_, Message>> {
    let mut taken = HashSet::new();
    // For each id of the latest reply, what its calls are now known as, in order.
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
                    let is_own = |protocol: Protocol| call.extra.contains_key(protocol.key());
                    let is_spared = demands.spares_ids_of.is_some_and(is_own);
                    let id = plain_if(demands.plain_ids && !is_spared, &call.id);
                    let id = unused(&id, &mut taken);
                    let name = plain_if(demands.plain_names, &call.name);
                    sent_as.entry(&call.id).or_default().push_back(id.clone());
                    if id != call.id || name != call.name {
                        let mut call = call.clone();
                        call.id = id;
                        call.name = name;
                        mended.to_mut().content[index] = Block::ToolUse(call);
                    }
                }
                Block::ToolResult(result) => {
                    let id = sent_as.get_mut(&*result.call_id).and_then(VecDeque::pop_front);
                    if let Some(id) = id.filter(|id| *id != result.call_id) {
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

fn plain_if(wanted: bool, text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    match (wanted, text) {
        (false, _) => text.to_owned(),
        (true, "") => "_".to_owned(),
        (true, _) => text.chars().take(MAX_NAME_CHARS).map(keep).collect(),
    }
}

fn unused(wanted: &str, taken: &mut HashSet<String>) -> String {
    let (mut id, mut number) = (wanted.to_owned(), taken.len());
    while !taken.insert(id.clone()) {
        number += 1;
        id = format!("{wanted}_{number}");
    }
    id
}
