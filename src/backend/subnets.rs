//! Chooses the local ports to work from, and runs the MAD jobs on them.

use crate::collect::{Disk, Files, RUN_AS_ROOT, umad};
use crate::mad::route::{self, Trace};
use crate::mad::umad::{Agent, Umad};
use crate::mad::{Progress, Session, Settings, Transport, pma, sweep};
use crate::model::nvswitch::NvswitchManagers;
use crate::sim::subnet::Subnet;
use crate::sim::wire::{Faults, Wire};
use crate::snapshot::counters::FabricSample;
use crate::snapshot::fabric::{Fabric, Origin, PortRef, Skipped};
use crate::snapshot::pci::has_vf_ids;
use crate::snapshot::rdma::{RdmaDevice, RdmaPort};
use crate::snapshot::{Coverage, Gap, Guid, Section, Text, counted, now, shell_word};
use anyhow::{Result, bail};
use itertools::Itertools;
use nix::fcntl::OFlag;
use nix::libc::{EACCES, EINVAL, EPERM, EPROTONOSUPPORT};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SweepOptions {
    pub settings: Settings,
    /// Work from this device, or port, alone.
    pub device: Option<String>,
    pub port: Option<u8>,
}

pub enum Network {
    Umad(Arc<Disk>),
    Simulated(Arc<Subnet>),
}

/// A local port. On a planarized NIC, SMPs leave by another device than the one that carries data.
#[derive(Clone)]
struct Door {
    data: (Text, u8),
    management: (Text, u8),
    node_guid: Option<Guid>,
}

pub struct Subnets {
    files: Arc<dyn Files>,
    network: Network,
    pub options: SweepOptions,
    device_nodes: BTreeMap<(Text, u8), String>,
    fabric: Arc<Fabric>,
    /// The ports that the last sweep went out by.
    doors: Vec<(Door, PortRef)>,
}

/// The port of another device that has the same GUID and the opposite role.
fn counterpart<'a>(
    devices: &'a [RdmaDevice],
    device: &RdmaDevice,
    port: &RdmaPort,
) -> Option<(&'a RdmaDevice, &'a RdmaPort)> {
    let others = devices.iter().filter(|other| other.name != device.name && !other.is_virtual());
    let mut ports = others.flat_map(|other| other.ports.iter().map(move |port| (other, port)));
    ports.find(|(_, other)| {
        port.guid.is_some()
            && other.guid == port.guid
            && other.is_data_only() != port.is_data_only()
            && !other.is_down()
    })
}

impl Subnets {
    pub fn new(files: Arc<dyn Files>, network: Network, options: SweepOptions) -> Self {
        Self { files, network, options, device_nodes: BTreeMap::new(), fabric: Arc::default(), doors: Vec::new() }
    }

    fn open(&self, door: &Door, agent: Agent) -> io::Result<Box<dyn Transport>> {
        let local = if agent == Agent::Subnet { &door.management } else { &door.data };
        let path = self.device_nodes.get(local).ok_or(ErrorKind::NotFound)?;
        Ok(match &self.network {
            Network::Umad(disk) => {
                Box::new(Umad::register(disk.open_with(path, OFlag::O_RDWR | OFlag::O_NONBLOCK)?, agent)?)
            }
            Network::Simulated(subnet) => {
                let (id, _) = subnet
                    .fabric
                    .each_node()
                    .find(|(_, node)| Some(node.guid) == door.node_guid)
                    .ok_or(ErrorKind::NotFound)?;
                Box::new(Wire::new(subnet.clone(), PortRef(id, local.1), Faults::default()))
            }
        })
    }

    fn run<T>(
        &self,
        door: &Door,
        agent: Agent,
        progress: &Progress,
        job: impl FnOnce(&mut Session) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut settings = self.options.settings;
        settings.m_key = settings.m_key.or_else(|| umad::configured_m_key(&*self.files));
        if agent == Agent::Performance {
            // These travel on a data lane, which has flow control.
            settings.ceiling *= 2;
        }
        job(&mut Session::new(&mut *self.open(door, agent)?, settings, progress))
    }

