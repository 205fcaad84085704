//! Whether the NICs' address translation services suit the host's role.

use super::acs::is_hidden_by_hypervisor;
use crate::checks::Status;
use crate::checks::observation::Observations;
use crate::checks::rules::ATS_STATE;
use crate::data::pci::Fact;
use crate::model::layout::{LayoutKind, Mode};
use crate::model::tree::Id;
use crate::model::{Model, acs};
use itertools::Itertools;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(in crate::checks) enum AtsFault {
    Mixed {
        with: usize,
        without: usize,
    },
    /// Only the NICs' ATS says that the host runs virtual machines.
    RoleGuessed,
    Lacking,
    Unwanted,
    NotEnabled,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Ats,
    NoAts,
}

pub(super) fn judge(model: &Model, found: &mut Observations) {
    if is_hidden_by_hypervisor(model) {
        return;
    }
    let complexes = &model.layout.complexes;
    let first_nics = complexes
        .iter()
        .filter_map(|complex| complex.nics.first().copied());
    let all_nics = complexes
        .iter()
        .flat_map(|complex| complex.nics.iter().copied());
    match model.layout.kind {
        LayoutKind::Inline(Mode::Mixed) => observe_mixture(model, first_nics, found),
        LayoutKind::Inline(Mode::Virtualised) => judge_nics(model, first_nics, Need::Ats, found),
        LayoutKind::Inline(Mode::BareMetal) => judge_nics(model, first_nics, Need::NoAts, found),
        LayoutKind::Numa => judge_nics(model, all_nics, Need::NoAts, found),
        LayoutKind::General => judge_general_server(model, found),
        LayoutKind::DataDirect | LayoutKind::Inline(Mode::Unknown) => {}
    }
}

/// The smaller group is blamed.
fn observe_mixture(model: &Model, nics: impl Iterator<Item = Id>, found: &mut Observations) {
    let (with, without): (Vec<Id>, Vec<Id>) =
        nics.partition(|nic| model.tree[*nic].registers.ats.exists() == Some(true));
    let fault = AtsFault::Mixed {
        with: with.len(),
        without: without.len(),
    };
    let fewer = if with.len() < without.len() {
        with
    } else {
        without
    };
    found
        .add(&ATS_STATE, Status::Fail, fault)
        .blame_functions(fewer);
}

fn judge_general_server(model: &Model, found: &mut Observations) {
    let mut pairs = acs::near_pairs(model);
    pairs.retain(|pair| acs::is_virtualised(model, pair.gpu, pair.nic));
    if pairs
        .iter()
        .any(|pair| !acs::is_for_guests(model, &[pair.gpu, pair.nic]))
    {
        found.add(&ATS_STATE, Status::Note, AtsFault::RoleGuessed);
    }
    judge_nics(
        model,
        pairs.iter().map(|pair| pair.nic).unique(),
        Need::Ats,
        found,
    );
}

fn judge_nics(model: &Model, nics: impl Iterator<Item = Id>, need: Need, found: &mut Observations) {
    for nic in nics {
        let (status, fault) = match (model.tree[nic].registers.ats, need) {
            (Fact::Unknown, _) => continue,
            (Fact::Absent, Need::Ats) => (Status::Fail, AtsFault::Lacking),
            (Fact::Present(_), Need::NoAts) => (Status::Fail, AtsFault::Unwanted),
            (Fact::Present(false), Need::Ats) => (Status::Warn, AtsFault::NotEnabled),
            (Fact::Present(true), Need::Ats) | (Fact::Absent, Need::NoAts) => {
                found.judged(&ATS_STATE);
                continue;
            }
        };
        found
            .add(&ATS_STATE, status, fault)
            .blame_function(nic)
            .joined();
    }
}
