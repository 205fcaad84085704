//! Plants a fault in a site, and says what should be found.

use super::site::{Host, Naming, Site};
use fastrand::Rng;
use rdmascope::checks::Status;
use rdmascope::data::fabric::{Link, NodeId, PortRef};
use rdmascope::sim::topology::{cable, unplug};
use std::collections::BTreeSet;
use strum::VariantArray;

#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Fault {
    DeadLeaf,
    HungLeaf,
    DeadSpine,
    HungSpine,
    DeadCore,
    HungCore,
    LostAdapter,
    HungHost,
    LostUplink,
    LostCoreCable,
    SwappedHostCables,
    SwappedUplinks,
    LeafToLeaf,
    SpineToSpine,
    Loop,
}

pub const FAULTS: &[Fault] = Fault::VARIANTS;

/// The one finding.
#[derive(Debug)]
pub struct Expected {
    pub id: &'static str,
    pub status: Status,
    pub ports: BTreeSet<PortRef>,
    /// Nothing shows where a leaf of another design was cabled to a dead switch.
    pub optional_ports: BTreeSet<PortRef>,
    /// None where the names cannot tell them.
    pub hosts: Option<BTreeSet<String>>,
}

pub struct Planter<'a> {
    pub site: &'a mut Site,
    pub silent: BTreeSet<NodeId>,
    /// Nodes that an earlier fault has touched. The sweep starts on the first two.
    touched: BTreeSet<NodeId>,
    rng: &'a mut Rng,
}

fn warning(id: &'static str, ports: impl IntoIterator<Item = PortRef>) -> Expected {
    Expected {
        id,
        status: Status::Warn,
        ports: ports.into_iter().collect(),
        optional_ports: BTreeSet::new(),
        hosts: None,
    }
}

impl Expected {
    fn of(self, hosts: impl IntoIterator<Item = String>) -> Self {
        Self {
            hosts: Some(hosts.into_iter().collect()),
            ..self
        }
    }

    fn silent(self) -> Self {
        Self {
            id: "fabric.unreached",
            status: Status::Unknown,
            ..self
        }
    }
}

impl<'a> Planter<'a> {
    pub fn new(site: &'a mut Site, rng: &'a mut Rng) -> Self {
        Self {
            touched: [0, site.leaves[0][0]].into(),
            site,
            silent: BTreeSet::new(),
            rng,
        }
    }

    /// None if this site has no place for that fault.
    pub fn plant(&mut self, fault: Fault) -> Option<Expected> {
        let site = &self.site;
        match fault {
            Fault::DeadLeaf => self.lose_leaf(false),
            Fault::HungLeaf => self.lose_leaf(true),
            Fault::DeadSpine => self.lose_switch(inner(&site.spines), false),
            Fault::HungSpine => self.lose_switch(site.spines.concat(), true),
            Fault::DeadCore => self.lose_switch(inner(&site.cores), false),
            Fault::HungCore => self.lose_switch(site.cores.concat(), true),
            Fault::LostAdapter => self.lose_adapter(),
            Fault::HungHost => self.hang_host(),
            Fault::LostUplink => self.lose_uplink(site.leaves.concat()),
            Fault::LostCoreCable => self.lose_uplink(site.spines.concat()),
            Fault::SwappedHostCables => self.swap_host_cables(),
            Fault::SwappedUplinks => self.swap_uplinks(),
            Fault::LeafToLeaf => self.join_two_uplinks(|link| link.near),
            Fault::SpineToSpine => self.join_two_uplinks(|link| link.far),
            Fault::Loop => self.loop_leaf(),
        }
    }

    fn pick(&mut self, mut nodes: Vec<NodeId>) -> Option<NodeId> {
        nodes.retain(|id| !self.touched.contains(id));
        let node = self.rng.choice(nodes)?;
        self.touched.insert(node);
        Some(node)
    }

    fn links(&self, node: NodeId) -> Vec<Link> {
        let ports = self.site.fabric.node(node).ports.iter();
        let links = ports.filter_map(|port| self.site.fabric.link(PortRef::new(node, port.number)));
        links.collect()
    }

    fn hosts_on(&self, leaf: NodeId) -> Vec<String> {
        let is_on_leaf = |id: &NodeId| self.links(*id).iter().any(|link| link.far.node == leaf);
        let hosts = self.site.hosts.iter();
        let on_leaf = hosts.filter(|host| host.adapters.iter().any(is_on_leaf));
        on_leaf.map(|host| host.name.clone()).collect()
    }

    /// Gives the ports of other switches that led to it.
    fn take_out(&mut self, node: NodeId, is_hung: bool) -> Vec<PortRef> {
        let links = self.links(node);
        if is_hung {
            self.silent.insert(node);
        } else {
            for link in &links {
                unplug(&mut self.site.fabric, link.near);
            }
        }
        let far_ends = links.into_iter().map(|link| link.far);
        far_ends
            .filter(|at| self.site.fabric.node(at.node).is_switch())
            .collect()
    }

    fn lose_switch(&mut self, among: Vec<NodeId>, is_hung: bool) -> Option<Expected> {
        let switch = self.pick(among)?;
        let mut expected = warning("fabric.switch-gone", self.take_out(switch, is_hung));
        if !is_hung {
            for leaf in &self.site.service_leaves {
                let ports = self.site.fabric.node(*leaf).ports.iter();
                expected
                    .optional_ports
                    .extend(ports.map(|port| PortRef::new(*leaf, port.number)));
            }
        }
        Some(if is_hung { expected.silent() } else { expected })
    }

