//! `weir capture`

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use pcap_file::pcapng::blocks::interface_statistics::InterfaceStatisticsOption;
use pcap_file::pcapng::{Block, PcapNgReader, PcapNgWriter};
use weir_control::Failure;
use weir_control::api::Client;

use super::Outcome;
use crate::arguments::control::Capture;
use crate::{print, signals};

/// After Ctrl-C, the time that frames already captured get to arrive.
const LINGER: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Tally {
    frames: u64,
    /// By interface.
    lost: BTreeMap<u32, u64>,
}

pub(super) fn run(arguments: &Capture) -> Outcome {
    let file = arguments.write.as_deref().filter(|path| path.as_os_str() != "-");
    if file.is_none() && io::stdout().is_terminal() {
        return Err(Failure::Input(
            "pcapng is not text; add `-w FILE`, or `| wireshark -k -i -`".into(),
        ));
    }
    let snap_length = Vec::from_iter(arguments.snap_length.map(|it| it.to_string()));
    let Capture { port, direction, class, reason, .. } = arguments;
    let keys = [
        ("port", port),
        ("direction", direction),
        ("class", class),
        ("reason", reason),
        ("snap_length", &snap_length),
    ];
    let keys: Vec<_> =
        keys.iter().flat_map(|(key, values)| values.iter().map(|it| (*key, &**it))).collect();

    let (client, is_stopped) = (Client::new(arguments.socket.as_deref())?, signals::flag()?);
    let mut end = arguments.duration.map(|length| Instant::now() + length.into());
    let stream = client.capture(&keys, || {
        let soon = is_stopped.load(Ordering::Relaxed).then(|| Instant::now() + LINGER);
        end = end.into_iter().chain(soon).min();
        end.is_some_and(|end| Instant::now() >= end)
    })?;
    let name = file.map_or("standard output".into(), |path| path.display().to_string());
    let mut output: Box<dyn Write> = match file {
        Some(path) => Box::new(
            File::create(path).map_err(|cause| Failure::Input(format!("{name}: {cause}")))?,
        ),
        None => Box::new(io::stdout().lock()),
    };
    print::note(format_args!("capturing to {name}; Ctrl-C stops it"));

    let mut tally = Tally::default();
    let outcome = copy(stream, &mut output, arguments.count.unwrap_or(u64::MAX), &mut tally);
    let lost: u64 = tally.lost.values().sum();
    print::note(format_args!(
        "captured {} frames; {lost} more were lost to the capture, and not to the traffic",
        tally.frames
    ));
    match outcome {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Run(format!("{name}: {cause}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Copies whole blocks only, each at once, so that a reader is live and a file ends cleanly.
fn copy(
    stream: impl Read,
    output: &mut impl Write,
    most: u64,
    tally: &mut Tally,
) -> io::Result<()> {
    let mut reader = PcapNgReader::new(stream).map_err(io::Error::other)?;
    let mut writer = PcapNgWriter::new(Vec::new()).map_err(io::Error::other)?;
    while let Some(Ok((block, _))) = reader.next_block() {
        match &block {
            Block::EnhancedPacket(_) => tally.frames += 1,
            Block::InterfaceStatistics(it) => {
                let lost = it.options.iter().filter_map(|option| match option {
                    InterfaceStatisticsOption::IsbOsDrop(frames) => {
                        Some((it.interface_id, *frames))
                    }
                    _ => None,
                });
                tally.lost.extend(lost);
            }
            _ => {}
        }
        writer.write_block(&block).map_err(io::Error::other)?;
        output.write_all(writer.get_mut().drain(..).as_slice())?;
        output.flush()?;
        if tally.frames >= most {
            break;
        }
    }
    Ok(())
}
