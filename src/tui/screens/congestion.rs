//! The grid of parameters by NIC, the edits staged on it, and their effect.

use super::plots;
use crate::change::Plan;
use crate::change::congestion::{ALGORITHM_CAVEAT, WantedValues, lasting_commands};
use crate::data::{Millis, Text, counted};
use crate::model::activity::{History, SIGNALS};
use crate::model::parameters;
use crate::model::tunables::{Tunable, Tunables};
use crate::report::congestion::{ParameterTable, value_cell};
use crate::report::{Analysis, Cell, Detail, Details, Table, Tone};
use crate::snapshot::SectionId;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, WIDE};
use crate::tui::theme::{self, BOLD, SELECTED, shortened, span, style};
use itertools::Itertools;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use std::sync::Arc;
use unicode_width::UnicodeWidthStr;

pub struct Congestion {
    analysis: Arc<Analysis>,
    list: List<ParameterTable>,
    /// The selected NIC, by the kernel's name.
    device: Option<Text>,
    first_column: usize,
    hides_plots: bool,
    pub staged: WantedValues,
    /// The changes made in this run, and when.
    made: Vec<(Plan, Millis)>,
}

impl Congestion {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        let list = List::new(ParameterTable::new(analysis.clone()));
        Self {
            analysis: analysis.clone(),
            list,
            device: None,
            first_column: 0,
            hides_plots: false,
            staged: WantedValues::new(),
            made: Vec::new(),
        }
    }

    fn tunables(&self) -> &Tunables {
        &self.analysis.model.tunables
    }

    fn column(&self) -> usize {
        self.tunables()
            .devices
            .iter()
            .position(|device| Some(&device.parent) == self.device.as_ref())
            .unwrap_or(0)
    }

    /// Stays where it is if there is no such column.
    fn move_to(&mut self, column: Option<usize>) {
        if let Some(device) = column.and_then(|column| self.tunables().devices.get(column)) {
            self.device = Some(device.parent.clone());
        }
    }

    /// The parameter and NIC under the cursor.
    pub fn selected(&mut self) -> Option<(&String, &Tunable)> {
        let row = self.list.selected()?;
        Some((
            &self.tunables().names[row],
            self.tunables().devices.get(self.column())?,
        ))
    }

    pub fn reveal(&mut self, device: Option<usize>, parameter: Option<&str>) {
        self.move_to(device);
        let column = self.column();
        self.list.select(|table, row| {
            let (tunables, name) = (
                &table.analysis.model.tunables,
                &table.analysis.model.tunables.names[row],
            );
            parameter.map_or_else(
                || {
                    tunables
                        .odd_ones(name)
                        .iter()
                        .any(|odd| odd.device == column)
                },
                |wanted| wanted == name,
            )
        });
    }

    pub fn staged_count(&self) -> usize {
        self.staged.values().map(|values| values.len()).sum()
    }

    pub fn record(&mut self, plan: Plan, time: Millis) {
        self.made.push((plan, time));
    }

    fn cell(&self, device: &Tunable, name: &str, is_odd: bool) -> Cell {
        match self
            .staged
            .get(&device.parent)
            .and_then(|values| values.get(name))
        {
            Some(value) => Cell::toned(format!("→{value}"), Tone::Accent),
            None => value_cell(device, name, is_odd),
        }
    }

    /// Each NIC's column width.
    fn widths(&self) -> Vec<usize> {
        let Tunables { devices, names } = self.tunables();
        let widest = |device: &Tunable| {
            names
                .iter()
                .map(|name| self.cell(device, name, false).text.width().min(11) + 1)
                .max()
                .unwrap_or(0)
        };
        devices
            .iter()
            .map(|device| widest(device).max(device.label.width()) + 1)
            .collect()
    }

    fn name_width(&self) -> usize {
        self.tunables()
            .names
            .iter()
            .map(|name| name.width())
            .max()
            .unwrap_or(0)
            .clamp(9, 30)
    }

    fn draw_grid(&mut self, buffer: &mut Buffer, area: Rect) {
        if self.list.draw_if_filtered_away(buffer, area) {
            return;
        }
        let (window, selected_row) = (
            self.list.window(usize::from(area.height).saturating_sub(1)),
            self.list.selected(),
        );
        let rows = self.list.shown()[window].to_vec();
        let (widths, name_width, column) = (self.widths(), self.name_width(), self.column());
        let room = usize::from(area.width).saturating_sub(name_width + 2);
        let fitting_from = |first: usize| {
            widths[first..]
                .iter()
                .scan(0, |used, width| {
                    Some(std::mem::replace(used, *used + width) + width)
                })
                .take_while(|used| *used <= room)
                .count()
        };
        self.first_column = (self.first_column.min(column)..=column)
            .find(|first| first + fitting_from(*first) > column)
            .unwrap_or(column);
        let columns = self.first_column..self.first_column + fitting_from(self.first_column);
        let Tunables { devices, names } = self.tunables();
        let label = |index: usize| {
            Span::styled(
                format!("{:>1$}", devices[index].label, widths[index]),
                if index == column {
                    BOLD
                } else {
                    style(Tone::Dim)
                },
            )
        };
        let heading = span(
            format!(
                "{:name_width$}{}",
                "PARAMETER",
                if columns.start > 0 { "‹" } else { " " }
            ),
            Tone::Dim,
        );
        let more = (columns.end < devices.len()).then(|| span("›", Tone::Accent));
        let mut lines = vec![Line::from_iter(
            [heading]
                .into_iter()
                .chain(columns.clone().map(label))
                .chain(more),
        )];
        for row in rows.into_iter().map(|row| row as usize) {
            let (name, is_selected, odd) = (
                &names[row],
                Some(row) == selected_row,
                self.tunables().odd_ones(&names[row]),
            );
            let value = |index: usize| {
                let cell = self.cell(
                    &devices[index],
                    name,
                    odd.iter().any(|odd| odd.device == index),
                );
                let text = format!(
                    "{:>1$}",
                    shortened(&cell.text, widths[index] - 1),
                    widths[index] - 1
                );
                [
                    " ".into(),
                    Span::styled(
                        text,
                        if is_selected && index == column {
                            style(cell.tone).patch(SELECTED)
                        } else {
                            style(cell.tone)
                        },
                    ),
                ]
            };
            let title = Span::styled(
                format!("{:name_width$} ", shortened(name, name_width)),
                if is_selected {
                    BOLD.patch(style(Tone::Accent))
                } else {
                    style(Tone::Plain)
                },
            );
            lines.push(Line::from_iter(
                [title].into_iter().chain(columns.clone().flat_map(value)),
            ));
        }
        theme::draw_lines(buffer, area, lines);
    }

    fn draw_plots(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let Some(device) = self
            .tunables()
            .devices
            .get(self.column())
            .filter(|_| !area.is_empty())
        else {
            return;
        };
        let inside = theme::padded(theme::pane(
            buffer,
            area,
            &format!("Effect on {}", device.label),
            if self.made.is_empty() {
                ""
            } else {
                "┊ a change"
            },
        ));
        let samples = &self.analysis.model.snapshot.activity;
        let history = device
            .port
            .as_ref()
            .map(|port| History::of(samples, &port.device, port.number));
        let mut message = Details::default();
        match history.filter(|history| {
            SIGNALS
                .iter()
                .any(|signal| history.total(signal.counters).is_some())
        }) {
            Some(history) if samples.len() > 1 => {
                let touches = |(plan, _): &&(Plan, Millis)| {
                    plan.changes().any(|(step, _)| step.device == device.label)
                };
                return plots::draw(
                    buffer,
                    inside,
                    &history,
                    &self
                        .made
                        .iter()
                        .filter(touches)
                        .map(|(_, time)| *time)
                        .collect_vec(),
                );
            }
            Some(_) if context.is_live => message.text("Waiting for a second sample…", Tone::Dim),
            Some(_) => message.text(
                "This file holds one sample of the counters, and rates need two.",
                Tone::Dim,
            ),
            None => message.text("No counters were read for this NIC.", Tone::Dim),
        }
        theme::draw_lines(buffer, inside, detail::lines(&message, inside.width));
    }

    /// The selected parameter in two lines, for screens with no room for its details.
    fn gist(&mut self, width: u16) -> Vec<Line<'static>> {
        let mut gist = Details::default();
        if let Some((name, _)) = self.selected() {
            let known = parameters::named(name)
                .map(|known| format!("{} ({}, {})", known.meaning, known.unit, known.range_text()));
            gist.text(
                known.unwrap_or("This file is not known here".into()),
                Tone::Dim,
            );
        }
        detail::lines(&gist, width)
    }
}

