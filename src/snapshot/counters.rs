//! The counters of the subnet's ports.

use super::collector::Sources;
use super::{Area, Declaration, Part, Period, SectionId, Snapshot};
use crate::data::Section;
use crate::data::advice::ASK_FOR_ALL;
use crate::data::counters::FabricSample;
use anyhow::Result;
use std::sync::Arc;

/// The last two samples, oldest first.
pub type Data = Vec<Arc<FabricSample>>;

pub(super) const DECLARATION: Declaration = Declaration {
    name: "subnet counters",
    area: Area::Fabric,
    paths: &[],
    needs: &[SectionId::Fabric],
    period: Period::OnRequest,
    usual: Part::Counters,
    thorough: Part::Counters,
    has_counters: true,
    progress_noun: Some("port"),
    ask_for: ASK_FOR_ALL,
    carry_over: Some(keep_last_sample),
};

fn keep_last_sample(earlier: &Snapshot, newer: &mut Snapshot) {
    newer.counters.continue_from(&earlier.counters, 2);
}

pub(super) fn read(sources: &Sources) -> Result<Section<Data>> {
    match sources.live {
        Some(node) => node.read_counters(sources.now),
        None => Ok(Section::default()),
    }
}
