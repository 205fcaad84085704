//! Rails: where each leaf takes the same adapter of many hosts.

use super::Graph;
use crate::data::Text;
use crate::data::fabric::NodeId;
use crate::model::most_common;
use std::collections::BTreeMap;

/// With fewer adapters than this, a leaf shows no pattern.
const FEWEST_ADAPTERS: u8 = 6;
const FEWEST_ALIKE: usize = 5;

/// The leaves whose adapters mostly have one name.
pub struct Rail {
    /// As in `mlx5_3`.
    pub device: Text,
    /// In order of name.
    pub leaves: Vec<NodeId>,
}

impl Graph {
    /// In order of their devices' names.
    pub(crate) fn rails(&self) -> &[Rail] {
        self.rails.get_or_init(|| {
            let mut by_device: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
            for leaf in self.switches() {
                if let Some(device) = self.usual_device_of(leaf) {
                    by_device.entry(device).or_default().push(leaf);
                }
            }
            let rails = by_device.into_iter();
            rails
                .map(|(device, leaves)| Rail {
                    device: device.into(),
                    leaves,
                })
                .collect()
        })
    }

    /// The name that at least three in four of a leaf's adapters have.
    fn usual_device_of(&self, leaf: NodeId) -> Option<&str> {
        if self[leaf].adapters < FEWEST_ADAPTERS || !self.is_on_whole_subnet(leaf) {
            return None;
        }
        let devices: Vec<&str> = self
            .fabric
            .node(leaf)
            .neighbours()
            .filter(|peer| self.is_adapter(peer.node))
            .filter_map(|peer| self.device_name(peer.node))
            .collect();
        let usual = most_common(devices.iter().copied())?;
        let is_pattern = usual.count >= FEWEST_ALIKE && usual.count * 4 >= devices.len() * 3;
        is_pattern.then_some(usual.value)
    }
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;

    fn rails_of_leaf_with(devices: &[u8]) -> Vec<String> {
        let names: Vec<_> = devices
            .iter()
            .enumerate()
            .map(|(host, n)| format!("h{host} mlx5_{n}"))
            .collect();
        let cables: Vec<_> = names.iter().map(|name| (name.as_str(), "sw")).collect();
        graph_of(&cables)
            .rails()
            .iter()
            .map(|rail| rail.device.to_string())
            .collect()
    }

    #[test]
    fn a_leaf_is_on_a_rail_if_most_of_its_adapters_agree() {
        assert_eq!(rails_of_leaf_with(&[2, 2, 2, 2, 2, 3]), ["mlx5_2"]);
        assert!(rails_of_leaf_with(&[2, 2, 2, 2, 2]).is_empty());
        assert!(rails_of_leaf_with(&[2, 2, 2, 2, 2, 3, 3]).is_empty());
    }
}
