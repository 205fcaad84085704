//! Servers, each with its adapters. The subnet knows only adapters, and their names tell the rest:
//! rdma-ndd makes them "gpu-017 mlx5_3".

use super::Graph;
use crate::data::Text;
use crate::data::fabric::NodeId;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// How a device's name starts, where no space sets it off from its host's.
const DEVICE_FAMILIES: [&str; 4] = ["mlx5_", "mlx4_", "HCA-", "hca-"];
/// More adapters than this with one name are many hosts that nobody has named.
const MOST_ADAPTERS: usize = 32;

/// A server. An adapter whose name tells of none stands for one by itself.
pub struct Host {
    pub name: Text,
    /// False where the name is only an adapter's.
    pub is_named: bool,
    /// In order of name.
    pub adapters: Vec<NodeId>,
}

pub(super) struct Hosts {
    all: Vec<Host>,
    /// By node, its host's place in `all`.
    of_node: Vec<Option<u32>>,
}

#[derive(Debug, PartialEq)]
struct AdapterName<'a> {
    host: &'a str,
    device: Option<&'a str>,
}

impl<'a> AdapterName<'a> {
    /// None for a name from the factory, or a GUID.
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        if is_factory_name(text) {
            return None;
        }
        let start_of_device = match text.rfind(' ') {
            Some(space) => Some(space + 1),
            None => DEVICE_FAMILIES.iter().find_map(|family| text.rfind(family)),
        };
        let Some(start) = start_of_device else {
            return Some(Self {
                host: text,
                device: None,
            });
        };
        let (host, device) = text.split_at(start);
        let host = host.trim_end_matches([' ', '-', '_', ':', '/', '.']);
        let is_numbered = device.contains(|c: char| c.is_ascii_digit());
        (is_numbered && !host.is_empty()).then_some(Self {
            host,
            device: Some(device),
        })
    }
}

/// Whether an adapter still has the name that it came with, or none.
pub(crate) fn is_factory_name(name: &str) -> bool {
    name.ends_with("Mellanox Technologies") || name.starts_with("0x")
}

impl Graph {
    /// What its host calls an adapter, as in `mlx5_3`.
    pub(crate) fn device_name(&self, adapter: NodeId) -> Option<&str> {
        AdapterName::parse(&self[adapter].name)?.device
    }

    /// None for a switch, or its SHARP node.
    pub(crate) fn host_of(&self, adapter: NodeId) -> Option<&Host> {
        let hosts = self.hosts.get_or_init(|| self.find_hosts());
        hosts.of_node[adapter as usize].map(|index| &hosts.all[index as usize])
    }

    /// None also where the adapter's name tells of no host.
    pub(crate) fn host_name(&self, adapter: NodeId) -> Option<&Text> {
        let host = self.host_of(adapter)?;
        host.is_named.then_some(&host.name)
    }

    /// In order of name. In a large subnet, the first call takes longer than a key may.
    pub(crate) fn hosts(&self) -> &[Host] {
        &self.hosts.get_or_init(|| self.find_hosts()).all
    }

    pub(crate) fn host_names(&self) -> impl Iterator<Item = &str> {
        self.hosts().iter().map(|host| host.name.as_str())
    }

    fn find_hosts(&self) -> Hosts {
        let mut all = Vec::new();
        for host in self.group_by_name() {
            if host.is_named && self.is_one_machine(&host) {
                all.push(host);
            } else {
                all.extend(host.adapters.iter().map(|adapter| Host {
                    name: self[*adapter].name.clone(),
                    is_named: false,
                    adapters: vec![*adapter],
                }));
            }
        }
        let mut of_node = vec![None; self.fabric.nodes.len()];
        for (index, host) in (0..).zip(&all) {
            for adapter in &host.adapters {
                of_node[*adapter as usize] = Some(index);
            }
        }
        Hosts { all, of_node }
    }

    fn group_by_name(&self) -> Vec<Host> {
        let mut hosts = Vec::new();
        let mut by_name: FxHashMap<Option<&str>, usize> = FxHashMap::default();
        for &adapter in &self.adapters {
            let name = AdapterName::parse(&self[adapter].name).map(|name| name.host);
            let index = *by_name.entry(name).or_insert(hosts.len());
            if index == hosts.len() {
                hosts.push(Host {
                    name: name.unwrap_or_default().into(),
                    is_named: name.is_some(),
                    adapters: Vec::new(),
                });
            }
            hosts[index].adapters.push(adapter);
        }
        hosts
    }

    /// Several machines can be called `localhost`, and then a device's name comes twice. A listing
    /// with port GUIDs only shows each port of an adapter as a node, so there that proves nothing.
    fn is_one_machine(&self, host: &Host) -> bool {
        let devices = host.adapters.iter().filter_map(|id| self.device_name(*id));
        let has_repeat = devices.tuple_windows().any(|(a, b)| a == b);
        host.adapters.len() <= MOST_ADAPTERS && (self.fabric.port_guids_only || !has_repeat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::graph::tests::graph_of;

    #[test]
    fn adapters_that_name_one_host_belong_to_it() {
        let unnamed = "MT4129 ConnectX7 Mellanox Technologies";
        let names = ["gpu-1 mlx5_0", "gpu-1 mlx5_1", "gpu-2 mlx5_0", unnamed];
        let graph = graph_of(&names.map(|name| (name, "sw")));
        let hosts = graph.adapters.iter().map(|id| graph.host_of(*id).unwrap());
        let seen: Vec<_> = hosts
            .map(|host| (&*host.name, host.adapters.len()))
            .collect();
        assert_eq!(
            seen,
            [("gpu-1", 2), ("gpu-1", 2), ("gpu-2", 1), (unnamed, 1)]
        );
        assert!(graph.host_of(graph.by_tier[0]).is_none());
    }

    #[test]
    fn a_name_is_split_however_the_site_writes_it() {
        let split = |text| AdapterName::parse(text).map(|name| (name.host, name.device));
        assert_eq!(split("n1 HCA-2 "), Some(("n1", Some("HCA-2"))));
        assert_eq!(split("n1.lab ibp26s0"), Some(("n1.lab", Some("ibp26s0"))));
        assert_eq!(split("n1-mlx5_3"), Some(("n1", Some("mlx5_3"))));
        assert_eq!(split("n1"), Some(("n1", None)));
        assert_eq!(split("mlx5_0"), None);
        assert_eq!(split("QLogic Infiniband HCA"), None);
    }
}
