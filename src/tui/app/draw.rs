//! Puts a frame together.

use super::App;
use crate::data::Millis;
use crate::tui::{chrome, theme};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

const LEAST_WIDTH: u16 = 40;
const LEAST_HEIGHT: u16 = 10;

impl App {
    /// Returns where the cursor goes, if it shows.
    pub fn draw(&mut self, buffer: &mut Buffer, now: Millis) -> Option<Position> {
        self.context.now = now;
        let area = buffer.area;
        if area.width < LEAST_WIDTH || area.height < LEAST_HEIGHT {
            draw_too_small(buffer);
            return None;
        }
        let has_lost_devices = self.context.analysis.departures.devices().next().is_some();
        let line = Constraint::Length(1);
        let line_if_lost = Constraint::Length(has_lost_devices.into());
        let [header, tab_bar, gone, body, footer] =
            Layout::vertical([line, line, line_if_lost, Constraint::Fill(1), line]).areas(area);

        chrome::draw_header(buffer, header, &self.source_label, &self.context);
        chrome::draw_tabs(buffer, tab_bar, self.tabs.current());
        chrome::draw_gone(buffer, gone, &self.context);
        let breadcrumbs = self.tabs.stack().breadcrumbs();
        let view = self.tabs.view();
        view.draw(buffer, body, &breadcrumbs, &self.context);
        let mut cursor = self.draw_footer(buffer, footer);
        if let Some(page) = self.pages.last_mut() {
            page.draw(buffer, body);
            cursor = None;
        }
        self.theme.restrict(buffer);
        cursor
    }

    /// The prompt, with its cursor; or else the notice; or else the view's hints.
    fn draw_footer(&mut self, buffer: &mut Buffer, area: Rect) -> Option<Position> {
        if let Some(prompt) = &self.prompt {
            return Some(prompt.draw(buffer, area));
        }
        match &self.notice {
            Some(notice) => chrome::draw_notice(buffer, area, notice),
            None => chrome::draw_hints(buffer, area, &self.tabs.view().hints(&self.context)),
        }
        None
    }
}

fn draw_too_small(buffer: &mut Buffer) {
    let needs = format!("Needs {LEAST_WIDTH}x{LEAST_HEIGHT}.");
    let lines = ["Too small.", &needs, "q quits."].map(Line::from);
    theme::draw_lines(buffer, buffer.area, lines);
}
