//! Servers, each with its adapters. The subnet knows only adapters, and their descriptions tell the
//! rest: rdma-ndd makes them "gpu-017 mlx5_3".

use super::Graph;
use crate::data::Text;
use crate::data::fabric::NodeId;
use rustc_hash::FxHashMap;

/// A server. An adapter whose description names none stands for one by itself.
pub struct Host {
    pub name: Text,
    /// In order of name.
    pub adapters: Vec<NodeId>,
}

pub(super) struct Hosts {
    all: Vec<Host>,
    /// Each adapter's place in `all`.
    of_adapter: FxHashMap<NodeId, usize>,
}

struct Description<'a> {
    host: &'a str,
    device: &'a str,
}

impl<'a> Description<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (host, device) = text.trim().rsplit_once(' ')?;
        let is_numbered = device.ends_with(|c: char| c.is_ascii_digit());
        is_numbered.then_some(Self { host, device })
    }
}

impl Graph {
    fn description(&self, adapter: NodeId) -> Option<Description<'_>> {
        Description::parse(self.fabric.node(adapter).description.as_ref()?)
    }

    /// What its host calls an adapter, as in `mlx5_3`.
    pub(crate) fn device_name(&self, adapter: NodeId) -> Option<&str> {
        self.description(adapter)
            .map(|description| description.device)
    }

    /// None for a switch, or its SHARP node.
    pub(crate) fn host_of(&self, adapter: NodeId) -> Option<&Host> {
        let hosts = self.hosts();
        hosts
            .of_adapter
            .get(&adapter)
            .map(|index| &hosts.all[*index])
    }

    /// Works out the hosts now. In a large subnet that takes longer than a key may.
    pub(crate) fn prepare_hosts(&self) {
        self.hosts();
    }

    fn hosts(&self) -> &Hosts {
        self.hosts.get_or_init(|| self.find_hosts())
    }

    fn find_hosts(&self) -> Hosts {
        let mut hosts = Hosts {
            all: Vec::new(),
            of_adapter: FxHashMap::default(),
        };
        let mut by_name: FxHashMap<&str, usize> = FxHashMap::default();
        for &adapter in &self.adapters {
            let named = self
                .description(adapter)
                .map(|description| description.host);
            let index = match named {
                Some(name) => *by_name.entry(name).or_insert(hosts.all.len()),
                None => hosts.all.len(),
            };
            if index == hosts.all.len() {
                let name = named.unwrap_or(&self[adapter].name).into();
                hosts.all.push(Host {
                    name,
                    adapters: Vec::new(),
                });
            }
            hosts.all[index].adapters.push(adapter);
            hosts.of_adapter.insert(adapter, index);
        }
        hosts
    }
}

#[cfg(test)]
mod tests {
    use crate::model::graph::tests::graph_of;

    #[test]
    fn adapters_that_name_one_host_belong_to_it() {
        let unnamed = "MT4129 ConnectX7 Mellanox Technologies";
        let names = ["gpu-1 mlx5_0", "gpu-1 mlx5_1", "gpu-2 mlx5_0", unnamed];
        let graph = graph_of(&names.map(|name| (name, "sw")));
        let hosts: Vec<_> = graph
            .adapters
            .iter()
            .map(|id| graph.host_of(*id).unwrap())
            .collect();
        let seen: Vec<_> = hosts
            .iter()
            .map(|host| (&*host.name, host.adapters.len()))
            .collect();
        assert_eq!(
            seen,
            [("gpu-1", 2), ("gpu-1", 2), ("gpu-2", 1), (unnamed, 1)]
        );
        assert!(graph.host_of(graph.by_tier[0]).is_none());
    }
}
