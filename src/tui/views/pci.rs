//! The PCI tree.

use crate::data::{PciAddress, Subject};
use crate::model::Role;
use crate::model::tree::{Id, Tree};
use crate::report::paths::Path;
use crate::report::pci::{Fold, PciTable, of_interest, shown_parent};
use crate::report::{Analysis, Details, Table};
use crate::snapshot::SectionId;
use crate::tui::context::Context;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::place::Place;
use crate::tui::view::{Hint, Reaction, View, hint};
use crate::tui::{detail, theme};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Which functions the table holds.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Unfolded,
    /// A filter searches the folded functions too.
    Searched,
}

#[derive(Clone, Copy)]
struct Selection {
    id: Id,
    fold: Fold,
}

/// The tree around GPUs and NICs, or all of it, with branches that fold.
pub struct PciTree {
    analysis: Arc<Analysis>,
    list: List<PciTable>,
    /// Whether each function that the user has opened or closed is open.
    folds: BTreeMap<PciAddress, bool>,
    shows_all: bool,
    /// None if the table must be built again before it is used.
    built: Option<Extent>,
}

impl PciTree {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self {
            analysis: analysis.clone(),
            list: List::new(PciTable::empty(analysis.clone())),
            folds: BTreeMap::new(),
            shows_all: false,
            built: None,
        }
    }

    fn tree(&self) -> &Tree {
        &self.analysis.model.tree
    }

    fn rebuild_if_outdated(&mut self) {
        let extent = if self.list.is_narrowed() {
            Extent::Searched
        } else {
            Extent::Unfolded
        };
        if self.built == Some(extent) {
            return;
        }
        let table = match extent {
            Extent::Searched => PciTable::new(self.analysis.clone(), |_| true, |_| true),
            Extent::Unfolded => self.unfolded_table(),
        };
        self.list.set_table(table);
        self.built = Some(extent);
    }

    fn unfolded_table(&self) -> PciTable {
        let tree = self.tree();
        let notable = notable_functions(&self.analysis);
        let shows_top = |id| self.shows_all || notable.is_empty() || notable.contains(&id);
        let is_open = |id: Id| match self.folds.get(&tree[id].address) {
            Some(is_open) => *is_open,
            None => starts_open(tree, id, &notable),
        };
        PciTable::new(self.analysis.clone(), shows_top, is_open)
    }

    fn selection(&mut self) -> Option<Selection> {
        self.rebuild_if_outdated();
        let row = self.list.selected()?;
        let row = &self.list.table().rows[row];
        Some(Selection {
            id: row.id,
            fold: row.fold,
        })
    }

    /// False if the function is not in the table.
    fn select(&mut self, id: Id) -> bool {
        self.rebuild_if_outdated();
        self.list.select(|table, row| table.rows[row].id == id)
    }

    fn set_open(&mut self, id: Id, is_open: bool) {
        self.folds.insert(self.tree()[id].address, is_open);
        self.built = None;
    }

    fn set_shows_all(&mut self, shows_all: bool) {
        self.shows_all = shows_all;
        self.built = None;
    }

    /// Opens all that is above a function, drops the filter, and selects it.
    fn unfold_to(&mut self, id: Id) {
        let mut below = id;
        while let Some(above) = shown_parent(self.tree(), below) {
            self.set_open(above, true);
            below = above;
        }
        self.list.act(Action::Back);
        if !self.select(id) {
            self.set_shows_all(true);
            self.select(id);
        }
    }

    fn open_or_descend(&mut self, selection: Selection) -> Reaction {
        match selection.fold {
            Fold::Closed => {
                self.set_open(selection.id, true);
                self.list.pin();
                Reaction::Handled
            }
            Fold::Open => self.list.act(Action::Down),
            _ => Reaction::Ignored,
        }
    }

    fn close_or_ascend(&mut self, selection: Selection) {
        if selection.fold == Fold::Open {
            self.set_open(selection.id, false);
            self.list.pin();
        } else if let Some(parent) = shown_parent(self.tree(), selection.id) {
            self.select(parent);
        }
    }

    fn light_selected_gpus_path(&mut self) {
        let path = match self.selection() {
            Some(Selection { id, .. }) if self.tree()[id].role() == Role::Gpu => {
                Path::of(&self.analysis.model, id).functions
            }
            _ => Vec::new(),
        };
        self.list.table_mut().lit = path;
    }

    fn title(&self, breadcrumbs: &str) -> String {
        if self.shows_all || self.list.table().count() >= self.tree().ids().len() {
            breadcrumbs.into()
        } else {
            format!("{breadcrumbs} › GPUs and NICs")
        }
    }

    /// For a screen with no room for details: the selection's worst finding goes below the list.
    fn draw_over_finding(&mut self, buffer: &mut Buffer, area: Rect) {
        let mut note = Details::default();
        if let Some(subject) = self.list.subject()
            && let Some(worst) = self.analysis.verdict.about(&subject).first()
        {
            note.text(&worst.message, worst.status.into());
        }
        let lines = detail::lines(&note, theme::padded(area).width);
        let note_height = Constraint::Length((lines.len() as u16).min(area.height / 3));
        let [list, below] = Layout::vertical([Constraint::Fill(1), note_height]).areas(area);
        self.list.draw(buffer, list);
        theme::draw_lines(buffer, theme::padded(below), lines);
    }
}