    fn explain(&self, door: &Door, error: &io::Error) -> Gap {
        let name = &door.data.0;
        match error.raw_os_error() {
            _ if self.device_nodes.is_empty() => {
                Gap::new("ib_umad is not loaded, so no MADs can be sent", "Load it: modprobe ib_umad")
            }
            Some(EACCES) => Gap::new("only root can open the umad devices", RUN_AS_ROOT),
            Some(EPERM) => Gap::new(
                format!("the umad device of {name} is closed to this container or namespace"),
                "Run it on the host",
            ),
            Some(EPROTONOSUPPORT) => Gap::new(
                format!("{name} is a planarized NIC with no SMI device"),
                format!("Add one: rdma dev add smi0 type SMI parent {}", shell_word(name)),
            ),
            Some(EINVAL) => Gap::new(format!("{name} refuses SMPs, as a virtual function does"), "Run it on the host"),
            _ if error.kind() == ErrorKind::NotFound => {
                Gap::new(format!("{name} has no umad device under /dev/infiniband"), "In a container, pass it in")
            }
            _ => Gap::new(format!("{name}: {error}"), ""),
        }
    }

    /// Sweeps each distinct subnet once.
    pub fn sweep(
        &mut self,
        devices: &[RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        hops: Option<u8>,
        progress: &Progress,
    ) -> Result<Section<Fabric>> {
        let SweepOptions { device: chosen, port: chosen_port, .. } = self.options.clone();
        let ports = devices.iter().flat_map(|device| device.ports.iter().map(move |port| (device, port)));
        let is_chosen = |(device, port): &(&RdmaDevice, &RdmaPort)| {
            chosen.as_deref().is_none_or(|name| name == device.name.as_str())
                && chosen_port.is_none_or(|number| number == port.number)
        };
        let ports = ports.filter(is_chosen).collect_vec();
        if ports.is_empty() && (chosen.is_some() || chosen_port.is_some()) {
            bail!(
                "no local port fits -C and -P. The devices are: {}",
                devices.iter().take(16).map(|device| &device.name).join(", ")
            );
        }
        self.device_nodes = if ports.iter().all(|(_, port)| port.ethernet) {
            BTreeMap::new()
        } else {
            umad::device_nodes(&*self.files)
        };
        let (mut fabric, mut doors, mut gaps) = (Fabric::default(), Vec::<(Door, PortRef)>::new(), Vec::new());
        for &(device, port) in &ports {
            let partner =
                (!device.is_virtual() && !port.ethernet).then(|| counterpart(devices, device, port)).flatten();
            let reached = device
                .node_guid
                .and_then(|guid| fabric.each_node().find(|(_, node)| node.guid == guid))
                .map(|(id, _)| PortRef(id, port.number));
            let reached = reached.filter(|at| fabric.peer(*at).is_some() && !fabric.is_limited());
            let reason = if port.ethernet {
                "RoCE: Ethernet has no subnet to sweep".into()
            } else if chosen.is_none() && (device.is_virtual() || has_vf_ids(device.vendor_id, device.device_id)) {
                "a virtual function cannot send SMPs".into()
            } else if chosen.is_none() && nvswitch_managers.has_device(device) {
                "it manages the NVSwitches".into()
            } else if port.is_down() {
                "the port is down".into()
            } else if let Some((data, _)) = partner.filter(|_| !port.is_data_only() && chosen.is_none()) {
                format!("a plane of {}, of which only the first is swept", data.name)
            } else if let Some(at) = reached {
                fabric.origins.push(Origin { device: Some(device.name.clone()), at });
                "its subnet is swept already".into()
            } else {
                let own = (device.name.clone(), port.number);
                let other = partner.map_or(own.clone(), |(device, port)| (device.name.clone(), port.number));
                let (data, management) = if port.is_data_only() { (own, other) } else { (other, own) };
                let door = Door { data, management, node_guid: device.node_guid };
                let gap = match self.run(&door, Agent::Subnet, progress, |session| sweep::sweep(session, hops)) {
                    Ok(mut found) if !found.origins.is_empty() => {
                        found.origins[0].device = Some(door.data.0.clone());
                        fabric.merge(found);
                        doors.extend(fabric.origins.last().map(|origin| (door, origin.at)));
                        continue;
                    }
                    Ok(_) => Gap::new(
                        format!("{} itself does not answer SMPs", device.name),
                        "If the subnet has an M_Key, give it with -y",
                    ),
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error.into()),
                    Err(error) => self.explain(&door, &error),
                };
                gaps.push(gap.clone());
                gap.reason.to_string()
            };
            fabric.skipped.push(Skipped { device: device.name.clone(), port: port.number, reason: reason.into() });
        }
        let coverage = match gaps.into_iter().next() {
            gap if !doors.is_empty() => Coverage::partial_if(gap),
            Some(gap) => Coverage::Unavailable(gap),
            None if ports.is_empty() => Coverage::NotApplicable(Gap::new(
                "this host has no RDMA device",
                "If it has an adapter, load the driver: modprobe mlx5_ib",
            )),
            None if ports.iter().all(|(device, port)| port.ethernet || device.is_virtual())
                && ports.iter().any(|(_, port)| port.ethernet) =>
            {
                Coverage::NotApplicable(Gap::new(
                    "every RDMA port here is RoCE, and Ethernet has no subnet to sweep",
                    "",
                ))
            }
            None if ports.iter().all(|(device, port)| port.is_down() || device.is_virtual())
                && ports.iter().any(|(_, port)| port.is_down()) =>
            {
                Coverage::Unavailable(Gap::new("every local port is down", "Check the cables"))
            }
            None => Coverage::NotApplicable(Gap::new("no InfiniBand port here is up and can send SMPs", "")),
        };
        let section = Section::read_now(coverage, fabric);
        (self.fabric, self.doors) = (section.data.clone(), doors);
        Ok(section)
    }

