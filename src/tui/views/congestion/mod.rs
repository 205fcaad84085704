//! Congestion parameters by NIC, the edits staged on them, and their effect.

mod grid;
mod plots;

use crate::change::congestion::{ALGORITHM_CAVEAT, lasting_commands};
use crate::data::congestion::Reading;
use crate::data::{Text, counted};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use crate::report::congestion::ParameterTable;
use crate::report::{Analysis, Cell, Details, Table, Tone};
use crate::snapshot::SectionId;
use crate::tui::context::Context;
use crate::tui::edits::{EditRequest, Edits, Setting};
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::place::Place;
use crate::tui::view::{Hint, Reaction, View, hint};
use crate::tui::{detail, theme};
use grid::Grid;
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use std::sync::Arc;

/// From this height, a wide screen has the details beside the grid.
const TALL: u16 = 30;
const SIDE_WIDTH: u16 = 44;
/// The plots are left out if they would leave the grid less than this.
const LEAST_GRID_HEIGHT: u16 = 8;
const SUMMARY_HEIGHT: u16 = 2;
const LEAST_HEIGHT_FOR_SUMMARY: u16 = 6;

/// A grid with a row for each parameter and a column for each NIC, over the selected NIC's plots.
pub struct Congestion {
    list: List<ParameterTable>,
    /// By the kernel's name, so that it follows its NIC. None is the first.
    selected_nic: Option<Text>,
    /// The leftmost NIC in view.
    first_nic: usize,
    hides_plots: bool,
}

/// The parameter and NIC under the cursor.
struct Selection<'a> {
    parameter: &'a str,
    nic: &'a Tunable,
}

impl Congestion {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self {
            list: List::new(ParameterTable::new(analysis.clone())),
            selected_nic: None,
            first_nic: 0,
            hides_plots: false,
        }
    }

    fn tunables(&self) -> &Tunables {
        &self.list.table().analysis.model.tunables
    }

    /// The selected NIC's index among the tunables.
    fn nic(&self) -> usize {
        let is_selected = |nic: &Tunable| Some(&nic.parent) == self.selected_nic.as_ref();
        let position = self.tunables().devices.iter().position(is_selected);
        position.unwrap_or(0)
    }

    /// Stays where it is if there is no such NIC.
    fn select_nic(&mut self, index: usize) {
        if let Some(nic) = self.tunables().devices.get(index) {
            self.selected_nic = Some(nic.parent.clone());
        }
    }

    fn selection(&mut self) -> Option<Selection<'_>> {
        let row = self.list.selected()?;
        Some(Selection {
            parameter: self.list.table().name(row),
            nic: self.tunables().devices.get(self.nic())?,
        })
    }

    fn selected_setting(&mut self, edits: &Edits) -> Option<Setting> {
        let Selection { parameter, nic } = self.selection()?;
        Some(Setting {
            parameter: parameter.into(),
            device: nic.parent.clone(),
            device_label: nic.label.clone(),
            value: edits.staged_value(nic, parameter).or(nic.value(parameter)),
        })
    }

    /// Moves to a row with an odd value, and across to that value.
    fn find_odd_value(&mut self, action: Action) -> Reaction {
        let reaction = self.list.act(action);
        if let Some(row) = self.list.selected()
            && let Some(odd) = self.list.table().odd_values[row].first()
        {
            self.select_nic(odd.device);
        }
        reaction
    }

    /// On a large screen the plots take all that the grid does not need.
    fn plots_height(&self, whole_height: u16, is_large: bool) -> u16 {
        if self.hides_plots || whole_height < plots::LEAST_HEIGHT + LEAST_GRID_HEIGHT {
            return 0;
        }
        if !is_large {
            return plots::LEAST_HEIGHT;
        }
        let grid_height = self.list.table().count() as u16 + 1 + theme::BORDERS;
        plots::LEAST_HEIGHT.max(whole_height.saturating_sub(grid_height))
    }

    fn draw_grid(&mut self, buffer: &mut Buffer, area: Rect, edits: &Edits) {
        if self.list.draw_if_filtered_away(buffer, area) {
            return;
        }
        let below_titles = area.height.saturating_sub(1);
        let rows = self.list.rows_in_view(below_titles.into());
        let selected_row = self.list.selected();
        let grid = Grid::new(&self.list, edits, selected_row, self.nic());
        let nics = grid.nics_in_view(self.first_nic, area.width);
        theme::draw_lines(buffer, area, grid.lines(&rows, &nics));
        self.first_nic = nics.start;
    }

    /// For a screen with no room for details: the selected parameter's meaning goes below the grid.
    fn draw_grid_over_summary(&mut self, buffer: &mut Buffer, area: Rect, edits: &Edits) {
        let summary_height = Constraint::Length(SUMMARY_HEIGHT);
        let [grid, below] = Layout::vertical([Constraint::Fill(1), summary_height]).areas(area);
        self.draw_grid(buffer, grid, edits);
        if let Some(selection) = self.selection() {
            let summary = Details::saying(summary(selection.parameter), Tone::Dim);
            theme::draw_lines(buffer, below, detail::lines(&summary, below.width));
        }
    }
}

