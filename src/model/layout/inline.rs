//! The inline layout: each NIC shares a ConnectX switch with its GPU.

use super::shared_switch::{SharedSwitch, SwitchPatterns};
use super::{Complex, Layout, LayoutKind, Mode, isolated, nvidia_gpus};
use crate::model::Role;
use crate::model::acs::Pattern;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;

/// Isolated, but with DT, which lets the NIC's translated requests go straight to the GPU.
const ISOLATED_BUT_FOR_ATS: Pattern = Pattern::literal("1x111x1");

/// The functions of one NIC, and the switch that they share with a GPU.
struct Card {
    nics: Vec<Id>,
    switch: SharedSwitch,
}

pub(super) fn recognise(tree: &Tree, virtualised: Option<bool>) -> Option<Layout> {
    let cards = cards_beside_gpus(tree);
    if cards.is_empty() {
        return None;
    }
    let mode = match virtualised {
        Some(true) => Mode::Virtualised,
        Some(false) => Mode::BareMetal,
        None => mode_shown_by(cards.iter().map(|card| has_ats(tree, card))),
    };
    let mut layout = Layout::of_kind(LayoutKind::Inline(mode));
    for Card { nics, switch } in cards {
        if let Some(patterns) = patterns(tree, mode, &switch) {
            switch.require(patterns, &mut layout.required);
        }
        layout.complexes.push(Complex {
            gpus: vec![switch.gpu],
            nics,
            ..Complex::default()
        });
    }
    for gpu in nvidia_gpus(tree) {
        if is_behind_connectx(tree, gpu) && layout.complex_of(gpu).is_none() {
            let reason = "it has no ConnectX NIC beside it on its switch, as the other GPUs do";
            layout.add_misfit(gpu, reason);
        }
    }
    Some(layout)
}

fn cards_beside_gpus(tree: &Tree) -> Vec<Card> {
    let nics_by_port = tree
        .with_role(Role::Connectx)
        .into_iter()
        .into_group_map_by(|nic| tree[*nic].parent);
    let mut cards = Vec::new();
    for nics in nics_by_port.into_values() {
        if let Ok(switch) = SharedSwitch::around(tree, nics[0]) {
            cards.push(Card { nics, switch });
        }
    }
    cards
}

/// None if that could not be read.
fn has_ats(tree: &Tree, card: &Card) -> Option<bool> {
    tree[card.nics[0]].registers.ats.exists()
}

fn mode_shown_by(ats_of_each_card: impl IntoIterator<Item = Option<bool>>) -> Mode {
    let Some(has_ats) = ats_of_each_card.into_iter().collect::<Option<Vec<bool>>>() else {
        return Mode::Unknown;
    };
    match has_ats.into_iter().all_equal_value() {
        Ok(true) => Mode::Virtualised,
        Ok(false) => Mode::BareMetal,
        Err(_) => Mode::Mixed,
    }
}

/// None while the host's role is not clear.
fn patterns(tree: &Tree, mode: Mode, switch: &SharedSwitch) -> Option<SwitchPatterns> {
    match mode {
        Mode::BareMetal => Some(SwitchPatterns {
            toward_partner: Pattern::DIRECT,
            toward_gpu: Pattern::DIRECT,
            root: Pattern::DIRECT,
        }),
        Mode::Virtualised => Some(SwitchPatterns {
            toward_partner: ISOLATED_BUT_FOR_ATS,
            toward_gpu: Pattern::ISOLATED,
            root: isolated(tree, switch.root),
        }),
        Mode::Mixed | Mode::Unknown => None,
    }
}

fn is_behind_connectx(tree: &Tree, gpu: Id) -> bool {
    tree.lineage(gpu)
        .any(|above| tree[above].role() == Role::ConnectxSwitch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mode_is_clear_only_if_every_card_is_read_and_all_agree() {
        assert_eq!(mode_shown_by([Some(true), Some(true)]), Mode::Virtualised);
        assert_eq!(mode_shown_by([Some(false), Some(false)]), Mode::BareMetal);
        assert_eq!(mode_shown_by([Some(true), Some(false)]), Mode::Mixed);
        assert_eq!(
            mode_shown_by([Some(true), Some(false), None]),
            Mode::Unknown
        );
    }
}
