//! A switch that was killed holds its interfaces and sockets until the kernel has torn it down.

use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(3);

/// Gives it time to let go. What is still held afterwards is someone else's.
pub(crate) fn outwait(mut is_held: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while is_held() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
}
