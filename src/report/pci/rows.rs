//! Lays the PCI tree out as rows, with the lines that join them.

use crate::model::Role;
use crate::model::tree::{Id, Tree};
use itertools::Itertools;
use std::collections::BTreeSet;

/// What a row hides.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Leaf,
    Open,
    Closed,
}

/// A function, where it is shown.
pub struct Row {
    pub id: Id,
    pub fold: Fold,
    /// The lines that join it to its parent.
    pub(super) branch: String,
}

/// Where a function is shown: under its bridge, or for a VF, under its PF.
pub fn shown_parent(tree: &Tree, id: Id) -> Option<Id> {
    let physical = tree
        .function(id)
        .physical_function
        .and_then(|address| tree.find(address))
        .filter(|physical| *physical < id);
    physical.or(tree[id].parent)
}

/// GPUs and NICs, and the bridges above them.
pub fn of_interest(tree: &Tree) -> BTreeSet<Id> {
    let devices = tree.having(|role| role.is_nic() || matches!(role, Role::Gpu | Role::DataDirect));
    devices
        .into_iter()
        .flat_map(|id| tree.lineage(id))
        .collect()
}

/// A function that has yet to get its row.
struct Pending {
    id: Id,
    branch: String,
    /// The lines that run on past it, with which its children's branches start.
    stem: String,
}

impl Pending {
    fn top(id: Id) -> Self {
        Self {
            id,
            branch: String::new(),
            stem: String::new(),
        }
    }

    fn child(&self, id: Id, is_last: bool) -> Self {
        let joint = if is_last { '└' } else { '├' };
        let onward = if is_last { ' ' } else { '│' };
        Self {
            id,
            branch: format!("{}{joint}", self.stem),
            stem: format!("{}{onward}", self.stem),
        }
    }
}

/// The trees that `shows_top` accepts, depth first, descending where `is_open`.
pub(super) fn list(
    tree: &Tree,
    shows_top: impl Fn(Id) -> bool,
    is_open: impl Fn(Id) -> bool,
) -> Vec<Row> {
    let mut by_parent = tree.ids().into_group_map_by(|id| shown_parent(tree, *id));
    let mut tops = by_parent.remove(&None).unwrap_or_default();
    tops.retain(|id| shows_top(*id));
    let mut stack = tops.into_iter().rev().map(Pending::top).collect_vec();
    let mut rows = Vec::new();
    while let Some(next) = stack.pop() {
        let fold = match by_parent.remove(&Some(next.id)) {
            None => Fold::Leaf,
            Some(children) if is_open(next.id) => {
                for child in children.iter().rev() {
                    stack.push(next.child(*child, children.last() == Some(child)));
                }
                Fold::Open
            }
            Some(_) => Fold::Closed,
        };
        rows.push(Row {
            id: next.id,
            fold,
            branch: next.branch,
        });
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_runs_on_only_to_a_later_sibling() {
        let top = Pending::top(0);
        assert_eq!(top.child(1, false).child(2, true).branch, "│└");
        assert_eq!(top.child(3, true).child(4, false).branch, " ├");
    }
}