impl View for PciTree {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        self.light_selected_gpus_path();
        let title = self.title(breadcrumbs);
        let status = self.list.status();
        if self.list.table().count() == 0 {
            let inside = theme::pane(buffer, area, &title, &status);
            return context.draw_absence(buffer, inside, SectionId::Pci);
        }
        let [main, side] = detail::split_off_side(area);
        let inside = theme::pane(buffer, main, &title, &status);
        if side.is_empty() {
            self.draw_over_finding(buffer, inside);
        } else {
            self.list.draw(buffer, inside);
            detail::draw_pane(buffer, side, &self.list.details());
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        vec![
            hint(Action::Open, "details"),
            hint(Action::Filter, "filter"),
            hint(Action::NextProblem, "next problem"),
            hint(Action::View, if self.shows_all { "fewer" } else { "all" }),
        ]
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.analysis = analysis.clone();
        // The old table would keep the old subnet in memory for as long as this tab is hidden.
        self.list.set_table(PciTable::empty(analysis.clone()));
        self.built = None;
    }

    fn act(&mut self, action: Action, _: &Context) -> Reaction {
        match (action, self.selection()) {
            (Action::View, _) => {
                self.list.pin();
                self.set_shows_all(!self.shows_all);
            }
            (Action::Back | Action::Open, Some(selection)) if self.list.is_narrowed() => {
                self.unfold_to(selection.id);
            }
            (Action::Right, Some(selection)) => return self.open_or_descend(selection),
            (Action::Left, Some(selection)) => self.close_or_ascend(selection),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        self.rebuild_if_outdated();
        Some(&mut self.list)
    }

    fn reveal(&mut self, place: &Place, _: &Context) -> Reaction {
        let Place::Function(id) = place else {
            return Reaction::Ignored;
        };
        self.unfold_to(*id);
        Reaction::Handled
    }

    fn sweeps_on_refresh(&self) -> bool {
        false
    }
}

/// GPUs, NICs and bridges at fault, with all that is above them.
fn notable_functions(analysis: &Analysis) -> BTreeSet<Id> {
    let tree = &analysis.model.tree;
    let mut notable = of_interest(tree);
    for id in tree.ids() {
        let subject = Subject::Pci(tree[id].address);
        if tree[id].role().is_bridge() && analysis.verdict.blaming(&subject).is_some() {
            notable.extend(tree.lineage(id));
        }
    }
    notable
}

/// A bridge does if it or its parent is notable, or if nothing is.
fn starts_open(tree: &Tree, id: Id, notable: &BTreeSet<Id>) -> bool {
    let mut itself_and_parent = tree.lineage(id).take(2);
    tree[id].role().is_bridge()
        && (notable.is_empty() || itself_and_parent.any(|near| notable.contains(&near)))
}
