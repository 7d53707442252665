//! A packet socket, so that tests send and see frames without any of Weir's code.
#![expect(unsafe_code, reason = "the standard library has no packet sockets")]

use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::Duration;

const IGNORE_OUTGOING: i32 = 23;

/// Has the kernel cut each datagram into ones of `length` bytes, as late as it can: UDP's GSO.
pub(crate) fn segment_sends(socket: &std::net::UdpSocket, length: i32) {
    let (fd, value) = (socket.as_raw_fd(), (&raw const length).cast());
    // SAFETY: the option is an int, which outlives the call.
    assert_eq!(unsafe { libc::setsockopt(fd, libc::SOL_UDP, libc::UDP_SEGMENT, value, 4) }, 0);
}

pub(crate) struct RawSocket(OwnedFd);

impl RawSocket {
    pub(super) fn open(interface: &str) -> Self {
        let name = CString::new(interface).unwrap();
        // SAFETY: plain system calls, each given valid pointers and its argument's size.
        unsafe {
            let fd = libc::socket(libc::AF_PACKET, libc::SOCK_RAW | libc::SOCK_CLOEXEC, 0);
            assert!(fd >= 0, "{}", std::io::Error::last_os_error());
            for (level, option, value) in [
                (libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, 256 << 20),
                (libc::SOL_SOCKET, libc::SO_TIMESTAMPNS, 1),
                (libc::SOL_PACKET, libc::PACKET_AUXDATA, 1),
                (libc::SOL_PACKET, IGNORE_OUTGOING, 1_i32),
            ] {
                assert_eq!(libc::setsockopt(fd, level, option, (&raw const value).cast(), 4), 0);
            }
            let mut address: libc::sockaddr_ll = std::mem::zeroed();
            address.sll_family = libc::AF_PACKET as u16;
            address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
            address.sll_ifindex = libc::if_nametoindex(name.as_ptr()) as i32;
            assert_ne!(address.sll_ifindex, 0, "no interface {interface}");
            assert_eq!(
                libc::bind(fd, (&raw const address).cast(), size_of_val(&address) as u32),
                0
            );
            Self(OwnedFd::from_raw_fd(fd))
        }
    }

    /// The same socket, for another thread.
    pub(crate) fn duplicate(&self) -> Self {
        Self(self.0.try_clone().unwrap())
    }

    /// Sends the frame, trying again while the veth's own small ring is full.
    pub(crate) fn send(&self, frame: &[u8]) {
        // SAFETY: the pointer and length are one slice's.
        while unsafe { libc::send(self.0.as_raw_fd(), frame.as_ptr().cast(), frame.len(), 0) } < 0 {
            let cause = std::io::Error::last_os_error();
            assert_eq!(cause.raw_os_error(), Some(libc::ENOBUFS), "{cause}");
            std::thread::yield_now();
        }
    }

    /// The next frame, with the VLAN tag that the kernel took off put back, and when it came.
    pub(crate) fn receive_within(&self, timeout: Duration) -> Option<(Vec<u8>, Duration)> {
        let (mut frame, mut control, mut time) = (vec![0_u8; 16384], [0_u64; 32], Duration::ZERO);
        // SAFETY: the buffers outlive the calls, and each control message is read as its own type.
        unsafe {
            let mut polled =
                libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            libc::poll(&mut polled, 1, timeout.as_millis() as i32);
            let mut vector =
                libc::iovec { iov_base: frame.as_mut_ptr().cast(), iov_len: frame.len() };
            let mut message: libc::msghdr = std::mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&mut vector, 1);
            (message.msg_control, message.msg_controllen) =
                (control.as_mut_ptr().cast(), size_of_val(&control));
            frame.truncate(
                libc::recvmsg(polled.fd, &mut message, libc::MSG_DONTWAIT).try_into().ok()?,
            );

            let mut header = libc::CMSG_FIRSTHDR(&message);
            while !header.is_null() {
                if (*header).cmsg_level == libc::SOL_SOCKET {
                    let stamp = libc::CMSG_DATA(header).cast::<libc::timespec>().read_unaligned();
                    time = Duration::new(stamp.tv_sec as u64, stamp.tv_nsec as u32);
                } else {
                    let data =
                        libc::CMSG_DATA(header).cast::<libc::tpacket_auxdata>().read_unaligned();
                    if data.tp_status & libc::TP_STATUS_VLAN_VALID != 0 {
                        frame.splice(
                            12..12,
                            [data.tp_vlan_tpid, data.tp_vlan_tci].map(u16::to_be_bytes).concat(),
                        );
                    }
                }
                header = libc::CMSG_NXTHDR(&message, header);
            }
        }
        Some((frame, time))
    }

    /// The next frame, which must come.
    pub(crate) fn receive(&self) -> Vec<u8> {
        self.receive_within(super::PATIENCE).expect("no frame came").0
    }

    pub(crate) fn receive_past_lldp(&self) -> Vec<u8> {
        std::iter::repeat_with(|| self.receive())
            .find(|frame| frame[12..14] != [0x88, 0xcc])
            .unwrap()
    }

    /// The frames that have come so far.
    pub(crate) fn drain(&self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.receive_within(Duration::ZERO)).map(|(frame, _)| frame).collect()
    }
}
