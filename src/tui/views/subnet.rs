//! The subnet's switches, hosts and links.

use super::node::{NodeView, common_hints, next_measure};
use crate::data::fabric::PortRef;
use crate::model::traffic::Measure;
use crate::report::fabric::{HostTable, LinkTable, SwitchTable};
use crate::report::{Analysis, Details, Tone};
use crate::snapshot::SectionId;
use crate::tui::context::Context;
use crate::tui::keys::Action;
use crate::tui::list::{List, Rows};
use crate::tui::place::Place;
use crate::tui::view::{Hint, Reaction, View, hint};
use crate::tui::{detail, theme};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use std::sync::Arc;
use strum::{Display, EnumCount, VariantArray};

#[derive(Clone, Copy, PartialEq, Display, EnumCount, VariantArray)]
enum Listing {
    Switches,
    Hosts,
    Links,
}

impl Listing {
    fn next(self) -> Self {
        Self::VARIANTS[(self as usize + 1) % Self::COUNT]
    }

    fn previous(self) -> Self {
        Self::VARIANTS[(self as usize + Self::COUNT - 1) % Self::COUNT]
    }
}

/// Three lists, of which one is shown. Enter opens a node.
pub struct Subnet {
    listing: Listing,
    switches: List<SwitchTable>,
    hosts: List<HostTable>,
    links: List<LinkTable>,
}

impl Subnet {
    pub fn new(analysis: &Arc<Analysis>) -> Self {
        Self {
            listing: Listing::Switches,
            switches: List::new(SwitchTable::new(analysis.clone())),
            hosts: List::new(HostTable::new(analysis.clone())),
            links: List::new(LinkTable::new(analysis.clone())),
        }
    }

    fn selected_port(&mut self) -> Option<PortRef> {
        match self.listing {
            Listing::Switches => {
                let row = self.switches.selected()?;
                Some(PortRef::new(self.switches.table().id(row), 0))
            }
            Listing::Hosts => self
                .hosts
                .selected()
                .map(|row| self.hosts.table().port(row)),
            Listing::Links => self.links.selected().map(|row| self.links.table().at(row)),
        }
    }

    /// Names every listing, and says what the links' figures are.
    fn title(&self, breadcrumbs: &str, context: &Context) -> String {
        let mut title = format!("{breadcrumbs} ›");
        for listing in Listing::VARIANTS {
            if *listing == self.listing {
                title += &format!(" [{listing}]");
            } else {
                title += &format!(" {listing}");
            }
        }
        if self.listing == Listing::Links && context.has_subnet_counters() {
            match context.model().traffic.interval() {
                Some(seconds) => title += &format!(" › rates over {seconds:.0} s"),
                None => title += " › totals",
            }
        }
        title
    }
}

impl View for Subnet {
    fn draw(&mut self, buffer: &mut Buffer, area: Rect, breadcrumbs: &str, context: &Context) {
        if context.model().snapshot.fabric.nodes.is_empty() {
            let inside = theme::pane(buffer, area, breadcrumbs, "");
            return context.draw_absence(buffer, inside, SectionId::Fabric);
        }
        let [main, side] = detail::split_off_side(area);
        let title = self.title(breadcrumbs, context);
        let empty = match self.listing {
            Listing::Switches => self.switches.draw_pane(buffer, main, &title),
            Listing::Hosts => self.hosts.draw_pane(buffer, main, &title),
            Listing::Links => self.links.draw_pane(buffer, main, &title),
        };
        if let Some(empty) = empty {
            let message = "The subnet has none. Press v for another view.";
            detail::draw_message(buffer, empty, &Details::saying(message, Tone::Dim));
        }
        if !side.is_empty() {
            detail::draw_pane(buffer, side, &self.details(context));
        }
    }

    fn hints(&self, context: &Context) -> Vec<Hint> {
        let mut hints = vec![hint(Action::Open, "open"), hint(Action::View, "view")];
        hints.extend(common_hints(context));
        hints
    }

    fn update(&mut self, analysis: &Arc<Analysis>) {
        let switches = SwitchTable::new(analysis.clone());
        let hosts = HostTable::new(analysis.clone());
        let links = LinkTable::new(analysis.clone());
        if self.switches.table().analysis.shares_subnet_with(analysis) {
            // Sorting a large subnet again would cost most of a frame.
            *self.switches.table_mut() = switches;
            *self.hosts.table_mut() = hosts;
            *self.links.table_mut() = links;
        } else {
            self.switches.set_table(switches);
            self.hosts.set_table(hosts);
            self.links.set_table(links);
        }
    }

    fn act(&mut self, action: Action, context: &Context) -> Reaction {
        match action {
            Action::View | Action::Right => self.listing = self.listing.next(),
            Action::Left => self.listing = self.listing.previous(),
            Action::Open => {
                if let Some(port) = self.selected_port() {
                    return NodeView::open(port, context);
                }
            }
            Action::Measure => return next_measure(context),
            _ => return Reaction::Ignored,
        }
        Reaction::Handled
    }

    fn list(&mut self) -> Option<&mut dyn Rows> {
        Some(match self.listing {
            Listing::Switches => &mut self.switches,
            Listing::Hosts => &mut self.hosts,
            Listing::Links => &mut self.links,
        })
    }

    fn reveal(&mut self, place: &Place, context: &Context) -> Reaction {
        match place {
            Place::Port(port) => NodeView::open(*port, context),
            _ => Reaction::Ignored,
        }
    }

    fn shows_counters(&self) -> bool {
        true
    }

    /// Ranks the links, and turns to them unless the user is inside a node.
    fn on_measure(&mut self, measure: Option<Measure>, is_on_top: bool) {
        match measure {
            Some(measure) => self.links.rank_by(LinkTable::column_of(measure)),
            None => self.links.sort_by(None),
        }
        if is_on_top {
            self.listing = Listing::Links;
        }
    }
}
