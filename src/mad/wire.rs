//! The 256 bytes of a MAD, and how a request is addressed.

use super::attributes::{Counters, PmaAttribute, PortInfo, SmpAttribute};
use zerocopy::byteorder::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

// Management classes.
pub(super) const DIRECTED_SMP: u8 = 0x81;
pub(super) const PERFORMANCE: u8 = 0x04;
/// Of both classes.
pub(super) const CLASS_VERSION: u8 = 1;

/// The method of every request.
pub(crate) const GET: u8 = 0x01;
/// The method of every reply.
pub(crate) const GET_RESPONSE: u8 = 0x81;

/// In a directed SMP's status, marks the way back.
pub(crate) const RETURNING: u16 = 0x8000;
/// The status that asks for a retry.
pub(super) const BUSY: u16 = 1;

const BASE_VERSION: u8 = 1;
const PERMISSIVE_LID: u16 = 0xffff;
const MAX_HOPS: usize = 63;
/// In [`Mad::data`]. The path out starts at 64, and its entry 0 is unused.
const FIRST_EXIT: usize = 65;

/// A request or a reply. It can hold keys, so it has no `Debug`.
#[derive(Clone, FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
pub struct Mad {
    base_version: u8,
    pub(super) class: u8,
    class_version: u8,
    pub(crate) method: u8,
    pub(crate) status: U16,
    hop_pointer: u8,
    pub(crate) hop_count: u8,
    /// The kernel overwrites this half of the transaction id.
    kernel_tid: U32,
    pub(crate) tid: U32,
    pub(crate) attribute: U16,
    reserved: U16,
    pub(crate) modifier: U32,
    pub(crate) m_key: U64,
    source_lid: U16,
    destination_lid: U16,
    reserved2: [u8; 28],
    /// An SMP has 64 bytes of data here, then its path out and its path back.
    pub(crate) data: [u8; 192],
}

/// A directed route: the exit port at each hop. The empty one leads to the local node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route(Vec<u8>);

impl Route {
    /// One hop longer. None past the longest route that an SMP can hold.
    pub(crate) fn through(&self, port: u8) -> Option<Self> {
        (self.hops() < MAX_HOPS).then(|| Self([self.exits(), &[port]].concat()))
    }

    pub(crate) fn exits(&self) -> &[u8] {
        &self.0
    }

    pub fn hops(&self) -> usize {
        self.0.len()
    }
}

/// A Get, and the LID that it goes to.
#[derive(Clone)]
pub struct Request {
    pub lid: u16,
    pub mad: Mad,
}

impl Request {
    pub(super) fn directed(
        route: &Route,
        m_key: u64,
        attribute: SmpAttribute,
        modifier: u32,
    ) -> Self {
        let mut mad = Mad::get(DIRECTED_SMP, attribute as u16);
        mad.m_key = m_key.into();
        mad.modifier = modifier.into();
        mad.source_lid = PERMISSIVE_LID.into();
        mad.destination_lid = PERMISSIVE_LID.into();
        mad.hop_count = route.hops() as u8;
        mad.data[FIRST_EXIT..][..route.hops()].copy_from_slice(route.exits());
        Self {
            lid: PERMISSIVE_LID,
            mad,
        }
    }

    pub(super) fn performance(lid: u16, attribute: PmaAttribute, port: u8) -> Self {
        let mut mad = Mad::get(PERFORMANCE, attribute as u16);
        mad.view_mut::<Counters>().port = port;
        Self { lid, mad }
    }
}

impl Mad {
    fn get(class: u8, attribute: u16) -> Self {
        Self {
            base_version: BASE_VERSION,
            class,
            class_version: CLASS_VERSION,
            method: GET,
            attribute: attribute.into(),
            ..Self::new_zeroed()
        }
    }

    pub(crate) fn is_smp(&self) -> bool {
        self.class == DIRECTED_SMP
    }

    /// None in another class, where the same ids mean other things.
    pub(crate) fn smp_attribute(&self) -> Option<SmpAttribute> {
        if !self.is_smp() {
            return None;
        }
        SmpAttribute::from_repr(self.attribute.get())
    }

    /// None in another class.
    pub(crate) fn pma_attribute(&self) -> Option<PmaAttribute> {
        if self.class != PERFORMANCE {
            return None;
        }
        PmaAttribute::from_repr(self.attribute.get())
    }

    /// An SMP's route.
    pub(crate) fn exits(&self) -> &[u8] {
        &self.data[FIRST_EXIT..][..usize::from(self.hop_count).min(MAX_HOPS)]
    }

    /// The port whose counters are asked for. Both counter attributes have it in the same place.
    pub(crate) fn port_select(&self) -> u8 {
        self.view::<Counters>().port
    }

    /// The modifier without PortInfo's flag, which a node need not echo.
    pub(crate) fn bare_modifier(&self) -> u32 {
        self.modifier.get() & !PortInfo::WANTS_EXTENDED_SPEEDS
    }

    /// 0 if the request was served.
    pub(super) fn error_status(&self) -> u16 {
        self.status.get() & !RETURNING
    }

    pub(super) fn answers(&self, request: &Mad) -> bool {
        self.method == GET_RESPONSE
            && self.class == request.class
            && self.attribute == request.attribute
            && self.bare_modifier() == request.bare_modifier()
    }

    /// The data as an attribute.
    pub(crate) fn view<T: FromBytes + KnownLayout + Immutable>(&self) -> &T {
        let (attribute, _) =
            T::ref_from_prefix(&self.data).expect("attributes are unaligned and fit in a MAD");
        attribute
    }

    pub(crate) fn view_mut<T: FromBytes + IntoBytes + KnownLayout>(&mut self) -> &mut T {
        let (attribute, _) =
            T::mut_from_prefix(&mut self.data).expect("attributes are unaligned and fit in a MAD");
        attribute
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directed_request_has_the_bytes_of_the_wire() {
        let route = Route(vec![1, 33]);
        let request = Request::directed(&route, 0x77, SmpAttribute::PortInfo, 5);
        let bytes = request.mad.as_bytes();
        assert_eq!(bytes.len(), 256);
        assert_eq!(bytes[..8], [1, 0x81, 1, 1, 0, 0, 0, 2]);
        assert_eq!(bytes[16..24], [0, 0x15, 0, 0, 0, 0, 0, 5]);
        assert_eq!(bytes[31..36], [0x77, 0xff, 0xff, 0xff, 0xff]);
        assert_eq!(bytes[128..132], [0, 1, 33, 0]);
    }

    #[test]
    fn a_reply_need_not_echo_the_extended_speeds_flag() {
        let asked = Request::directed(&Route::default(), 0, SmpAttribute::PortInfo, 0x8000_0005);
        let mut reply = asked.mad.clone();
        assert!(!reply.answers(&asked.mad));
        reply.method = GET_RESPONSE;
        reply.modifier = 5.into();
        assert!(reply.answers(&asked.mad));
        reply.modifier = 6.into();
        assert!(!reply.answers(&asked.mad));
    }
}
