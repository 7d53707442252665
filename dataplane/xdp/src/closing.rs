//! Closing a socket is mostly waiting for the kernel, about 20 ms each, which would add up.

const CLOSING_THREADS: usize = 64;

/// Drops sockets, or whatever holds them, side by side.
pub fn close_together<T: Send>(mut all: Vec<T>) {
    let share = all.len().div_ceil(CLOSING_THREADS);
    std::thread::scope(|scope| {
        while !all.is_empty() {
            let some = all.split_off(all.len().saturating_sub(share));
            // If no thread can be had, the closure is dropped, which closes them here.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || drop(some));
        }
    });
}
