//! Runs the MAD jobs on each subnet, from the best local port on it.

mod counters;
mod survey;

use super::SweepOptions;
use super::local_ports::LocalPort;
use crate::data::Gap;
use crate::data::fabric::{Fabric, PortRef};
use crate::data::rdma::DevicePort;
use crate::files::{Disk, Files};
use crate::mad::keys::Keys;
use crate::mad::route::{self, Trace};
use crate::mad::umad::{Agent, Umad};
use crate::mad::{Egress, Progress, Session, Transport, pma};
use crate::sim::subnet::Subnet;
use crate::sim::wire::{Faults, Wire};
use anyhow::{Result, anyhow};
use nix::fcntl::OFlag;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

/// Where MADs go.
pub(super) enum Network {
    Umad(Arc<Disk>),
    Simulated(Arc<Subnet>),
}

/// A local port, and its place in the last sweep.
struct Attachment {
    port: LocalPort,
    at: PortRef,
}

/// Sweep first: counters are read, and routes traced, over what the last sweep found.
pub(super) struct Subnets {
    files: Arc<dyn Files>,
    network: Network,
    pub options: SweepOptions,
    device_nodes: BTreeMap<DevicePort, String>,
    keys: Arc<Keys>,
    fabric: Arc<Fabric>,
    attachments: Vec<Attachment>,
    /// None to read the counters of every port.
    pub counted_ports: Option<Vec<PortRef>>,
}

/// A cancelled job ends the whole fetch. Any other failure is a gap.
enum JobError {
    Cancelled(io::Error),
    Failed(Gap),
}

impl Subnets {
    pub fn new(files: Arc<dyn Files>, network: Network, options: SweepOptions) -> Self {
        Self {
            files,
            network,
            options,
            device_nodes: BTreeMap::new(),
            keys: Arc::default(),
            fabric: Arc::default(),
            attachments: Vec::new(),
            counted_ports: None,
        }
    }

    fn open(&self, port: &LocalPort, agent: Agent) -> io::Result<Box<dyn Transport>> {
        let local = if agent == Agent::Subnet {
            &port.management
        } else {
            &port.data
        };
        let device_node = self.device_nodes.get(local);
        let path = device_node.ok_or(ErrorKind::NotFound)?;
        log::debug!("sending MADs from {local}, through {path}");
        match &self.network {
            Network::Umad(disk) => {
                let descriptor = disk.open_with(path, OFlag::O_RDWR | OFlag::O_NONBLOCK)?;
                Ok(Box::new(Umad::register(descriptor, agent)?))
            }
            Network::Simulated(subnet) => {
                let mut nodes = subnet.fabric.each_node();
                let own_node = nodes.find(|(_, node)| Some(node.guid) == port.node_guid);
                let (id, _) = own_node.ok_or(ErrorKind::NotFound)?;
                let at = PortRef::new(id, local.number);
                Ok(Box::new(Wire::new(subnet.clone(), at, Faults::default())))
            }
        }
    }

    fn run<T>(
        &self,
        port: &LocalPort,
        agent: Agent,
        progress: &Progress,
        job: impl FnOnce(&mut Session) -> io::Result<T>,
    ) -> Result<T, JobError> {
        if self.device_nodes.is_empty() {
            return Err(JobError::Failed(Gap::new(
                "ib_umad is not loaded, so no MADs can be sent",
                "Load it: modprobe ib_umad",
            )));
        }
        let uses_data_lane = agent != Agent::Subnet;
        let mut settings = self.options.settings;
        if uses_data_lane {
            // It has flow control, which the management lane lacks.
            settings.ceiling *= 2;
        }
        let egress = Egress {
            number: port.management.number,
            guid: port.port_guid.unwrap_or_default(),
            needs_active: uses_data_lane,
        };
        let outcome = self.open(port, agent).and_then(|mut transport| {
            let session = Session::new(&mut *transport, settings, progress);
            job(&mut session.leaving_by(egress).with_keys(self.keys.clone()))
        });
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Interrupted => JobError::Cancelled(error),
            _ => JobError::Failed(port.explain(&error)),
        })
    }

    /// None unless the two are joined by Active links, on a subnet that a local port is on.
    pub fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        if self.fabric.port(from).is_none() || self.fabric.port(to).is_none() {
            return Ok(None);
        }
        let routed = pma::reachable_agents(&self.fabric, from);
        if !routed.contains(&from) || !routed.contains(&to) {
            return Ok(None);
        }
        let Some(start) = self.attachment_beside(&routed) else {
            return Ok(None);
        };
        let job = |session: &mut Session| route::trace(session, &self.fabric, start.at, from, to);
        match self.run(&start.port, Agent::Subnet, &Progress::default(), job) {
            Ok(trace) => Ok(Some(trace)),
            Err(JobError::Failed(gap)) => Err(anyhow!("{gap}")),
            Err(JobError::Cancelled(error)) => Err(error.into()),
        }
    }

    /// The tables are read by directed route, so our own link need not be Active.
    fn attachment_beside(&self, routed: &[PortRef]) -> Option<&Attachment> {
        self.attachments.iter().find(|attachment| {
            let switch = self
                .fabric
                .peer(attachment.at)
                .map(|peer| PortRef::new(peer.node, 0));
            routed.contains(&attachment.at) || switch.is_some_and(|switch| routed.contains(&switch))
        })
    }
}
