//! The least that AF_XDP can do: libxdp's own program, one UMEM, and RX descriptors straight to TX.
#![expect(unsafe_code, reason = "xsk-rs's rings are unsafe to use")]

use xsk_rs::config::{BindFlags, SocketConfig, UmemConfig};
use xsk_rs::{FrameDesc, Socket, Umem};

const CHUNKS: u32 = 1024;
/// What the kernel sends for one kick.
const BATCH: usize = 32;

/// Spins for ever, sending on `to` whatever comes from `from`.
pub(crate) fn forward(from: &str, to: &str) -> ! {
    let (umem, chunks) =
        Umem::new(UmemConfig::default(), CHUNKS.try_into().unwrap(), false).unwrap();
    let config = SocketConfig::builder().bind_flags(BindFlags::XDP_USE_NEED_WAKEUP).build();
    let mut batch = [FrameDesc::default(); BATCH];
    // SAFETY: the sockets are never dropped, and each chunk is in one ring at a time.
    unsafe {
        let (_, mut rx, ingress) = Socket::new(config, &umem, &from.parse().unwrap(), 0).unwrap();
        let (mut tx, _, egress) = Socket::new(config, &umem, &to.parse().unwrap(), 0).unwrap();
        let ((mut fill, _), (_, mut completions)) = (ingress.unwrap(), egress.unwrap());
        fill.produce(&chunks);
        println!("ready");
        loop {
            let received = rx.consume(&mut batch);
            tx.produce_and_wakeup(&batch[..received]).unwrap();
            let completed = completions.consume(&mut batch);
            fill.produce(&batch[..completed]);
        }
    }
}
