//! Runs the MAD jobs on each subnet, from the best local port on it.

use super::SweepOptions;
use super::local_ports::{self, Candidate, LocalPort};
use super::umad;
use crate::backend::keys::{self, Membership};
use crate::data::counters::FabricSample;
use crate::data::fabric::{Fabric, Origin, PortRef, PortState, Skipped};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::RdmaDevice;
use crate::data::{Coverage, Gap, Section, Text, counted, now};
use crate::files::{Disk, Files};
use crate::mad::keys::Keys;
use crate::mad::route::{self, Trace};
use crate::mad::umad::{Agent, Umad};
use crate::mad::{Egress, Progress, Session, Transport, pma, sweep};
use crate::model::graph::node_name;
use crate::sim::subnet::Subnet;
use crate::sim::wire::{Faults, Wire};
use anyhow::{Result, anyhow};
use itertools::Itertools;
use nix::fcntl::OFlag;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

pub enum Network {
    Umad(Arc<Disk>),
    Simulated(Arc<Subnet>),
}

/// A local port, and its place in the last sweep.
struct Attachment {
    port: LocalPort,
    at: PortRef,
}

pub struct Subnets {
    files: Arc<dyn Files>,
    network: Network,
    pub options: SweepOptions,
    device_nodes: BTreeMap<(Text, u8), String>,
    keys: Arc<Keys>,
    fabric: Arc<Fabric>,
    attachments: Vec<Attachment>,
}

/// What a sweep of every subnet has found so far.
#[derive(Default)]
struct Survey {
    fabric: Fabric,
    attachments: Vec<Attachment>,
    first_gap: Option<Gap>,
}

impl Survey {
    fn skip(&mut self, candidate: Candidate, reason: impl Into<Text>) {
        let device = candidate.device.name.clone();
        self.fabric.skipped.push(Skipped {
            device,
            port: candidate.port.number,
            reason: reason.into(),
        });
    }

