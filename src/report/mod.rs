//! Columns, rows and details, defined once for the explorer and the command line.

mod analysis;
pub mod congestion;
pub mod fabric;
pub mod findings;
pub mod host;
pub mod json;
pub mod paths;
pub mod pci;
pub mod table;
pub mod topo;
pub mod units;

pub use table::{Cell, Column, Table, Tone};

pub use analysis::{Analysis, Comparison};

/// A line of a detail pane.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Heading(String),
    Field(String, Cell),
    Text(Cell),
    /// To paste into a shell.
    Command(String),
}

/// Builds a detail pane, leaving out what is not known.
#[derive(Default)]
pub struct Details(pub Vec<Detail>);

impl Details {
    pub fn saying(text: impl Into<String>, tone: Tone) -> Self {
        let mut details = Self::default();
        details.text(text, tone);
        details
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Detail::Heading(text.into()));
    }

    pub fn field(&mut self, label: &str, value: Option<impl ToString>) {
        self.0.extend(
            value
                .map(|value| value.to_string())
                .filter(|text| !text.is_empty())
                .map(|text| Detail::Field(label.into(), text.into())),
        );
    }

    pub fn toned(&mut self, label: impl Into<String>, cell: Cell) {
        self.0.push(Detail::Field(label.into(), cell));
    }

    pub fn text(&mut self, text: impl Into<String>, tone: Tone) {
        self.0.push(Detail::Text(Cell::toned(text, tone)));
    }
}