    pub fn read_counters(&self, progress: &Progress) -> Result<Section<Vec<Arc<FabricSample>>>> {
        let mut sample = FabricSample { time: now(), ..FabricSample::default() };
        let (mut asked, mut gap) = (FxHashSet::default(), None);
        for (door, origin) in &self.doors {
            let mut agents = pma::reachable_agents(&self.fabric, *origin);
            agents.retain(|at| asked.insert(*at));
            match self.run(door, Agent::Performance, progress, |session| {
                pma::read(session, &self.fabric, &agents, &mut sample)
            }) {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error.into()),
                outcome => gap = gap.or(outcome.err().map(|error| self.explain(door, &error))),
            }
        }
        if self.doors.is_empty() {
            return Ok(Section::empty(Coverage::NotApplicable(Gap::new("no subnet was swept", ""))));
        } else if asked.is_empty() {
            return Ok(Section::empty(Coverage::Unavailable(Gap::new(
                "counters need Active links and LIDs, and there are none",
                "Start a subnet manager",
            ))));
        }
        sample.ports.sort_unstable_by_key(|counters| (counters.node, counters.port));
        sample.ports.shrink_to_fit();
        sample.silent = sample.silent.into_iter().sorted().dedup().collect();
        let silence = (!sample.silent.is_empty()).then(|| {
            let first = self.fabric.nodes.iter().filter(|node| sample.silent.binary_search(&node.guid).is_ok()).take(8);
            let names = first.map(|node| crate::model::graph::node_name(node, &Default::default())).join(", ");
            Gap::new(
                format!("{} gave no counters: {names}", counted(sample.silent.len(), "node")),
                "Check that the subnet manager has routed to them",
            )
        });
        Ok(match gap.or(silence) {
            Some(gap) if sample.ports.is_empty() => Section::empty(Coverage::Unavailable(gap)),
            gap => Section::read_now(Coverage::partial_if(gap), vec![Arc::new(sample)]),
        })
    }

    pub fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        let fabric = &self.fabric;
        let reaches = |(_, origin): &&(Door, PortRef)| {
            [from, to].iter().all(|end| pma::reachable_agents(fabric, *origin).contains(end))
        };
        let Some((door, origin)) = self.doors.iter().find(reaches) else { return Ok(None) };
        Ok(Some(self.run(door, Agent::Subnet, &Progress::default(), |session| {
            route::trace(session, fabric, *origin, from, to)
        })?))
    }
}
