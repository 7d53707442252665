//! What lies under a port's own keys: those for its speed, `port_defaults`, and the switch's classes.

use weir_pipeline::units::Rate;
use weir_quantity::FromText;

use super::port::PortFile;
use crate::yaml::{Error, Node};

const SPEED_KEYS: [&str; 2] = ["link_speed", "speed"];

pub(super) fn spread(tree: &mut Node) -> Result<(), Error> {
    let defaults = tree.get("port_defaults").cloned();
    let classes = tree.get("classes").map(|classes| classes.clone().under("classes"));
    let by_speed = by_speed(tree, classes.as_ref())?;
    let Some(ports) = tree.get_mut("ports") else { return Ok(()) };
    let names: Vec<_> = ports.entries().map(|(name, _)| name.clone()).collect();
    for name in names {
        let Some(port) = ports.get_mut(&name) else { continue };
        if !by_speed.is_empty() {
            let message = "`by_speed` needs each port's `speed` or `link_speed`";
            let speed = speed_of(port, defaults.as_ref())
                .ok_or_else(|| port.error(&[], message).within(&name).within("ports"))?;
            if let Some((_, layer)) = by_speed.iter().find(|(own, _)| Ok(*own) == speed) {
                port.lay_over(layer);
            }
        }
        if let Some(defaults) = &defaults {
            port.lay_over(defaults);
        }
        if let (Some(_), Some(classes)) = (port.get("classes"), &classes) {
            port.lay_over(classes);
        }
    }
    Ok(())
}

/// A speed that cannot be read is reported with the port's other keys.
fn speed_of(port: &Node, defaults: Option<&Node>) -> Option<Result<Rate, String>> {
    let written = SPEED_KEYS.iter().find_map(|key| port.get(key).or_else(|| defaults?.get(key)))?;
    Some(Rate::from_text(written.as_str().unwrap_or_default()))
}

/// Each layer is checked, whether or not a port has its speed.
fn by_speed(tree: &Node, classes: Option<&Node>) -> Result<Vec<(Rate, Node)>, Error> {
    let mut layers = Vec::<(Rate, Node)>::new();
    for (text, layer) in tree.get("by_speed").into_iter().flat_map(Node::entries) {
        let fail = |message: String| tree.error(&["by_speed", text], message);
        let speed = Rate::from_text(text).map_err(fail)?;
        if layers.iter().any(|(earlier, _)| *earlier == speed) {
            return Err(fail(format!("{speed} is listed twice")));
        }
        if let Some(key) = SPEED_KEYS.into_iter().find(|key| layer.get(key).is_some()) {
            return Err(fail(format!("`{key}` cannot depend on the speed")));
        }
        let mut whole = layer.clone();
        if let Some(classes) = classes {
            whole.lay_over(classes);
        }
        whole.read::<PortFile>().map_err(|error| error.within(text).within("by_speed"))?;
        layers.push((speed, layer.clone()));
    }
    Ok(layers)
}
