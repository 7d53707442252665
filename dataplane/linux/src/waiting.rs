//! Polls for what another process does without announcing it.

use std::time::{Duration, Instant};

/// Polls `is_done`, and returns whether it became true within `limit`.
pub fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

/// A switch that was killed holds its interfaces and sockets until the kernel has torn it down.
/// What is still held after this is someone else's.
pub fn outwait(mut is_held: impl FnMut() -> bool) {
    wait_until(Duration::from_secs(3), || !is_held());
}
