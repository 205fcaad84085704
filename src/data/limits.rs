//! How much a snapshot from outside may hold. A few bytes of input can stand for a large record, so
//! a limit on a file's size does not bound memory.

use super::{Blob, config};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use std::marker::PhantomData;

/// Every address of one PCI domain.
pub(crate) const MOST_FUNCTIONS: usize = 1 << 16;
/// Five subnets, each with every LID in use.
pub(crate) const MOST_NODES: usize = 1 << 18;
/// Of all functions together. A real card has under 1 KiB.
const MOST_VPD: usize = 16 << 20;

/// The raw bytes of the PCI functions that have been read so far.
#[derive(Default)]
pub(crate) struct BlobTally {
    vpd_bytes: usize,
}

impl BlobTally {
    pub(crate) fn add(&mut self, config: Option<&Blob>, vpd: Option<&Blob>) -> Result<(), String> {
        if config.is_some_and(|config| config.len() > config::EXTENDED) {
            return Err("a function has more than 4 KiB of config space".into());
        }
        self.vpd_bytes += vpd.map_or(0, |vpd| vpd.len());
        if self.vpd_bytes > MOST_VPD {
            return Err(format!(
                "its VPD is over the limit of {} MiB",
                MOST_VPD >> 20
            ));
        }
        Ok(())
    }
}

/// Reads a list of at most `most` items, and stops at the first that `admit` refuses.
pub(crate) fn read_list<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
    most: usize,
    admit: impl FnMut(&T) -> Result<(), String>,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(ListVisitor {
        most,
        admit,
        item: PhantomData,
    })
}

struct ListVisitor<T, F> {
    most: usize,
    admit: F,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>, F: FnMut(&T) -> Result<(), String>> Visitor<'de>
    for ListVisitor<T, F>
{
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() == self.most {
                return Err(A::Error::custom(format!(
                    "a list is over the limit of {} items",
                    self.most
                )));
            }
            (self.admit)(&item).map_err(A::Error::custom)?;
            items.push(item);
        }
        Ok(items)
    }
}
