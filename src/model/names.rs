//! What the subnet's nodes and ports are called.

use crate::data::fabric::Node;
use crate::data::{Guid, Text};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Names that a site gives its nodes, in place of their descriptions.
pub type NameMap = BTreeMap<Guid, Text>;

/// The site's name for a node, else its description, else its GUID.
pub fn node_name(node: &Node, names: &NameMap) -> Text {
    let description = node
        .description
        .as_ref()
        .filter(|text| !text.trim().is_empty());
    match names.get(&node.guid).or(description) {
        Some(name) => name.clone(),
        None => node.guid.to_string().into(),
    }
}

/// The same, as people say it.
pub(super) fn short_name(node: &Node, names: &NameMap) -> Text {
    let name = node_name(node, names);
    managed_switch_name(&name).map_or(name, Text::from)
}

/// Managed switches describe themselves as `MF0;name:model/U1`, or in a chassis as
/// `MF0;name:model/slot/U1`.
fn managed_switch_name(description: &str) -> Option<String> {
    let (name, model) = description.strip_prefix("MF0;")?.rsplit_once(':')?;
    match model.split('/').collect_vec()[..] {
        [_, slot, _] => Some(format!("{name}/{slot}")),
        [_, "U1"] | [_] => Some(name.to_owned()),
        [_, chip] => Some(format!("{name}/{chip}")),
        _ => None,
    }
}

/// As in "leaf-04 port 3". A node's only port goes by the node's name.
pub(super) fn port_name(node_name: &str, node: &Node, number: u8) -> String {
    if node.port_count > 1 && number > 0 {
        format!("{node_name} port {number}")
    } else {
        node_name.to_owned()
    }
}

pub(super) fn describe_port(node: &Node, number: u8, names: &NameMap) -> String {
    port_name(&short_name(node, names), node, number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_managed_switch_goes_by_its_name_and_slot() {
        assert_eq!(
            managed_switch_name("MF0;leaf-1:MQM8700/U1").unwrap(),
            "leaf-1"
        );
        assert_eq!(
            managed_switch_name("MF0;core:CS8500/L03/U1").unwrap(),
            "core/L03"
        );
        assert_eq!(
            managed_switch_name("MF0;core:CS8500/U2").unwrap(),
            "core/U2"
        );
        assert_eq!(managed_switch_name("gpu-017 mlx5_0"), None);
    }
}
