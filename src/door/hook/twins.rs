//! One call can arrive twice: Cursor and Copilot also run the hooks that are installed for Claude
//! Code, and Codex reports `apply_patch` in a shell line first as that line and then as a patch.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Reply;
use crate::sys::turn;

/// How long after the first hook's reply the second may come.
const SAME_CALL: Duration = Duration::from_secs(5);

struct First {
    hook: Vec<u8>,
    call: u64,
    reply: Arc<OnceLock<(Reply, Instant)>>,
}

static RECENT: Mutex<Vec<First>> = Mutex::new(Vec::new());

/// Decides, unless another hook has just brought the same call: then both get one reply.
/// Hooks are told apart by their arguments and by the kind of tool.
pub fn once(hook: &[u8], call: u64, is_waiting: &dyn Fn() -> bool, decide: impl FnOnce() -> Reply) -> Reply {
    let mut recent = RECENT.lock();
    recent.retain(|first| first.reply.get().is_none_or(|(_, at)| at.elapsed() < SAME_CALL));
    let Some(at) = recent.iter().position(|first| first.hook != hook && first.call == call) else {
        let reply = Arc::new(OnceLock::new());
        recent.retain(|first| first.call != call);
        recent.push(First { hook: hook.to_vec(), call, reply: reply.clone() });
        drop(recent);
        return reply.get_or_init(|| (decide(), Instant::now())).0.clone();
    };
    let first = recent.swap_remove(at);
    drop(recent);
    while first.reply.get().is_none() && is_waiting() {
        turn::step_aside();
        std::thread::sleep(Duration::from_millis(10));
    }
    first.reply.get().map_or((super::FAIL, "the hook has gone".into()), |(reply, _)| reply.clone())
}
