//! The JSON that commands print. Its keys are a promise to scripts; docs/formats.md lists them.

mod congestion;
mod counters;
mod fabric;
mod findings;
mod host;
mod paths;
mod pci;

pub use congestion::{congestion, parameters, plan};
pub use counters::counters;
pub use fabric::{RouteMethod, nodes, ports, route};
pub use findings::findings;
pub use host::host;
pub use paths::paths;
pub use pci::functions;

use crate::data::Text;
use crate::snapshot::Snapshot;
use serde::{Serialize, Serializer};

const VERSION: u32 = 1;

/// What should have been readable and was not.
#[derive(Serialize)]
pub(crate) struct SectionGap {
    /// Where several are compared, which one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub section: &'static str,
    pub reason: Text,
    pub remedy: Text,
}

/// One for each section that fell short.
pub(crate) fn gaps(snapshot: &Snapshot) -> Vec<SectionGap> {
    let mut gaps = Vec::new();
    for section in snapshot.sections() {
        if let Some(gap) = section.coverage.shortfall() {
            gaps.push(SectionGap {
                file: None,
                section: section.name,
                reason: gap.reason.clone(),
                remedy: gap.remedy.clone(),
            });
        }
    }
    gaps
}

#[derive(Serialize)]
struct Document<'a, B> {
    version: u32,
    #[serde(flatten)]
    body: B,
    gaps: &'a [SectionGap],
}

/// `body`'s fields, after the version and before what could not be read.
pub(crate) fn document(body: impl Serialize, gaps: &[SectionGap]) -> impl Serialize {
    Document {
        version: VERSION,
        body,
        gaps,
    }
}

/// A list that is made as it is written, since some have 270,000 items.
struct LazyList<F>(F);

impl<F: Fn() -> I, I: IntoIterator<Item: Serialize>> Serialize for LazyList<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// Likewise, an object, whose keys keep their order.
struct LazyObject<F>(F);

impl<F: Fn() -> I, I: IntoIterator<Item = (K, V)>, K: Serialize, V: Serialize> Serialize
    for LazyObject<F>
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0())
    }
}

/// A vendor's or a device's id, as in "0x15b3".
fn hex_id(id: u16) -> String {
    format!("{id:#06x}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_stands_between_the_version_and_the_gaps() {
        let body = LazyObject(|| [("z", LazyList(|| 1..3))]);
        let text = serde_json::to_string(&document(body, &[])).unwrap();
        assert_eq!(text, r#"{"version":1,"z":[1,2],"gaps":[]}"#);
    }
}
