//! The log, on standard error.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use env_logger::{Builder, Env, Target};

const MOST_WAITING: usize = 10_000;
const LAST_WAIT: Duration = Duration::from_secs(1);

/// Dropping it gives the lines that still wait a moment to be written.
#[derive(Default)]
pub(crate) struct Log(Arc<AtomicUsize>);

/// The log of a command that `is_service` has times, and a reader that stalls cannot hold it up.
pub(crate) fn start(is_service: bool) -> Log {
    let (mut builder, log) =
        (Builder::from_env(Env::new().filter_or("WEIR_LOG", "off,weir=info")), Log::default());
    if is_service {
        let (lines, taken) = sync_channel::<Vec<u8>>(MOST_WAITING);
        let waiting = Arc::clone(&log.0);
        std::thread::spawn(move || {
            for line in taken {
                let _ = io::stderr().write_all(&line);
                waiting.fetch_sub(1, Ordering::Release);
            }
        });
        builder.target(Target::Pipe(Box::new(Queue {
            lines,
            waiting: Arc::clone(&log.0),
            lost: 0,
        })));
    }
    builder
        .format(move |out, record| {
            if is_service {
                write!(out, "{} ", out.timestamp_millis())?;
            }
            match record.level() {
                log::Level::Info => writeln!(out, "{}", record.args()),
                log::Level::Warn => writeln!(out, "warning: {}", record.args()),
                level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
            }
        })
        .init();
    log
}

struct Queue {
    lines: SyncSender<Vec<u8>>,
    waiting: Arc<AtomicUsize>,
    lost: u64,
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let gap =
            (self.lost > 0).then(|| format!("warning: the log has lost {} lines\n", self.lost));
        self.waiting.fetch_add(1, Ordering::Release);
        if self.lines.try_send([gap.unwrap_or_default().as_bytes(), line].concat()).is_ok() {
            self.lost = 0;
        } else {
            self.waiting.fetch_sub(1, Ordering::Release);
            self.lost += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.load(Ordering::Acquire) > 0 && start.elapsed() < LAST_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
