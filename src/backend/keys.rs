//! The subnet's M_Keys, from the files that infiniband-diags and OpenSM keep, and a local port's
//! P_Key.

use crate::data::{Guid, parse_hex, parse_integer};
use crate::files::Files;
use crate::mad::keys::{Keys, NamedPort};
use crate::snapshot::rdma::CLASS;
use itertools::Itertools;
use rustc_hash::FxHashMap;

const DIAGS_CONFIG: &str = "/etc/infiniband-diags/ibdiag.conf";
const CONFIG_LIMIT: usize = 1 << 20;
const GUID_TO_M_KEY: &str = "/var/cache/opensm/guid2mkey";
const NEIGHBORS: &str = "/var/cache/opensm/neighbors";
/// The largest subnet's `neighbors` has about 12 MiB.
const CACHE_LIMIT: usize = 64 << 20;

const FULL_MEMBER: u16 = 0x8000;
const DEFAULT_PARTITION: u16 = 0x7fff;

/// For a port that no file gives a key.
const NO_M_KEY: u64 = 0;

/// A port's own key from `guid2mkey`. Failing that, `m_key` in `ibdiag.conf`, or the key that most
/// ports share.
pub(super) fn m_keys(files: &dyn Files) -> Keys {
    let by_port = keys_by_port(files);
    let neighbours = if by_port.is_empty() {
        FxHashMap::default()
    } else {
        neighbours(files)
    };
    let usual = configured_m_key(files).or_else(|| majority_key(&by_port));
    Keys {
        usual: usual.unwrap_or(NO_M_KEY),
        by_port,
        neighbours,
    }
}

fn keys_by_port(files: &dyn Files) -> FxHashMap<Guid, u64> {
    let text = files
        .read_text(GUID_TO_M_KEY, CACHE_LIMIT)
        .unwrap_or_default();
    let mut keys = FxHashMap::default();
    for [guid, key] in word_pairs(&text) {
        // OpenSM writes the file on a subnet with no keys too.
        if let Some(key) = parse_hex(key)
            && key != NO_M_KEY
            && let Some(guid) = parse_hex(guid)
        {
            keys.insert(Guid::new(guid), key);
        }
    }
    keys
}

fn neighbours(files: &dyn Files) -> FxHashMap<NamedPort, Guid> {
    let text = files.read_text(NEIGHBORS, CACHE_LIMIT).unwrap_or_default();
    let mut neighbours = FxHashMap::default();
    for [near, far] in word_pairs(&text) {
        if let Some(near) = named_port(near)
            && let Some(far) = named_port(far)
        {
            neighbours.insert(near, far.guid);
        }
    }
    neighbours
}

/// Each line of OpenSM's files has two words.
fn word_pairs(text: &str) -> impl Iterator<Item = [&str; 2]> {
    text.lines()
        .filter_map(|line| line.split_whitespace().next_array())
}

/// As in `0x0002c90300a1b2c3:1`.
fn named_port(text: &str) -> Option<NamedPort> {
    let (guid, number) = text.split_once(':')?;
    Some(NamedPort {
        guid: Guid::new(parse_hex(guid)?),
        number: number.parse().ok()?,
    })
}

/// The last `m_key` that is set, outside comments.
fn configured_m_key(files: &dyn Files) -> Option<u64> {
    let text = files.read_text(DIAGS_CONFIG, CONFIG_LIMIT).ok()?;
    let (_, value) = text
        .lines()
        .filter_map(|line| line.split('#').next()?.split_once('='))
        .rfind(|(name, _)| name.trim() == "m_key")?;
    parse_integer(value.trim())
}

/// The key of more than half of the ports.
fn majority_key(by_port: &FxHashMap<Guid, u64>) -> Option<u64> {
    let counts = by_port.values().copied().counts();
    let (key, _) = counts
        .into_iter()
        .find(|(_, count)| count * 2 > by_port.len())?;
    Some(key)
}

/// A local port's place in the default partition, through which counters are read. Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Membership {
    Full {
        index: u16,
    },
    /// Other limited members will not answer it.
    Limited {
        index: u16,
    },
    Outside,
}

/// Looks through the port's P_Key table.
pub(super) fn membership(files: &dyn Files, device: &str, port: u8) -> Membership {
    let folder = format!("{CLASS}/{device}/ports/{port}/pkeys");
    let entry = |index: u16| files.hex::<u16>(&folder, &index.to_string());
    // Where the table cannot be seen, the usual place is all there is to go by.
    if entry(0).is_none() {
        return Membership::Full { index: 0 };
    }
    let mut best = Membership::Outside;
    for index in 0..=u16::MAX {
        let Some(key) = entry(index) else { break };
        if key == DEFAULT_PARTITION | FULL_MEMBER {
            return Membership::Full { index };
        }
        if key == DEFAULT_PARTITION {
            best = best.min(Membership::Limited { index });
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Memory;

    #[test]
    fn the_default_p_key_is_found_at_any_index() {
        let with = |table: &[&str]| {
            let mut files = Memory::default();
            for (index, key) in table.iter().enumerate() {
                files.put(&format!("{CLASS}/mlx5_0/ports/1/pkeys/{index}"), key);
            }
            membership(&files, "mlx5_0", 1)
        };
        assert_eq!(
            with(&["0x8001", "0x7fff", "0xffff"]),
            Membership::Full { index: 2 }
        );
        assert_eq!(
            with(&["0x8001", "0x7fff", "0x0000"]),
            Membership::Limited { index: 1 }
        );
        assert_eq!(with(&["0x8001", "0x0000"]), Membership::Outside);
        assert_eq!(with(&[]), Membership::Full { index: 0 });
    }

    #[test]
    fn only_a_key_that_most_ports_share_is_tried_on_the_others() {
        let usual_with = |cache: &str| {
            let mut files = Memory::default();
            files.put(GUID_TO_M_KEY, cache);
            m_keys(&files).usual
        };
        assert_eq!(usual_with("0x10 0xa1\n0x20 0xa1\n0x30 0xa2\n"), 0xa1);
        assert_eq!(usual_with("0x10 0xa1\n0x30 0xa2\n"), 0);
    }

    #[test]
    fn a_ports_own_key_comes_before_the_configured_one() {
        let mut files = Memory::default();
        files.put(
            "/var/cache/opensm/guid2mkey",
            "0x10 0x00a1\n\n0x20 0x00a2\n\n0x30 0x0000\n",
        );
        files.put(
            "/var/cache/opensm/neighbors",
            "0x10:1 0x20:7\n\n0x20:7 0x10:1\n",
        );
        assert_eq!(m_keys(&files).of(Guid::new(0x30)), 0);
        files.put(DIAGS_CONFIG, "m_key=0x77\n");
        let keys = m_keys(&files);
        assert_eq!(
            [0x10, 0x30].map(|guid| keys.of(Guid::new(guid))),
            [0xa1, 0x77]
        );
        assert_eq!(
            [1, 2].map(|number| keys.behind(NamedPort {
                guid: Guid::new(0x10),
                number
            })),
            [0xa2, 0x77]
        );
    }
}
