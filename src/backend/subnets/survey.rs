//! Sweeps each distinct subnet once.

use super::{Attachment, JobError, Subnets};
use crate::backend::local_ports::{self, Candidate, LocalPort};
use crate::backend::{keys, umad};
use crate::data::fabric::{Fabric, Origin, PortRef, Skipped};
use crate::data::nvswitch::NvswitchManagers;
use crate::data::rdma::RdmaDevice;
use crate::data::{Coverage, Gap, Section};
use crate::mad::keys::Keys;
use crate::mad::umad::Agent;
use crate::mad::{Progress, sweep};
use anyhow::Result;
use std::fmt::Display;
use std::sync::Arc;

/// What the sweeps have found so far.
#[derive(Default)]
struct Survey {
    fabric: Fabric,
    attachments: Vec<Attachment>,
    first_gap: Option<Gap>,
}

impl Survey {
    fn skip(&mut self, candidate: Candidate, reason: impl Display) {
        log::debug!(
            "skipped {} port {}: {reason}",
            candidate.device.name,
            candidate.port.number
        );
        self.fabric.skipped.push(Skipped {
            device: candidate.device.name.clone(),
            port: candidate.port.number,
            reason: reason.to_string().into(),
        });
    }

    fn fail(&mut self, candidate: Candidate, gap: Gap) {
        self.skip(candidate, &gap.reason);
        self.first_gap.get_or_insert(gap);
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

    fn add_swept_port(&mut self, port: LocalPort, at: PortRef) {
        let device = Some(port.data.device.clone());
        self.fabric.origins.push(Origin { device, at });
        self.attachments.push(Attachment { port, at });
    }

    fn add_sweep(&mut self, port: LocalPort, mut found: Fabric) {
        found.origins[0].device = Some(port.data.device.clone());
        self.fabric.merge(found);
        if let Some(origin) = self.fabric.origins.last() {
            self.attachments.push(Attachment {
                port,
                at: origin.at,
            });
        }
    }

    fn coverage(&self, candidates: &[Candidate]) -> Coverage {
        if !self.attachments.is_empty() {
            return Coverage::partial_if(self.first_gap.clone());
        }
        match &self.first_gap {
            Some(gap) => Coverage::Unavailable(gap.clone()),
            None => local_ports::why_none_is_usable(candidates),
        }
    }
}

impl Subnets {
    pub fn sweep(
        &mut self,
        devices: &[RdmaDevice],
        nvswitch_managers: &NvswitchManagers,
        hops: Option<u8>,
        progress: &Progress,
    ) -> Result<Section<Fabric>> {
        let candidates = local_ports::candidates(devices, &self.options)?;
        if candidates.iter().any(|candidate| !candidate.port.ethernet) {
            self.find_device_nodes_and_keys();
        }
        let mut survey = Survey::default();
        let is_chosen_by_name = self.options.device.is_some();
        for &candidate in &candidates {
            match candidate.qualify(devices, nvswitch_managers, is_chosen_by_name) {
                Ok(port) => self.sweep_from(candidate, port, hops, progress, &mut survey)?,
                Err(reason) => survey.skip(candidate, reason),
            }
        }
        let coverage = survey.coverage(&candidates);
        // The timeline keeps the old copy of a subnet that has not changed, so this does too.
        if survey.fabric != *self.fabric {
            self.fabric = Arc::new(survey.fabric);
        }
        self.attachments = survey.attachments;
        Ok(Section {
            coverage,
            time: None,
            data: self.fabric.clone(),
        })
    }

    fn find_device_nodes_and_keys(&mut self) {
        self.device_nodes = umad::device_nodes(&*self.files);
        self.keys = Arc::new(match self.options.settings.m_key {
            Some(key) => Keys::one_for_all(key),
            None => keys::m_keys(&*self.files),
        });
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
            survey.add_swept_port(port, at);
            survey.skip(candidate, "its subnet is swept already");
            return Ok(());
        }
        match self.run(&port, Agent::Subnet, progress, |session| {
            sweep::sweep(session, hops)
        }) {
            Ok(found) if found.origins.is_empty() => survey.fail(candidate, port.explain_silence()),
            Ok(found) => survey.add_sweep(port, found),
            Err(JobError::Failed(gap)) => survey.fail(candidate, gap),
            Err(JobError::Cancelled(error)) => return Err(error.into()),
        }
        Ok(())
    }
}
