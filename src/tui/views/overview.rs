//! The verdict, the host, each GPU's path, and what could not be read.

use crate::checks::Finding;
use crate::data::counted;
use crate::report::host::{self, DeviceTable};
use crate::report::paths::{NARROWEST, PathTable};
use crate::report::{Analysis, Details, Table, Tone, findings, mark};
use crate::snapshot::{SectionId, Snapshot};
use crate::tui::context::Context;
use crate::tui::detail;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::tab::Tab;
use crate::tui::theme::{self, BOLD, BORDERS, UNDIMMED, cell_span, shortened, span};
use crate::tui::view::{Hint, Reaction, View, hint};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use std::sync::Arc;

const MOST_LIST_ROWS: usize = 16;
/// For saying why a live node has no list.
const ABSENCE_HEIGHT: u16 = 5;

/// Three panes: the host, a list of GPUs or RDMA devices, and what needs attention.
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

    fn row_count(&self) -> usize {
        if self.shows_devices() {
            self.devices.table().count()
        } else {
            self.paths.table().count()
        }
    }

    fn list_height(&self, whole_height: u16, context: &Context) -> u16 {
        match self.row_count() {
            0 if context.is_live && !context.model().snapshot.pci.coverage.has_data() => {
                ABSENCE_HEIGHT
            }
            0 => 0,
            count => {
                let with_titles = count.min(MOST_LIST_ROWS) as u16 + 1;
                (with_titles + BORDERS).min(whole_height / 2 + 1)
            }
        }
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, context: &Context) {
        let empty = if self.shows_devices() {
            let title = counted(self.row_count(), "RDMA device");
            self.devices.draw_pane(buffer, area, &title)
        } else {
            let title = format!("From GPU to switch; {NARROWEST} is the narrowest hop");
            self.paths.draw_pane(buffer, area, &title)
        };
        if let Some(empty) = empty {
            context.draw_absence(buffer, empty, SectionId::Pci);
        }
    }
}

impl View for Overview {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, _: &str, context: &Context) {
        let [main, side] = match self.row_count() {
            0 => [area, Rect::ZERO],
            _ => detail::split_off_side(area),
        };
        let facts = host::overview(context.model());
        let facts = detail::lines(&facts, theme::text_width(main.width));
        let [top, middle, bottom] = Layout::vertical([
            Constraint::Length((facts.len() as u16 + BORDERS).min(main.height / 3)),
            Constraint::Length(self.list_height(main.height, context)),
            Constraint::Fill(1),
        ])
        .areas(main);
        draw_host(buffer, top, &context.model().snapshot, facts);
        self.draw_list(buffer, middle, context);
        draw_attention(buffer, bottom, context);
        if !side.is_empty() {
            detail::draw_pane(buffer, side, &self.details(context));
        }
    }

    fn hints(&self, _: &Context) -> Vec<Hint> {
        let other_list = if self.shows_devices() { "GPUs" } else { "NICs" };
        vec![
            hint(Action::Open, "open"),
            hint(Action::Details, "details"),
            hint(Action::View, other_list),
            hint(Action::GoTo, "go to"),
            hint(Action::Refresh, "refresh"),
        ]
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        self.paths.set_table(PathTable::new(analysis.clone()));
        self.devices.set_table(DeviceTable::new(analysis.clone()));
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::Open => {
                let subject = self.list().and_then(|list| list.subject());
                Reaction::jump_to(subject, context.model())
            }
            Action::View => {
                self.wants_devices = !self.wants_devices;
                Reaction::Handled
            }
            _ => Reaction::Ignored,
        }
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        if self.shows_devices() {
            Some(&mut self.devices)
        } else {
            Some(&mut self.paths)
        }
    }
}

fn draw_host(buffer: &mut Buffer, area: Rect, snapshot: &Snapshot, facts: Vec<Line>) {
    let title = if snapshot.host.is_absent() {
        "Contents"
    } else {
        "Host"
    };
    let origin = match snapshot.imported.first() {
        Some(format) => format!("from {format}"),
        None => String::new(),
    };
    let inside = theme::pane(buffer, area, title, &origin);
    theme::draw_lines(buffer, theme::padded(inside), facts);
}

/// The worst findings, then what could not be read, in a frame whose title is the verdict.
fn draw_attention(buffer: &mut Buffer, area: Rect, context: &Context) {
    let inside = theme::padded(theme::pane(buffer, area, "", ""));
    if area.height > 0 {
        let verdict = verdict(context).patch_style(UNDIMMED.patch(BOLD));
        let title = Line::from(vec![" ".into(), verdict, " ".into()]);
        buffer.set_line(area.x + 1, area.y, &title, theme::text_width(area.width));
    }
    let gaps = detail::lines(&gaps(&context.model().snapshot), inside.width);
    let height = usize::from(inside.height);
    let room = height.saturating_sub(gaps.len()).max(height / 2);
    let problems = problem_lines(&context.analysis, inside.width, room);
    theme::draw_lines(buffer, inside, problems.into_iter().chain(gaps));
}

/// While anything is being read, only bad news is given.
fn verdict(context: &Context) -> Span<'static> {
    let verdict = &context.analysis.verdict;
    let worst = verdict.all().next();
    let has_bad_news = context.model().snapshot.has_data()
        && worst.is_some_and(|finding| finding.status.is_problem());
    if context.is_reading() && !has_bad_news {
        span("Reading…", Tone::Dim)
    } else {
        cell_span(findings::summary(verdict))
    }
}

/// What could not be read, and what does not apply here, unless that is only counters.
fn gaps(snapshot: &Snapshot) -> Details {
    let mut gaps = Details::default();
    for section in snapshot.sections() {
        let name = section.name;
        let is_counters = matches!(section.id, SectionId::Activity | SectionId::Counters);
        if let Some(gap) = section.coverage.shortfall() {
            gaps.text(format!("? {name}: {gap}"), Tone::Unknown);
        } else if let Some(gap) = section.coverage.gap()
            && !is_counters
        {
            gaps.text(format!("· {name}: {}", gap.reason), Tone::Dim);
        }
    }
    gaps
}

/// At most `room` lines. Findings about coverage are left to the list of gaps.
fn problem_lines(analysis: &Analysis, width: u16, room: usize) -> Vec<Line<'static>> {
    let mut lines: Vec<_> = analysis
        .verdict
        .all()
        .take_while(|finding| finding.status.is_problem())
        .filter(|finding| !finding.rule.is_about_coverage())
        .take(room + 1)
        .map(|finding| problem_line(finding, width))
        .collect();
    let has_more = lines.len() > room;
    lines.truncate(room);
    // One or two lines are better spent on findings than on saying that there are more.
    if has_more && room > 2 {
        let more = format!(
            "  More, with their fixes, on tab {}",
            Tab::Findings.number()
        );
        lines[room - 1] = span(more, Tone::Dim).into();
    }
    lines
}

fn problem_line(finding: &Finding, width: u16) -> Line<'static> {
    let mark = span(format!("{} ", mark(finding.status)), finding.status.into());
    let room = usize::from(width).saturating_sub(mark.width());
    let message = span(shortened(&finding.message, room), Tone::Plain);
    Line::from(vec![mark, message])
}