    /// Where a whole sweep from another port has met this one.
    fn place_of(&self, port: &LocalPort) -> Option<PortRef> {
        let (id, _) = self
            .fabric
            .each_node()
            .find(|(_, node)| Some(node.guid) == port.node_guid)?;
        let at = PortRef::new(id, port.data.number);
        (self.fabric.peer(at).is_some() && !self.fabric.is_limited()).then_some(at)
    }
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
        }
    }

    fn open(&self, port: &LocalPort, agent: Agent) -> io::Result<Box<dyn Transport>> {
        let local = if agent == Agent::Subnet {
            &port.management
        } else {
            &port.data
        };
        let path = self
            .device_nodes
            .get(&(local.device.clone(), local.number))
            .ok_or(ErrorKind::NotFound)?;
        match &self.network {
            Network::Umad(disk) => Ok(Box::new(Umad::register(
                disk.open_with(path, OFlag::O_RDWR | OFlag::O_NONBLOCK)?,
                agent,
            )?)),
            Network::Simulated(subnet) => {
                let own_node = subnet
                    .fabric
                    .each_node()
                    .find(|(_, node)| Some(node.guid) == port.node_guid);
                let (id, _) = own_node.ok_or(ErrorKind::NotFound)?;
                Ok(Box::new(Wire::new(
                    subnet.clone(),
                    PortRef::new(id, local.number),
                    Faults::default(),
                )))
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
            let gap = Gap::new(
                "ib_umad is not loaded, so no MADs can be sent",
                "Load it: modprobe ib_umad",
            );
            return Err(JobError::Failed(gap));
        }
        let mut settings = self.options.settings;
        let needs_active = agent != Agent::Subnet;
        if needs_active {
            // These travel on a data lane, which has flow control.
            settings.ceiling *= 2;
        }
        let egress = Egress {
            number: port.management.number,
            guid: port.port_guid.unwrap_or_default(),
            needs_active,
        };
        let outcome = self.open(port, agent).and_then(|mut transport| {
            job(&mut Session::new(&mut *transport, settings, progress)
                .leaving_by(egress)
                .with_keys(self.keys.clone()))
        });
        outcome.map_err(|error| match error.kind() {
            ErrorKind::Interrupted => JobError::Cancelled(error),
            _ => JobError::Failed(port.explain(&error)),
        })
    }

    /// Sweeps each distinct subnet once.
    pub fn sweep(
        &mut self,
        devices: &[RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        hops: Option<u8>,
        progress: &Progress,
    ) -> Result<Section<Fabric>> {
        let candidates = local_ports::candidates(devices, &self.options)?;
        if candidates.iter().any(|candidate| !candidate.port.ethernet) {
            self.device_nodes = umad::device_nodes(&*self.files);
            let given_key = self.options.settings.m_key;
            self.keys =
                Arc::new(given_key.map_or_else(|| keys::m_keys(&*self.files), Keys::one_for_all));
        }
        let mut survey = Survey::default();
        for &candidate in &candidates {
            match candidate.qualify(devices, nvswitch_managers, self.options.device.is_some()) {
                Ok(port) => self.sweep_from(candidate, port, hops, progress, &mut survey)?,
                Err(reason) => survey.skip(candidate, reason),
            }
        }
        let coverage = match survey.first_gap {
            gap if !survey.attachments.is_empty() => Coverage::partial_if(gap),
            Some(gap) => Coverage::Unavailable(gap),
            None => local_ports::why_none_is_usable(&candidates),
        };
        let section = Section::read_now(coverage, survey.fabric);
        self.fabric = section.data.clone();
        self.attachments = survey.attachments;
        Ok(section)
    }

    fn sweep_from(
        &self,
        candidate: Candidate,
        port: LocalPort,
        hops: Option<u8>,
        progress: &Progress,
        survey: &mut Survey,
    ) -> Result<()> {
        if let Some(at) = survey.place_of(&port) {
            survey.fabric.origins.push(Origin {
                device: Some(port.data.device.clone()),
                at,
            });
            survey.attachments.push(Attachment { port, at });
            survey.skip(candidate, "its subnet is swept already");
            return Ok(());
        }
        let gap = match self.run(&port, Agent::Subnet, progress, |session| {
            sweep::sweep(session, hops)
        }) {
            Ok(found) if found.origins.is_empty() => port.explain_silence(),
            Ok(mut found) => {
                found.origins[0].device = Some(port.data.device.clone());
                survey.fabric.merge(found);
                survey
                    .attachments
                    .extend(survey.fabric.origins.last().map(|origin| Attachment {
                        port,
                        at: origin.at,
                    }));
                return Ok(());
            }
            Err(JobError::Failed(gap)) => gap,
            Err(JobError::Cancelled(error)) => return Err(error.into()),
        };
        survey.skip(candidate, gap.reason.clone());
        survey.first_gap.get_or_insert(gap);
        Ok(())
    }

    pub fn read_counters(&self, progress: &Progress) -> Result<Section<Vec<Arc<FabricSample>>>> {
        if self.attachments.is_empty() {
            return Ok(Section::empty(Coverage::NotApplicable(Gap::new(
                "no subnet was swept",
                "",
            ))));
        }
        let mut sample = FabricSample {
            time: now(),
            ..FabricSample::default()
        };
        let mut read = FxHashSet::default();
        let mut first_gap = None;
        for (membership, attachment) in self.attachments_by_membership() {
            // A better port has been on this subnet already.
            if read.contains(&attachment.at) {
                continue;
            }
            let mut agents = pma::reachable_agents(&self.fabric, attachment.at);
            agents.retain(|at| !read.contains(at));
            if agents.is_empty() {
                continue;
            }
            let gap = match self.read_agents(&attachment.port, membership, &agents, progress) {
                Ok(mut part) => {
                    let gap = self.explain_silent_nodes(&mut part, &attachment.port, membership);
                    sample.absorb(part);
                    read.extend(agents);
                    gap
                }
                Err(JobError::Failed(gap)) => Some(gap),
                Err(JobError::Cancelled(error)) => return Err(error.into()),
            };
            first_gap = first_gap.or(gap);
        }
        if sample.ports.is_empty() {
            return Ok(Section::empty(Coverage::Unavailable(
                first_gap.unwrap_or_else(|| self.explain_no_routes()),
            )));
        }
        sample
            .ports
            .sort_unstable_by_key(|counters| (counters.node, counters.port));
        sample.ports.shrink_to_fit();
        Ok(Section::read_now(
            Coverage::partial_if(first_gap),
            vec![Arc::new(sample)],
        ))
    }

    /// Full members of the default partition first.
    fn attachments_by_membership(&self) -> impl Iterator<Item = (Membership, &Attachment)> {
        let membership =
            |port: &LocalPort| keys::membership(&*self.files, &port.data.device, port.data.number);
        let with_membership = self
            .attachments
            .iter()
            .map(|attachment| (membership(&attachment.port), attachment));
        with_membership.sorted_by_key(|(membership, _)| *membership)
    }

    fn read_agents(
        &self,
        port: &LocalPort,
        membership: Membership,
        agents: &[PortRef],
        progress: &Progress,
    ) -> Result<FabricSample, JobError> {
        // With any other P_Key, each switch would count a violation and send a trap.
        let (Membership::Full { index } | Membership::Limited { index }) = membership else {
            return Err(JobError::Failed(Gap::new(
                format!(
                    "{} is not in the default partition, through which counters are read",
                    port.data.device
                ),
                "Run it on a host that is, such as the subnet manager's",
            )));
        };
        self.run(
            port,
            Agent::Performance { pkey_index: index },
            progress,
            |session| {
                let mut sample = FabricSample::default();
                pma::read(session, &self.fabric, agents, &mut sample).map(|()| sample)
            },
        )
    }

    fn explain_silent_nodes(
        &self,
        sample: &mut FabricSample,
        port: &LocalPort,
        membership: Membership,
    ) -> Option<Gap> {
        sample.silent.sort_unstable();
        sample.silent.dedup();
        if sample.silent.is_empty() {
            return None;
        }
        let silent = self
            .fabric
            .nodes
            .iter()
            .filter(|node| sample.silent.binary_search(&node.guid).is_ok());
        let names = silent
            .take(8)
            .map(|node| node_name(node, &Default::default()))
            .join(", ");
        let remedy = match membership {
            Membership::Limited { .. } => format!(
                "{} is a limited member of the default partition, which other limited members do not answer. Run it on a full member, such as the subnet manager's host",
                port.data.device
            ),
            _ => "Check that they are up, and that the subnet manager has routed to them".into(),
        };
        Some(Gap::new(
            format!(
                "{} gave no counters: {names}",
                counted(sample.silent.len(), "node")
            ),
            remedy,
        ))
    }

    fn explain_no_routes(&self) -> Gap {
        let mut ports = self.fabric.nodes.iter().flat_map(|node| &node.ports);
        if !ports.any(|port| {
            port.sm_lid != 0 || (port.number > 0 && port.state == Some(PortState::Active))
        }) {
            return Gap::new(
                "counters need Active links and LIDs, and there are none",
                "Start a subnet manager",
            );
        }
        let names = self
            .attachments
            .iter()
            .map(|attachment| &attachment.port.data.device)
            .join(", ");
        Gap::new(
            format!(
                "counters need a local port with an Active link, and there is none among {names}"
            ),
            "For the cause, run rdmascope check --hops all",
        )
    }

    pub fn trace(&self, from: PortRef, to: PortRef) -> Result<Option<Trace>> {
        // The tables are read by directed route, so our own link need not be Active. The way between the two must be.
        let is_known = |at: PortRef| self.fabric.port(at).is_some();
        if !is_known(from) || !is_known(to) {
            return Ok(None);
        }
        let routed = pma::reachable_agents(&self.fabric, from);
        let is_on_that_subnet = |attachment: &&Attachment| {
            let neighbour = self
                .fabric
                .peer(attachment.at)
                .map(|peer| PortRef::new(peer.node, 0));
            routed.contains(&attachment.at)
                || neighbour.is_some_and(|switch| routed.contains(&switch))
        };
        let Some(Attachment { port, at }) = self.attachments.iter().find(is_on_that_subnet) else {
            return Ok(None);
        };
        if !routed.contains(&from) || !routed.contains(&to) {
            return Ok(None);
        }
        let job = |session: &mut Session| route::trace(session, &self.fabric, *at, from, to);
        match self.run(port, Agent::Subnet, &Progress::default(), job) {
            Ok(trace) => Ok(Some(trace)),
            Err(JobError::Failed(gap)) => Err(anyhow!("{gap}")),
            Err(JobError::Cancelled(error)) => Err(error.into()),
        }
    }
}
