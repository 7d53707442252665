//! What the tests of a queue pair's two ends share.

use weir_classifier::PortTable;
use weir_pipeline::settings::{LinkSettings, PortSettings};
use weir_pipeline::units::{Duration, Time};
use weir_pipeline::wire::ethernet::Mac;

use super::{Connection, End, HostSettings, Retransmit, Terms, Transfer};
use crate::LinkSetup;
use crate::roce::{Endpoint, Envelope, Operation};

pub(super) fn at(micros: u64) -> Time {
    Time::ZERO + Duration::from_micros(micros)
}

/// The defaults, on a 100G link.
pub(super) fn settings() -> HostSettings {
    let (setup, mac) = (LinkSetup::default(), Mac([2; 6]));
    let link = LinkSettings::new(mac, setup.speed, setup.mtu);
    let port = PortSettings::new(String::new(), link, setup.mtu, PortTable::new(0));
    HostSettings::behind(&port, &setup, mac)
}

/// One WRITE of this many packets of 1,024 B, under go-back-N with a timeout of 100 µs.
pub(super) fn connection(packets: u64) -> Connection {
    let transfer = Transfer {
        operation: Operation::Write,
        size: packets * 1024,
        message: packets * 1024,
        path_mtu: 1024,
        retransmit: Retransmit::GoBackN,
        key: 7,
    };
    let endpoint = Endpoint { mac: Mac([2; 6]), address: [192, 0, 2, 1].into() };
    let terms = Terms {
        timeout: Duration::from_micros(100),
        cnp_interval: None,
        echoes_marks: false,
        sacks_each: false,
    };
    Connection::new(transfer, Envelope::roce(endpoint, endpoint, 0), 0, End::Sink(0), terms)
}
