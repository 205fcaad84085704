//! Builds subnets as sites do, from a seed.

use fastrand::Rng;
use rdmascope::data::fabric::{Fabric, NodeId, NodeKind, PortRef};
use rdmascope::sim::topology::{add_master, add_node, cable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Naming {
    /// gpu-017 mlx5_3, on leaf-04
    Plain,
    /// dgx17.lab HCA-4, on MF0;ibleaf04:MQM9700/U1
    Managed,
    /// r02-n05 ibp48s0, on switches that keep their factory name
    Racked,
}

#[derive(Clone, Debug)]
pub struct Design {
    pub naming: Naming,
    /// A switch has twice as many ports.
    pub half: usize,
    /// With one pod, there are no cores.
    pub pods: usize,
    pub leaves_in_pod: usize,
    pub spines_in_pod: usize,
    /// From a leaf to each of its spines.
    pub cables: usize,
    pub cores_in_plane: usize,
    pub adapters: usize,
    /// Each adapter of a host goes to another leaf.
    pub has_rails: bool,
    /// A leaf's uplinks are dealt to the spines in rounds.
    pub is_interleaved: bool,
    /// Hosts that are off, a part-filled last rack, and storage and management hosts.
    pub is_uneven: bool,
}

impl Design {
    pub fn random(rng: &mut Rng) -> Self {
        let half = rng.choice([16, 32]).unwrap();
        let pods = rng.choice([1, 1, 2, 3]).unwrap();
        let adapters = rng.choice([1, 2, 4, 8]).unwrap();
        let leaves_in_pod = if pods == 1 { 16 } else { 8 };
        let room = if pods == 1 { 2 * half } else { half };
        // Spines keep ports for storage and management leaves.
        let cables = (room / (leaves_in_pod + 2)).min(rng.usize(1..=3));
        Self {
            naming: rng
                .choice([Naming::Plain, Naming::Managed, Naming::Racked])
                .unwrap(),
            half,
            pods,
            leaves_in_pod,
            spines_in_pod: rng.usize(4..=5),
            cables,
            cores_in_plane: rng.usize(3..=4),
            adapters,
            has_rails: adapters > 1 && rng.bool(),
            is_interleaved: rng.bool(),
            is_uneven: rng.bool(),
        }
    }
}

pub struct Host {
    pub name: String,
    pub adapters: Vec<NodeId>,
    /// Hosts of one rack share their leaves.
    pub rack: usize,
}

pub struct Site {
    pub design: Design,
    pub fabric: Fabric,
    /// Those that are on. The sweep starts from the first.
    pub hosts: Vec<Host>,
    /// By pod.
    pub leaves: Vec<Vec<NodeId>>,
    pub spines: Vec<Vec<NodeId>>,
    /// By plane.
    pub cores: Vec<Vec<NodeId>>,
    /// For storage and management.
    pub service_leaves: Vec<NodeId>,
}

/// `index` counts from 0.
fn port(node: NodeId, index: usize) -> PortRef {
    PortRef::new(node, index as u8 + 1)
}

impl Site {
    pub fn build(design: Design, rng: &mut Rng) -> Self {
        let mut site = Self {
            design,
            fabric: Fabric::default(),
            hosts: Vec::new(),
            leaves: Vec::new(),
            spines: Vec::new(),
            cores: Vec::new(),
            service_leaves: Vec::new(),
        };
        let places = site.add_hosts(rng);
        let design = site.design.clone();
        site.leaves = site.add_switches("leaf", design.pods, design.leaves_in_pod);
        site.spines = site.add_switches("spine", design.pods, design.spines_in_pod);
        let leaves = site.leaves.concat();
        for (adapter, leaf, index) in places {
            cable(
                &mut site.fabric,
                port(adapter, 0),
                port(leaves[leaf], index),
            );
        }
        for pod in 0..design.pods {
            site.join(
                &site.leaves[pod].clone(),
                &site.spines[pod].clone(),
                design.cables,
            );
        }
        if design.pods > 1 {
            site.add_cores();
        }
        if design.is_uneven {
            site.add_service_leaves(rng);
        }
        add_master(&mut site.fabric, port(0, 0));
        site
    }

    pub fn device_name(&self, index: usize) -> String {
        match self.design.naming {
            Naming::Plain => format!("mlx5_{index}"),
            Naming::Managed => format!("HCA-{}", index + 1),
            Naming::Racked => format!("ibp{}s0", 16 * (index + 1)),
        }
    }

    fn host_name(&self, rack: usize, slot: usize, in_rack: usize) -> String {
        let number = rack * in_rack + slot + 1;
        match self.design.naming {
            Naming::Plain => format!("gpu-{number:03}"),
            Naming::Managed => format!("dgx{number}.lab"),
            Naming::Racked => format!("r{:02}-n{:02}", rack + 1, slot + 1),
        }
    }

    /// Gives each adapter with the index of its leaf, and of its port there.
    fn add_hosts(&mut self, rng: &mut Rng) -> Vec<(NodeId, usize, usize)> {
        let design = self.design.clone();
        let leaves = design.pods * design.leaves_in_pod;
        let (racks, in_rack) = if design.has_rails {
            (leaves / design.adapters, 12)
        } else {
            (leaves, (design.half / design.adapters).min(12))
        };
        let mut places = Vec::new();
        for rack in 0..racks {
            let is_part_filled = design.is_uneven && rack + 1 == racks;
            let filled = if is_part_filled {
                in_rack.div_ceil(2)
            } else {
                in_rack
            };
            let off = (design.is_uneven && in_rack > 4).then(|| rng.usize(1..in_rack));
            for slot in (0..filled).filter(|slot| Some(*slot) != off) {
                let name = self.host_name(rack, slot, in_rack);
                let mut adapters = Vec::new();
                for index in 0..design.adapters {
                    let adapter = self.add_adapter(&name, index);
                    adapters.push(adapter);
                    places.push(if design.has_rails {
                        (adapter, rack * design.adapters + index, slot)
                    } else {
                        (adapter, rack, slot * design.adapters + index)
                    });
                }
                self.hosts.push(Host {
                    name,
                    adapters,
                    rack,
                });
            }
        }
        places
    }

    fn add_adapter(&mut self, host: &str, index: usize) -> NodeId {
        let description = format!("{host} {}", self.device_name(index));
        add_node(&mut self.fabric, NodeKind::Ca, &description, 1)
    }

    fn add_switch(&mut self, role: &str, number: usize) -> NodeId {
        let description = match self.design.naming {
            Naming::Plain => format!("{role}-{number:02}"),
            Naming::Managed => format!("MF0;ib{role}{number:02}:MQM9700/U1"),
            Naming::Racked => "Quantum-2 Mellanox Technologies".to_owned(),
        };
        let ports = 2 * self.design.half as u8;
        add_node(&mut self.fabric, NodeKind::Switch, &description, ports)
    }

    fn add_switches(&mut self, role: &str, groups: usize, each: usize) -> Vec<Vec<NodeId>> {
        let numbers = 1..=groups * each;
        let all: Vec<NodeId> = numbers
            .map(|number| self.add_switch(role, number))
            .collect();
        all.chunks(each).map(<[_]>::to_vec).collect()
    }

    fn join(&mut self, lower: &[NodeId], upper: &[NodeId], cables: usize) {
        for (row, switch) in lower.iter().enumerate() {
            for (column, above) in upper.iter().enumerate() {
                for nth in 0..cables {
                    let uplink = if self.design.is_interleaved {
                        nth * upper.len() + column
                    } else {
                        column * cables + nth
                    };
                    let near = port(*switch, self.design.half + uplink);
                    cable(&mut self.fabric, near, port(*above, row * cables + nth));
                }
            }
        }
    }

    fn add_cores(&mut self) {
        let design = self.design.clone();
        self.cores = self.add_switches("core", design.spines_in_pod, design.cores_in_plane);
        for plane in 0..design.spines_in_pod {
            let spines: Vec<NodeId> = self.spines.iter().map(|pod| pod[plane]).collect();
            self.join(&spines, &self.cores[plane].clone(), 2);
        }
    }

    /// A storage leaf with one cable to each spine, a management leaf with two uplinks, a login
    /// host on a compute leaf, and a host on the top switch.
    fn add_service_leaves(&mut self, rng: &mut Rng) {
        let design = self.design.clone();
        let spines = self.spines[0].clone();
        let first_free = design.leaves_in_pod * design.cables;
        for (nth, (role, uplinks)) in [("stor", spines.len()), ("mgmt", 2)].iter().enumerate() {
            let leaf = self.add_switch(role, 1);
            self.service_leaves.push(leaf);
            for (index, spine) in spines.iter().take(*uplinks).enumerate() {
                let near = port(leaf, design.half + index);
                cable(&mut self.fabric, near, port(*spine, first_free + nth));
            }
            for index in 0..rng.usize(1..6) {
                let adapter = self.add_adapter(&format!("{role}{}", index + 1), 0);
                cable(&mut self.fabric, port(adapter, 0), port(leaf, index));
            }
        }
        let last_leaf = *self.leaves.concat().last().unwrap();
        let top = self.cores.first().unwrap_or(&spines)[1];
        for (name, at) in [
            ("login1", port(last_leaf, design.half - 1)),
            ("ufm1", port(top, 2 * design.half - 1)),
        ] {
            let adapter = self.add_adapter(name, 0);
            cable(&mut self.fabric, port(adapter, 0), at);
        }
    }
}
