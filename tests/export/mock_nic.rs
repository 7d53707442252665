//! A NIC that has DCB, for iproute2's `dcb` to talk to. It is preloaded in place of two of libmnl's
//! calls, so no message reaches the kernel, and it prints what it is told to set.
//!
//! `dcb` reads a device's settings before it parses its arguments, and no virtual device has any.
//! The numbers are those of `linux/dcbnl.h`.

use std::sync::Mutex;

const HEADER: usize = 16;
const DCB_HEADER: usize = 4;
const NLMSG_ERROR: u16 = 2;
const CMD_IEEE_GET: u8 = 21;
const ATTR_IFNAME: u16 = 1;
const ATTR_IEEE: u16 = 13;
const ATTR_DCBX: u16 = 14;
const IEEE_ETS: u16 = 1;
const IEEE_PFC: u16 = 2;
const IEEE_APP_TABLE: u16 = 3;
const ETS_LENGTH: usize = 59;
const PFC_LENGTH: usize = 136;

static ANSWER: Mutex<Vec<u8>> = Mutex::new(Vec::new());

fn attribute(kind: u16, payload: &[u8]) -> Vec<u8> {
    let length = 4 + payload.len() as u16;
    let mut bytes = [&length.to_ne_bytes(), &kind.to_ne_bytes(), payload].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn attributes(mut bytes: &[u8]) -> Vec<(u16, &[u8])> {
    let mut all = Vec::new();
    while let [a, b, c, d, ..] = *bytes {
        let length = usize::from(u16::from_ne_bytes([a, b]));
        all.push((u16::from_ne_bytes([c, d]) & 0x3fff, &bytes[4..length]));
        bytes = &bytes[length.next_multiple_of(4)..];
    }
    all
}

fn print(kind: u16, setting: &[u8]) {
    match kind {
        IEEE_ETS => println!(
            "ets bw {:?} tsa {:?} tc {:?}",
            &setting[3..11],
            &setting[19..27],
            &setting[27..35]
        ),
        IEEE_PFC => println!("pfc {:08b}", setting[1]),
        _ => {
            for (_, app) in attributes(setting) {
                let protocol = u16::from_ne_bytes([app[2], app[3]]);
                println!("app selector {} protocol {protocol} priority {}", app[0], app[1]);
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mnl_socket_sendto(_: *const u8, request: *const u8, length: usize) -> isize {
    // SAFETY: the caller has that many bytes there.
    let request = unsafe { std::slice::from_raw_parts(request, length) };
    let mut answer = request[..HEADER + DCB_HEADER].to_vec();
    if request[HEADER + 1] == CMD_IEEE_GET {
        let settings = [(IEEE_ETS, ETS_LENGTH), (IEEE_PFC, PFC_LENGTH), (IEEE_APP_TABLE, 0)];
        let settings = settings.map(|(kind, length)| attribute(kind, &vec![0; length]));
        answer.extend(attribute(ATTR_IEEE, &settings.concat()));
    }
    for (kind, payload) in attributes(&request[HEADER + DCB_HEADER..]) {
        match kind {
            ATTR_IFNAME => {
                println!("dev {}", String::from_utf8_lossy(&payload[..payload.len() - 1]))
            }
            ATTR_DCBX => println!("dcbx {:#x}", payload[0]),
            _ => attributes(payload).into_iter().for_each(|(kind, setting)| print(kind, setting)),
        }
        if kind != ATTR_IFNAME {
            answer.extend(attribute(kind, &[0]));
        }
    }
    let mut ack = [&request[..HEADER], &[0; 4], &request[..HEADER]].concat();
    ack[4..6].copy_from_slice(&NLMSG_ERROR.to_ne_bytes());
    for message in [&mut answer, &mut ack] {
        let length = message.len() as u32;
        message[..4].copy_from_slice(&length.to_ne_bytes());
    }
    *ANSWER.lock().unwrap() = [answer, ack].concat();
    length as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mnl_socket_recvfrom(_: *const u8, buffer: *mut u8, room: usize) -> isize {
    let answer = std::mem::take(&mut *ANSWER.lock().unwrap());
    // SAFETY: the caller has that much room there.
    unsafe {
        std::slice::from_raw_parts_mut(buffer, room)[..answer.len()].copy_from_slice(&answer)
    };
    answer.len() as isize
}
