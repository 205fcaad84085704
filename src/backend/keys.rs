//! The subnet's M_Keys, from the files that infiniband-diags and OpenSM keep, and a local port's P_Key.

use crate::data::{Guid, parse_hex, parse_integer};
use crate::files::Files;
use crate::mad::keys::{Keys, NamedPort};
use crate::snapshot::rdma::CLASS;
use itertools::Itertools;

const DIAGS_CONFIG: &str = "/etc/infiniband-diags/ibdiag.conf";
const OPENSM_CACHE: &str = "/var/cache/opensm";
/// The largest subnet's `neighbors` has about 12 MiB.
const CACHE_LIMIT: usize = 64 << 20;

const FULL_MEMBER: u16 = 0x8000;
const DEFAULT_PARTITION: u16 = 0x7fff;

fn configured_m_key(files: &dyn Files) -> Option<u64> {
    let text = files.read_text(DIAGS_CONFIG, 1 << 20).ok()?;
    let mut settings = text
        .lines()
        .filter_map(|line| line.split('#').next()?.split_once('='));
    parse_integer(settings.rfind(|(name, _)| name.trim() == "m_key")?.1.trim())
}

/// Each line of OpenSM's files has two words.
fn each_pair(files: &dyn Files, name: &str, mut take: impl FnMut(&str, &str) -> Option<()>) {
    let text = files
        .read_text(&format!("{OPENSM_CACHE}/{name}"), CACHE_LIMIT)
        .unwrap_or_default();
    for (first, second) in text
        .lines()
        .filter_map(|line| line.split_whitespace().next_tuple())
    {
        take(first, second);
    }
}

fn named_port(text: &str) -> Option<NamedPort> {
    let (guid, number) = text.split_once(':')?;
    Some(NamedPort {
        guid: Guid::new(parse_hex(guid)?),
        number: number.parse().ok()?,
    })
}

/// A port's own key from `guid2mkey`. Failing that, `m_key` in `ibdiag.conf`, or the key that most ports share.
pub fn m_keys(files: &dyn Files) -> Keys {
    let mut keys = Keys::default();
    each_pair(files, "guid2mkey", |guid, key| {
        // OpenSM writes the file on a subnet with no keys too.
        let key = parse_hex(key).filter(|key| *key != 0)?;
        keys.by_port
            .insert(Guid::new(parse_hex(guid)?), key)
            .map(drop)
    });
    if !keys.by_port.is_empty() {
        each_pair(files, "neighbors", |near, far| {
            keys.neighbours
                .insert(named_port(near)?, named_port(far)?.guid)
                .map(drop)
        });
    }
    let shared_key = || {
        let (key, count) = keys
            .by_port
            .values()
            .counts()
            .into_iter()
            .max_by_key(|(_, count)| *count)?;
        (count * 2 > keys.by_port.len()).then_some(*key)
    };
    keys.usual = configured_m_key(files).or_else(shared_key).unwrap_or(0);
    keys
}

/// A local port's place in the default partition, through which counters are read. Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Membership {
    Full {
        index: u16,
    },
    /// Other limited members will not answer it.
    Limited {
        index: u16,
    },
    Outside,
}

pub fn membership(files: &dyn Files, device: &str, port: u8) -> Membership {
    let folder = format!("{CLASS}/{device}/ports/{port}/pkeys");
    let entry = |index: u16| files.hex::<u16>(&folder, &index.to_string());
    // Where the table cannot be seen, the usual place is all there is to go by.
    if entry(0).is_none() {
        return Membership::Full { index: 0 };
    }
    let mut best = Membership::Outside;
    for (index, key) in (0..=u16::MAX).map_while(|index| Some((index, entry(index)?))) {
        if key == DEFAULT_PARTITION | FULL_MEMBER {
            return Membership::Full { index };
        } else if key == DEFAULT_PARTITION {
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
