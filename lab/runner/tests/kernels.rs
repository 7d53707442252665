//! What a lab says of a switch's kernel before anything starts.

use weir_config::yaml::Node;
use weir_runner::{Lab, Mode, Request, check};

fn document(keys: &str) -> Node {
    let topology = "topology: {leaf_spine: {leaves: 2, spines: 1, hosts_per_leaf: 1}}";
    Node::from_text("lab.yaml", &format!("{topology}\n{keys}")).unwrap()
}

fn plan(keys: &str, mode: Mode) -> Result<Lab, String> {
    let request = Request { mode, ..Request::default() };
    Lab::new("", document(keys), &request).map_err(|failure| failure.to_string())
}

#[test]
fn a_simulated_clock_refuses_linux_at_its_key_and_the_check_only_notes_it() {
    let keys = "switches: {leaf2: {control_plane: linux}}";
    for mode in [Mode::Virtual, Mode::Wire] {
        let said = plan(keys, mode).err().unwrap();
        assert!(said.contains("lab.yaml:2:") && said.contains("only in real time"), "{said}");
    }
    assert!(plan(keys, Mode::Standing).is_ok());
    let notes = check::report_for(document(keys), Mode::Virtual).unwrap().notes;
    assert!(notes.iter().any(|note| note.contains("only in real time")), "{notes:?}");
}

#[test]
fn a_command_needs_linux_on_each_of_its_switches() {
    let keys = "traffic: {it: {on: leaf1..leaf2, run: 'true'}}\n";
    let linux = |place| plan(&format!("{keys}{place}"), Mode::Virtual);
    assert_eq!(linux("switch: {control_plane: linux}").unwrap().mode(), Mode::RealTime);
    let said = linux("switches: {leaf1: {control_plane: linux}}").err().unwrap();
    assert!(said.contains("which `leaf2` lacks"), "{said}");
}
