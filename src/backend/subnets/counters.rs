//! Reads the counters of each swept subnet once.

use super::{Attachment, JobError, Subnets};
use crate::backend::keys::{self, Membership};
use crate::data::counters::FabricSample;
use crate::data::fabric::{Port, PortRef, PortState};
use crate::data::{Coverage, Gap, Guid, Millis, Section, counted};
use crate::mad::umad::Agent;
use crate::mad::{Progress, pma};
use crate::model::{NameMap, node_name};
use crate::snapshot::counters::Data;
use anyhow::Result;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::sync::Arc;

const MOST_NAMED: usize = 8;

/// A local port, and its place in the partition through which counters are read.
struct Reader<'a> {
    attachment: &'a Attachment,
    membership: Membership,
}

impl Subnets {
    pub fn read_counters(&self, started: Millis, progress: &Progress) -> Result<Section<Data>> {
        if self.attachments.is_empty() {
            let gap = Gap::new("no subnet was swept", "");
            return Ok(Section::empty(Coverage::NotApplicable(gap)));
        }
        let mut sample = FabricSample {
            time: started,
            ..FabricSample::default()
        };
        let mut already_read = FxHashSet::default();
        let mut gaps = Vec::new();
        for reader in self.readers_best_first() {
            let agents = self.unread_agents(reader.attachment, &already_read);
            if agents.is_empty() {
                continue;
            }
            match self.read_agents(&reader, &agents, progress) {
                Ok(part) => {
                    gaps.extend(self.explain_silent_nodes(&part.silent, &reader));
                    sample.absorb(part);
                    already_read.extend(agents);
                }
                Err(JobError::Failed(gap)) => gaps.push(gap),
                Err(JobError::Cancelled(error)) => return Err(error.into()),
            }
        }
        let first_gap = gaps.into_iter().next();
        if sample.ports.is_empty() {
            let gap = first_gap.unwrap_or_else(|| self.explain_no_routes());
            return Ok(Section::empty(Coverage::Unavailable(gap)));
        }
        sample
            .ports
            .sort_unstable_by_key(|counters| (counters.node, counters.port));
        sample.ports.shrink_to_fit();
        Ok(Section::undated(
            Coverage::partial_if(first_gap),
            vec![Arc::new(sample)],
        ))
    }

    fn readers_best_first(&self) -> Vec<Reader<'_>> {
        let mut readers = Vec::new();
        for attachment in &self.attachments {
            let port = &attachment.port.data;
            let membership = keys::membership(&*self.files, &port.device, port.number);
            readers.push(Reader {
                attachment,
                membership,
            });
        }
        readers.sort_by_key(|reader| reader.membership);
        readers
    }

    fn unread_agents(&self, from: &Attachment, already_read: &FxHashSet<PortRef>) -> Vec<PortRef> {
        // A better port has been on this subnet already.
        if already_read.contains(&from.at) {
            return Vec::new();
        }
        let mut agents = pma::reachable_agents(&self.fabric, from.at);
        agents.retain(|at| !already_read.contains(at));
        if let Some(ports) = &self.counted_ports {
            agents.retain(|agent| ports.iter().any(|at| at.node == agent.node));
        }
        agents
    }

    fn read_agents(
        &self,
        reader: &Reader,
        agents: &[PortRef],
        progress: &Progress,
    ) -> Result<FabricSample, JobError> {
        let port = &reader.attachment.port;
        // With any other P_Key, each switch would count a violation and send a trap.
        let (Membership::Full { index } | Membership::Limited { index }) = reader.membership else {
            let device = &port.data.device;
            return Err(JobError::Failed(Gap::new(
                format!(
                    "{device} is not in the default partition, through which counters are read"
                ),
                "Run it on a host that is, such as the subnet manager's",
            )));
        };
        let mut sample = FabricSample::default();
        self.run(
            port,
            Agent::Performance { pkey_index: index },
            progress,
            |session| {
                pma::read(
                    session,
                    &self.fabric,
                    agents,
                    self.counted_ports.as_deref(),
                    &mut sample,
                )
            },
        )?;
        sample.silent.sort_unstable();
        sample.silent.dedup();
        Ok(sample)
    }

    /// `silent` is sorted.
    fn explain_silent_nodes(&self, silent: &[Guid], reader: &Reader) -> Option<Gap> {
        if silent.is_empty() {
            return None;
        }
        let nodes = self
            .fabric
            .nodes
            .iter()
            .filter(|node| silent.binary_search(&node.guid).is_ok());
        let names = nodes
            .take(MOST_NAMED)
            .map(|node| node_name(node, &NameMap::new()))
            .join(", ");
        let remedy = match reader.membership {
            Membership::Limited { .. } => format!(
                "{} is a limited member of the default partition, which other limited members do \
                 not answer. Run it on a full member, such as the subnet manager's host",
                reader.attachment.port.data.device
            ),
            _ => "Check that they are up, and that the subnet manager has routed to them".into(),
        };
        let reason = format!(
            "{} gave no counters: {names}",
            counted(silent.len(), "node")
        );
        Some(Gap::new(reason, remedy))
    }

    fn explain_no_routes(&self) -> Gap {
        let shows_a_manager = |port: &Port| {
            port.sm_lid != 0 || (port.number > 0 && port.state == Some(PortState::Active))
        };
        if !self
            .fabric
            .each_port()
            .any(|(_, port)| shows_a_manager(port))
        {
            return Gap::new(
                "counters need Active links and LIDs, and there are none",
                "Start a subnet manager",
            );
        }
        let devices = self
            .attachments
            .iter()
            .map(|each| &each.port.data.device)
            .join(", ");
        Gap::new(
            format!(
                "counters need a local port with an Active link, and there is none among {devices}"
            ),
            "For the cause, run rdmascope check --hops all",
        )
    }
}