impl Screen for Congestion {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.analysis = analysis.clone();
        self.list.set_table(ParameterTable::new(analysis.clone()));
        // An edit that has come true needs no staging.
        for device in &analysis.model.tunables.devices {
            self.staged
                .entry(device.parent.clone())
                .and_modify(|values| {
                    values.retain(|name, value| device.value(name) != Some(*value))
                });
        }
        let is_there = |parent: &Text| {
            analysis
                .model
                .tunables
                .devices
                .iter()
                .any(|device| device.parent == *parent)
        };
        self.staged
            .retain(|parent, values| !values.is_empty() && is_there(parent));
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let count = self.list.table().count();
        if count == 0 {
            let inside = theme::pane(buffer, area, "Congestion", "");
            return context.draw_absence(buffer, inside, SectionId::Congestion);
        }
        let plot_rows = SIGNALS.len() as u16 + 3;
        let is_wide = area.width >= WIDE && area.height >= 30;
        let below = if self.hides_plots || area.height < plot_rows + 8 {
            0
        } else if is_wide {
            plot_rows.max(area.height.saturating_sub(count as u16 + 3))
        } else {
            plot_rows
        };
        let [top, bottom] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(below)]).areas(area);
        let [grid, side] = Layout::horizontal([
            Constraint::Fill(1),
            Constraint::Length(if is_wide { 44 } else { 0 }),
        ])
        .areas(top);
        let title = match self.staged_count() {
            0 => "Congestion".into(),
            edits => format!(
                "Congestion › {} staged: a applies, x discards",
                counted(edits, "edit")
            ),
        };
        let inside = theme::padded(theme::pane(buffer, grid, &title, &self.list.status()));
        let [cells, gist] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(if is_wide || inside.height < 6 { 0 } else { 2 }),
        ])
        .areas(inside);
        self.draw_grid(buffer, cells);
        theme::draw_lines(buffer, gist, self.gist(gist.width));
        if is_wide {
            detail::draw_pane(buffer, side, &self.details());
        }
        self.draw_plots(buffer, bottom, context);
    }

    fn rows(&mut self) -> &mut dyn Rows {
        &mut self.list
    }

    fn details(&mut self) -> Details {
        let mut details = self.list.details();
        if let Some((name, device)) = self.selected() {
            details.heading(device.label.as_str());
            details.field("Also called", Some(device.aliases[1..].iter().join(", ")));
            details.field("File", device.values.get(name).map(|value| &value.path));
            if let Some(crate::data::congestion::Reading::Error(error)) =
                device.values.get(name).map(|value| &value.reading)
            {
                details.toned("Not read", Cell::toned(error.as_str(), Tone::Unknown));
            }
        }
        if let Some((plan, _)) = self.made.last() {
            details.heading("To keep the last change across a reboot");
            details.0.extend(
                lasting_commands(self.tunables(), plan)
                    .into_iter()
                    .map(Detail::Command),
            );
        }
        details.heading("Caveat");
        details.text(ALGORITHM_CAVEAT, Tone::Dim);
        details
    }

    fn act(&mut self, action: Action) -> Reaction {
        let column = match action {
            Action::Left => self.column().saturating_sub(1),
            Action::Right => self.column() + 1,
            Action::View => {
                self.hides_plots = !self.hides_plots;
                return Reaction::Handled;
            }
            Action::NextProblem | Action::PreviousProblem => {
                let reaction = self.list.act(action);
                let odd = self.list.selected().and_then(|row| {
                    self.tunables()
                        .odd_ones(&self.tunables().names[row])
                        .first()
                        .copied()
                });
                self.move_to(odd.map(|odd| odd.device));
                return reaction;
            }
            _ => return Reaction::Ignored,
        };
        self.move_to(Some(column));
        Reaction::Handled
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        let staged = if self.staged.is_empty() {
            &[][..]
        } else {
            &[(Action::Apply, "apply"), (Action::Discard, "discard")]
        };
        [
            &[(Action::Edit, "edit")],
            staged,
            &[
                (Action::Undo, "undo"),
                (Action::View, "plots"),
                (Action::Details, "details"),
                (Action::Filter, "filter"),
            ],
        ]
        .concat()
    }
}
