//! Whatever a neighbour sends is refused, or shown as printable text.
#![no_main]

use std::sync::LazyLock;

use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml::Node;
use weir_pipeline::settings::Settings;

#[expect(dead_code, reason = "only the parser is wanted, which its crate keeps private")]
#[path = "../../control/daemon/src/lldp/mod.rs"]
mod lldp;

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let config = SwitchConfig::new(Node::from_text("fuzz", "ports: {p1: {}}").unwrap()).unwrap();
    config.resolve(Clock::Lab, &[Interface::assumed(Default::default())]).unwrap().settings
});

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    if let Ok(neighbor) = lldp::Advertisement::parse(frame) {
        let mismatches = neighbor.dcbx.mismatches(&SETTINGS.ports[0]).concat();
        assert!(
            ![neighbor.name(), &neighbor.port, &mismatches].concat().contains(char::is_control)
        );
        serde_json::to_string(&neighbor).unwrap();
    }
});
