//! `weir capture`

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pcap_file::pcapng::{Block, PcapNgReader, PcapNgWriter};
use weir_config::Failure;

use super::{Outcome, connect, signals};
use crate::arguments::control::Capture;
use crate::print;

/// After Ctrl-C, the time that a reader gets to take what is already captured.
const PATIENCE: Duration = Duration::from_secs(2);
const NAP: Duration = Duration::from_millis(10);

pub(super) fn run(arguments: &Capture) -> Outcome {
    let file = arguments.write.as_deref().filter(|path| path.as_os_str() != "-");
    if file.is_none() && io::stdout().is_terminal() {
        return Err(Failure::Input(
            "pcapng is not text; add `-w FILE`, or `| wireshark -k -i -`".into(),
        ));
    }
    let snap_length = Vec::from_iter(arguments.snap_length.map(|length| length.to_string()));
    let Capture { port, direction, class, reason, .. } = arguments;
    let keys = [
        ("port", port),
        ("direction", direction),
        ("class", class),
        ("reason", reason),
        ("snap_length", &snap_length),
    ];
    let keys: Vec<_> =
        keys.iter().flat_map(|(key, values)| values.iter().map(|value| (*key, &**value))).collect();

    let (client, is_stopped) = (connect(&arguments.target)?, signals::flag()?);
    let (key, stream) = client.capture(&keys)?;
    let name = file.map_or("standard output".into(), |path| path.display().to_string());
    let output: Box<dyn Write + Send> = match file {
        Some(path) => Box::new(
            File::create(path).map_err(|cause| Failure::Input(format!("{name}: {cause}")))?,
        ),
        None => Box::new(io::stdout()),
    };
    print::note(format_args!("capturing to {name}; Ctrl-C stops it"));

    // On a thread of its own, since a reader that has stopped reading holds it for good.
    let (written, most) = (Arc::new(AtomicU64::new(0)), arguments.count.unwrap_or(u64::MAX));
    let count = Arc::clone(&written);
    let copier = std::thread::spawn(move || copy(stream, output, most, &count));
    let wait_while = |goes_on: &dyn Fn() -> bool| {
        while !copier.is_finished() && goes_on() {
            std::thread::sleep(NAP);
        }
    };
    let end = arguments.duration.map(|length| Instant::now() + length.into());
    wait_while(&|| !is_stopped.load(Relaxed) && end.is_none_or(|end| Instant::now() < end));
    let chosen = client.end_capture(&key).ok();
    wait_while(&|| !is_stopped.load(Relaxed));
    let last_chance = Instant::now() + PATIENCE;
    wait_while(&|| Instant::now() < last_chance);

    let written = written.load(Relaxed);
    let lost = chosen.filter(|_| written < most).map(|chosen| {
        format!(
            "; {} more were lost to the capture, and not to the traffic",
            chosen.saturating_sub(written)
        )
    });
    print::note(format_args!("captured {written} frames{}", lost.unwrap_or_default()));
    match copier.is_finished().then(|| copier.join()) {
        Some(Ok(Err(cause))) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("{name}: {cause}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Copies whole blocks only, each at once, so that a reader is live and a file ends cleanly.
fn copy(
    stream: impl Read,
    mut output: impl Write,
    most: u64,
    written: &AtomicU64,
) -> io::Result<()> {
    let mut reader = PcapNgReader::new(stream).map_err(io::Error::other)?;
    let mut writer = PcapNgWriter::new(Vec::new()).map_err(io::Error::other)?;
    while let Some(Ok((block, _))) = reader.next_block() {
        writer.write_block(&block).map_err(io::Error::other)?;
        output.write_all(writer.get_mut().drain(..).as_slice())?;
        output.flush()?;
        written.fetch_add(matches!(block, Block::EnhancedPacket(_)).into(), Relaxed);
        if written.load(Relaxed) >= most {
            break;
        }
    }
    Ok(())
}
