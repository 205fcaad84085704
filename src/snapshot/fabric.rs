//! The InfiniBand subnets that the local ports reach.

use super::collector::Sources;
use super::{Area, Declaration, Part, Period, SectionId};
use crate::data::Section;
use crate::data::advice::ASK_FOR_FABRIC;
use crate::data::fabric::Fabric;
use anyhow::Result;
use serde::{Deserialize, Serialize};

pub type Data = Fabric;

pub(super) const DECLARATION: Declaration = Declaration {
    name: "subnet",
    area: Area::Fabric,
    paths: &[],
    needs: &[SectionId::Rdma],
    period: Period::OnRequest,
    usual: Part::sweep(None),
    thorough: Part::sweep(None),
    has_counters: false,
    progress_noun: Some("node"),
    ask_for: ASK_FOR_FABRIC,
    carry_over: None,
};

/// How far to sweep.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub hops: Option<u8>,
}

pub(super) fn read(sources: &Sources, options: Options) -> Result<Section<Data>> {
    match sources.live {
        Some(node) => node.sweep(
            &sources.known.rdma,
            &sources.nvswitch_managers(),
            options.hops,
        ),
        None => Ok(Section::default()),
    }
}