    /// Without rails, the last leaf of a pod leaves no trace.
    fn lose_leaf(&mut self, is_hung: bool) -> Option<Expected> {
        let design = self.site.design.clone();
        let leaves = if design.has_rails || is_hung {
            self.site.leaves.concat()
        } else {
            inner(&self.site.leaves)
        };
        let leaf = self.pick(leaves)?;
        let hosts = self.hosts_on(leaf);
        let mut expected = warning("fabric.switch-gone", self.take_out(leaf, is_hung));
        let is_last = Some(&leaf) == self.site.leaves.concat().last();
        if design.has_rails || (design.naming != Naming::Racked && !design.is_uneven && !is_last) {
            expected = expected.of(hosts);
        }
        Some(if is_hung { expected.silent() } else { expected })
    }

    /// One with several adapters, in a rack with other hosts.
    fn pick_host(&mut self) -> Option<&Host> {
        let hosts = &self.site.hosts;
        let has_peers = |host: &&Host| {
            let peers = hosts.iter().filter(|other| other.rack == host.rack);
            host.adapters.len() > 1 && peers.count() > 2
        };
        let is_untouched = |host: &&Host| {
            let links = host.adapters.iter().flat_map(|id| self.links(*id));
            let leaves = links.filter(|link| !self.touched.contains(&link.far.node));
            leaves.count() == host.adapters.len()
        };
        let fit = hosts.iter().filter(has_peers).filter(is_untouched);
        let first = self.pick(fit.map(|host| host.adapters[0]).collect())?;
        let host = self
            .site
            .hosts
            .iter()
            .find(|host| host.adapters[0] == first)?;
        let leaves = host.adapters.iter().flat_map(|id| self.links(*id));
        self.touched
            .extend(Vec::from_iter(leaves.map(|link| link.far.node)));
        Some(host)
    }

    fn pick_adapter(&mut self) -> Option<(String, Link)> {
        let host = self.pick_host()?;
        let (name, adapters) = (host.name.clone(), host.adapters.clone());
        let adapter = self.rng.choice(adapters)?;
        Some((name, self.links(adapter)[0]))
    }

    fn lose_adapter(&mut self) -> Option<Expected> {
        let (host, link) = self.pick_adapter()?;
        unplug(&mut self.site.fabric, link.near);
        Some(warning("fabric.adapter-gone", [link.far]).of([host]))
    }

    fn hang_host(&mut self) -> Option<Expected> {
        let host = self.pick_host()?;
        let (name, adapters) = (host.name.clone(), host.adapters.clone());
        let ports = adapters.into_iter().flat_map(|id| self.take_out(id, true));
        Some(warning("", ports).silent().of([name]))
    }

    fn pick_uplink(&mut self, among: Vec<NodeId>) -> Option<Link> {
        let switch = self.pick(among)?;
        let mut links = self.links(switch);
        links.retain(|link| {
            usize::from(link.near.number) > self.site.design.half
                && self.site.fabric.node(link.far.node).is_switch()
                && !self.touched.contains(&link.far.node)
                && !self.site.service_leaves.contains(&link.far.node)
        });
        let link = self.rng.choice(links)?;
        self.touched.insert(link.far.node);
        Some(link)
    }

    fn lose_uplink(&mut self, among: Vec<NodeId>) -> Option<Expected> {
        let link = self.pick_uplink(among)?;
        unplug(&mut self.site.fabric, link.near);
        let expected = warning("fabric.uplinks", [link.near, link.far]);
        let hosts = self.hosts_on(link.near.node);
        let is_plain_leaf = !hosts.is_empty() && !self.site.design.is_uneven;
        Some(if is_plain_leaf {
            expected.of(hosts)
        } else {
            expected
        })
    }

    fn swap(&mut self, id: &'static str, a: Link, b: Link) -> Expected {
        cable(&mut self.site.fabric, a.near, b.far);
        cable(&mut self.site.fabric, b.near, a.far);
        warning(id, [a.near, a.far, b.near, b.far])
    }

    fn swap_host_cables(&mut self) -> Option<Expected> {
        let (first, a) = self.pick_adapter()?;
        let (second, b) = self.pick_adapter()?;
        Some(self.swap("fabric.rail", a, b).of([first, second]))
    }

    fn two_uplinks(&mut self) -> Option<[Link; 2]> {
        let leaves = self.site.leaves.concat();
        Some([self.pick_uplink(leaves.clone())?, self.pick_uplink(leaves)?])
    }

    fn swap_uplinks(&mut self) -> Option<Expected> {
        let [a, b] = self.two_uplinks()?;
        Some(self.swap("fabric.miscabled", a, b))
    }

    fn join(&mut self, a: PortRef, b: PortRef) -> Expected {
        unplug(&mut self.site.fabric, a);
        unplug(&mut self.site.fabric, b);
        cable(&mut self.site.fabric, a, b);
        warning("fabric.miscabled", [a, b])
    }

    fn join_two_uplinks(&mut self, end: fn(Link) -> PortRef) -> Option<Expected> {
        let [a, b] = self.two_uplinks()?;
        Some(self.join(end(a), end(b)))
    }

    fn loop_leaf(&mut self) -> Option<Expected> {
        let leaf = self.pick(self.site.leaves.concat())?;
        let last = 2 * self.site.design.half as u8;
        Some(self.join(PortRef::new(leaf, last), PortRef::new(leaf, last - 1)))
    }
}

/// All but the last of each group, whose ports would look spare, and the first.
fn inner(groups: &[Vec<NodeId>]) -> Vec<NodeId> {
    let each = groups.iter().flat_map(|group| &group[1..group.len() - 1]);
    each.copied().collect()
}
