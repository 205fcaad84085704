//! The verdict, the host, each GPU's path, and what could not be read.

use crate::data::counted;
use crate::report::host::{self, DeviceTable};
use crate::report::paths::{NARROWEST, PathTable};
use crate::report::table::mark;
use crate::report::{Analysis, Details, Table, Tone, findings};
use crate::snapshot::SectionId;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::screen::{Context, Reaction, Screen, jump_on_open, with_details};
use crate::tui::theme::{self, cell_span, shortened, span};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use std::sync::Arc;

pub struct Overview {
    paths: List<PathTable>,
    /// Shown on request, or on a host with no GPU.
    devices: List<DeviceTable>,
    wants_devices: bool,
}

impl Overview {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self {
            paths: List::new(PathTable::new(analysis.clone())),
            devices: List::new(DeviceTable::new(analysis.clone())),
            wants_devices: false,
        }
    }

    fn shows_devices(&self) -> bool {
        self.devices.table().count() > 0 && (self.wants_devices || self.paths.table().count() == 0)
    }
}

/// What could not be read, then the worst findings, in `height` lines.
fn attention(context: &Context, width: u16, height: usize) -> Vec<Line<'static>> {
    let (analysis, mut gaps) = (context.analysis, Details::default());
    for crate::snapshot::SectionStatus { name, coverage, .. } in analysis.model.snapshot.sections()
    {
        match (coverage.shortfall(), coverage.gap()) {
            (Some(gap), _) => gaps.text(format!("? {name}: {gap}"), Tone::Unknown),
            (_, Some(gap)) if !name.ends_with("counters") => {
                gaps.text(format!("· {name}: {}", gap.reason), Tone::Dim)
            }
            _ => {}
        }
    }
    let gaps = detail::lines(&gaps, width);
    let is_listed = |id: &str| id.ends_with(".unread");
    let problems = analysis
        .verdict
        .all()
        .take_while(|finding| finding.status.is_problem())
        .filter(|finding| !is_listed(finding.rule.id));
    let problems: Vec<_> = problems.take(height + 1).collect();
    let room = height.saturating_sub(gaps.len()).max(height / 2);
    let shown = problems.len().min(if problems.len() > room && room > 2 {
        room - 1
    } else {
        room
    });
    let line = |finding: &&crate::checks::Finding| {
        Line::from(vec![
            span(format!("{} ", mark(finding.status)), finding.status.into()),
            span(
                shortened(&finding.message, usize::from(width).saturating_sub(2)),
                Tone::Plain,
            ),
        ])
    };
    let more = (shown < problems.len() && shown < room)
        .then(|| Line::from(span("  More, with their fixes, on tab 5", Tone::Dim)));
    problems
        .iter()
        .take(shown)
        .map(line)
        .chain(more)
        .chain(gaps)
        .collect()
}

impl Screen for Overview {
    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.paths.set_table(PathTable::new(analysis.clone()));
        self.devices.set_table(DeviceTable::new(analysis.clone()));
    }

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let (model, shows_devices) = (&context.analysis.model, self.shows_devices());
        let count = if shows_devices {
            self.devices.table().count()
        } else {
            self.paths.table().count()
        };
        let is_loading = !model.snapshot.has_data();
        let [area, side] = with_details(area);
        let area = if count == 0 { area.union(side) } else { area };
        let width = area.width.saturating_sub(4);
        let verdict = match context.state.reading.is_empty() {
            false
                if is_loading
                    || context
                        .analysis
                        .verdict
                        .all()
                        .all(|finding| !finding.status.is_problem()) =>
            {
                span("Reading…", Tone::Dim)
            }
            _ => cell_span(findings::summary(&context.analysis.verdict)),
        };
        let facts = detail::lines(&host::overview(model), width);
        let list_height = if count > 0 {
            (count.min(16) as u16 + 3).min(area.height / 2 + 1)
        } else if model.snapshot.pci.coverage.has_data() || !context.is_live {
            0
        } else {
            5
        };
        let top_height = (facts.len() as u16 + 2).min(area.height / 3);
        let [top, middle, bottom] = Layout::vertical([
            Constraint::Length(top_height),
            Constraint::Length(list_height),
            Constraint::Fill(1),
        ])
        .areas(area);

        let inside = theme::pane(
            buffer,
            top,
            if model.snapshot.host.is_absent() {
                "Contents"
            } else {
                "Host"
            },
            &model
                .snapshot
                .imported
                .iter()
                .map(|format| format!("from {format}"))
                .next()
                .unwrap_or_default(),
        );
        theme::draw_lines(buffer, theme::padded(inside), facts);
        let empty = match shows_devices {
            true => self
                .devices
                .draw_pane(buffer, middle, &counted(count, "RDMA device")),
            false => self.paths.draw_pane(
                buffer,
                middle,
                &format!("From GPU to switch; {NARROWEST} is the narrowest hop"),
            ),
        };
        if let Some(inside) = empty {
            context.draw_absence(buffer, inside, SectionId::Pci);
        }
        let inside = theme::padded(theme::pane(buffer, bottom, "", ""));
        if bottom.height > 0 {
            buffer.set_line(
                bottom.x + 1,
                bottom.y,
                &Line::from(vec![
                    " ".into(),
                    verdict.patch_style(theme::BOLD.remove_modifier(ratatui::style::Modifier::DIM)),
                    " ".into(),
                ]),
                width,
            );
        }
        theme::draw_lines(
            buffer,
            inside,
            attention(context, inside.width, inside.height.into()),
        );
        if count > 0 {
            detail::draw_pane(buffer, side, &self.details());
        }
    }

    fn rows(&mut self) -> &mut dyn Rows {
        if self.shows_devices() {
            &mut self.devices
        } else {
            &mut self.paths
        }
    }

    fn act(&mut self, action: Action) -> Reaction {
        if action != Action::View {
            return jump_on_open(self.rows(), action, "");
        }
        self.wants_devices = !self.wants_devices;
        Reaction::Handled
    }

    fn hints(&self) -> Vec<(Action, &'static str)> {
        vec![
            (Action::Open, "open"),
            (Action::Details, "details"),
            (
                Action::View,
                if self.shows_devices() { "GPUs" } else { "NICs" },
            ),
            (Action::GoTo, "go to"),
            (Action::Refresh, "refresh"),
        ]
    }
}