impl View for Congestion {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        if self.list.table().count() == 0 {
            let inside = theme::pane(buffer, area, breadcrumbs, "");
            return context.draw_absence(buffer, inside, SectionId::Congestion);
        }
        let is_large = area.width >= detail::WIDE && area.height >= TALL;
        let plots_height = Constraint::Length(self.plots_height(area.height, is_large));
        let side_width = Constraint::Length(if is_large { SIDE_WIDTH } else { 0 });
        let [top, bottom] = Layout::vertical([Constraint::Fill(1), plots_height]).areas(area);
        let [main, side] = Layout::horizontal([Constraint::Fill(1), side_width]).areas(top);

        let title = title(breadcrumbs, &context.edits);
        let inside = theme::padded(theme::pane(buffer, main, &title, &self.list.status()));
        if is_large || inside.height < LEAST_HEIGHT_FOR_SUMMARY {
            self.draw_grid(buffer, inside, &context.edits);
        } else {
            self.draw_grid_over_summary(buffer, inside, &context.edits);
        }
        if is_large {
            detail::draw_pane(buffer, side, &self.details(context));
        }
        if let Some(nic) = self.tunables().devices.get(self.nic()) {
            plots::draw_pane(buffer, bottom, nic, context);
        }
    }

    fn hints(&self, context: &Context) -> Vec<Hint> {
        let mut hints = vec![hint(Action::Edit, "edit")];
        if context.edits.staged_count() > 0 {
            hints.push(hint(Action::Apply, "apply"));
            hints.push(hint(Action::Discard, "discard"));
        }
        hints.extend([
            hint(Action::Undo, "undo"),
            hint(Action::View, "plots"),
            hint(Action::Details, "details"),
            hint(Action::Filter, "filter"),
        ]);
        hints
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let shown = &self.list.table().analysis.model.tunables;
        if Arc::ptr_eq(shown, &analysis.model.tunables) {
            self.list.table_mut().analysis = analysis.clone();
        } else {
            self.list.set_table(ParameterTable::new(analysis.clone()));
        }
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Left => self.select_nic(self.nic().saturating_sub(1)),
            Action::Right => self.select_nic(self.nic() + 1),
            Action::View => self.hides_plots = !self.hides_plots,
            Action::NextProblem | Action::PreviousProblem => return self.find_odd_value(action),
            Action::Open | Action::Edit => {
                let setting = self.selected_setting(&context.edits);
                return Reaction::Edit(EditRequest::Start(setting));
            }
            Action::Apply => return Reaction::Edit(EditRequest::Apply),
            Action::Discard => return Reaction::Edit(EditRequest::Discard),
            Action::Undo => return Reaction::Edit(EditRequest::Undo),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(&mut self.list)
    }

    fn details(&mut self, context: &Context) -> Details {
        let mut details = self.list.details();
        if let Some(selection) = self.selection() {
            describe_file(&mut details, &selection);
        }
        if let Some(plan) = context.edits.last_change() {
            details.heading("To keep the last change across a reboot");
            for command in lasting_commands(self.tunables(), plan) {
                details.command(command);
            }
        }
        details.heading("Caveat");
        details.text(ALGORITHM_CAVEAT, Tone::Dim);
        details
    }

    /// A NIC is shown at its first odd value, if it has one.
    fn reveal(&mut self, place: &Place, _: &Context) -> Reaction {
        match place {
            Place::ParametersOf(nic) => {
                self.select_nic(*nic);
                self.list
                    .select(|table, row| grid::is_odd(table, row, *nic));
            }
            Place::Parameter(name) => {
                self.list.select(|table, row| table.name(row) == name);
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn watches(&self) -> Option<SectionId> {
        Some(SectionId::Congestion)
    }

    fn sweeps_on_refresh(&self) -> bool {
        false
    }
}

fn title(breadcrumbs: &str, edits: &Edits) -> String {
    match edits.staged_count() {
        0 => breadcrumbs.into(),
        count => {
            let edits = counted(count, "edit");
            format!("{breadcrumbs} › {edits} staged: a applies, x discards")
        }
    }
}

fn summary(parameter: &str) -> String {
    match parameters::named(parameter) {
        Some(known) => format!("{} ({}, {})", known.meaning, known.unit, known.range_text()),
        None => "This file is not known here".into(),
    }
}

fn describe_file(details: &mut Details, selection: &Selection) {
    let nic = selection.nic;
    details.heading(nic.label.as_str());
    details.value("Also called", nic.aliases[1..].iter().join(", "));
    let Some(file) = nic.values.get(selection.parameter) else {
        return;
    };
    details.value("File", &file.path);
    if let Reading::Error(error) = &file.reading {
        details.toned("Not read", Cell::toned(error.as_str(), Tone::Unknown));
    }
}
