//! The PCI tree.

use crate::data::PciAddress;
use crate::model::Role;
use crate::model::tree::Id;
use crate::report::paths::Path;
use crate::report::pci::{Fold, PciTable, of_interest, shown_parent};
use crate::report::{Analysis, Details, Table};
use crate::snapshot::SectionId;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, with_details};
use crate::tui::{detail, theme};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub struct Pci {
    analysis: Arc<Analysis>,
    list: List<PciTable>,
    /// What the user has opened or closed.
    folds: BTreeMap<PciAddress, bool>,
    shows_all: bool,
    /// What the table was built for: whether a filter was on. None after any other change.
    built: Option<bool>,
}

impl Pci {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        let list = List::new(PciTable::empty(analysis.clone()));
        Self {
            analysis: analysis.clone(),
            list,
            folds: BTreeMap::new(),
            shows_all: false,
            built: None,
        }
    }

    /// A filter searches the folded functions too.
    fn rebuild(&mut self) {
        let is_searching = self.list.is_narrowed();
        if self.built.replace(is_searching) == Some(is_searching) {
            return;
        }
        let (tree, verdict) = (&self.analysis.model.tree, &self.analysis.verdict);
        let mut wanted = of_interest(tree);
        let at_fault = tree.ids().filter(|id| {
            tree[*id].role().is_bridge()
                && verdict
                    .blaming(&crate::data::Subject::Pci(tree[*id].address))
                    .is_some()
        });
        wanted.extend(
            at_fault
                .flat_map(|id| tree.lineage(id))
                .collect::<BTreeSet<_>>(),
        );
        let shows_top =
            |id| is_searching || self.shows_all || wanted.is_empty() || wanted.contains(&id);
        let opens_itself = |id: Id| {
            tree[id].role().is_bridge()
                && (wanted.is_empty()
                    || tree.lineage(id).take(2).any(|near| wanted.contains(&near)))
        };
        let is_open = |id: Id| {
            is_searching
                || self
                    .folds
                    .get(&tree[id].address)
                    .copied()
                    .unwrap_or_else(|| opens_itself(id))
        };
        self.list
            .set_table(PciTable::new(self.analysis.clone(), shows_top, is_open));
    }

    fn selected(&mut self) -> Option<(Id, Fold)> {
        self.rebuild();
        self.list
            .selected()
            .map(|row| &self.list.table().rows[row])
            .map(|row| (row.id, row.fold))
    }

    fn fold(&mut self, id: Id, is_open: bool) {
        self.folds
            .insert(self.analysis.model.tree[id].address, is_open);
        self.built = None;
    }

    pub fn reveal(&mut self, id: Id) {
        let analysis = self.analysis.clone();
        let tree = &analysis.model.tree;
        std::iter::successors(shown_parent(tree, id), |above| shown_parent(tree, *above))
            .for_each(|above| self.fold(above, true));
        self.list.act(Action::Back);
        for _ in 0..2 {
            self.rebuild();
            if self.list.select(|table, row| table.rows[row].id == id) {
                return;
            }
            (self.shows_all, self.built) = (true, None);
        }
    }
}

impl Screen for Pci {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        (self.analysis, self.built) = (analysis.clone(), None);
        // The old table would keep the old subnet in memory for as long as this tab is hidden.
        self.list.set_table(PciTable::empty(analysis.clone()));
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let model = &context.analysis.model;
        let gpu = self
            .selected()
            .map(|(id, _)| id)
            .filter(|id| model.tree[*id].role() == Role::Gpu);
        self.list.table_mut().lit = gpu
            .map(|gpu| Path::of(model, gpu).functions)
            .unwrap_or_default();
        let [area, side] = with_details(area);
        let has_rows = self.list.table().count() > 0;
        let mut notes = Details::default();

        let worst = self
            .list
            .subject()
            .and_then(|subject| context.analysis.verdict.about(&subject).first().copied())
            .filter(|_| side.is_empty());
        worst
            .into_iter()
            .for_each(|finding| notes.text(&finding.message, finding.status.into()));
        let area = if has_rows { area } else { area.union(side) };
        let notes = detail::lines(&notes, area.width.saturating_sub(4));
        let title = if self.list.table().count() < model.tree.ids().len() && !self.shows_all {
            "PCI › GPUs and NICs"
        } else {
            "PCI"
        };
        let inside = theme::pane(buffer, area, title, &self.list.status());
        if !has_rows {
            return context.draw_absence(buffer, inside, SectionId::Pci);
        }
        let [list, below] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((notes.len() as u16).min(inside.height / 3)),
        ])
        .areas(inside);
        self.list.draw(buffer, list);
        theme::draw_lines(buffer, theme::padded(below), notes);
        if !side.is_empty() {
            detail::draw_pane(buffer, side, &self.list.details());
        }
    }

    fn rows(&mut self) -> &mut dyn Rows {
        self.rebuild();
        &mut self.list
    }

    fn act(&mut self, action: Action) -> Reaction {
        let selected = self.selected();
        match (action, selected) {
            (Action::View, _) => (self.shows_all, self.built) = (!self.shows_all, None),
            (Action::Back | Action::Open, Some((id, _))) if self.list.is_narrowed() => {
                self.reveal(id)
            }
            (Action::Right, Some((id, Fold::Closed))) => self.fold(id, true),
            (Action::Right, Some((_, Fold::Open))) => return self.list.act(Action::Down),
            (Action::Left, Some((id, Fold::Open))) => self.fold(id, false),
            (Action::Left, Some((id, _))) => {
                let parent = shown_parent(&self.analysis.model.tree, id);
                self.list
                    .select(|table, row| Some(table.rows[row].id) == parent);
                return Reaction::Handled;
            }
            _ => return Reaction::Ignored,
        }
        if !matches!(action, Action::Back | Action::Open) {
            self.list.pin();
        }
        Reaction::Handled
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Open, "details"),
            (Action::Filter, "filter"),
            (Action::NextProblem, "next problem"),
            (Action::View, if self.shows_all { "fewer" } else { "all" }),
        ]
    }
}
