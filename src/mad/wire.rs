//! The 256 bytes of a MAD, and how a request is addressed.

use zerocopy::byteorder::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

pub const DIRECTED_SMP: u8 = 0x81;
pub const PERFORMANCE: u8 = 0x04;
pub const GET: u8 = 0x01;
pub const GET_RESPONSE: u8 = 0x81;
pub const PERMISSIVE_LID: u16 = 0xffff;
pub const MAX_HOPS: usize = 63;
/// In a directed SMP's status, marks the way back.
pub const RETURNING: u16 = 0x8000;
pub const BUSY: u16 = 1;

#[derive(Clone, FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
pub struct Mad {
    pub base_version: u8,
    pub class: u8,
    pub class_version: u8,
    pub method: u8,
    pub status: U16,
    pub hop_pointer: u8,
    pub hop_count: u8,
    /// The kernel overwrites this half of the transaction id.
    pub kernel_tid: U32,
    pub tid: U32,
    pub attribute: U16,
    reserved: U16,
    pub modifier: U32,
    pub m_key: U64,
    source_lid: U16,
    destination_lid: U16,
    reserved2: [u8; 28],
    /// An SMP has 64 bytes of data here, then its path out and its path back.
    pub data: [u8; 192],
}

/// The exit port at each hop.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route(Vec<u8>);

impl Route {
    /// None past the longest route that an SMP can hold.
    pub fn through(&self, port: u8) -> Option<Self> {
        (self.0.len() < MAX_HOPS).then(|| Self([&self.0[..], &[port]].concat()))
    }

    pub fn exits(&self) -> &[u8] {
        &self.0
    }

    pub fn hops(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone)]
pub struct Request {
    pub lid: u16,
    pub mad: Mad,
}

impl Request {
    fn get(class: u8, lid: u16, attribute: u16) -> Self {
        let mut mad = Mad::new_zeroed();
        (mad.base_version, mad.class, mad.class_version, mad.method) = (1, class, 1, GET);
        mad.attribute = attribute.into();
        Self { lid, mad }
    }

    pub fn directed(route: &Route, m_key: u64, attribute: u16, modifier: u32) -> Self {
        let mut request = Self::get(DIRECTED_SMP, PERMISSIVE_LID, attribute);
        let mad = &mut request.mad;
        mad.m_key = m_key.into();
        mad.modifier = modifier.into();
        (mad.source_lid, mad.destination_lid) = (PERMISSIVE_LID.into(), PERMISSIVE_LID.into());
        mad.hop_count = route.hops() as u8;
        mad.data[65..][..route.hops()].copy_from_slice(route.exits());
        request
    }

    pub fn performance(lid: u16, attribute: u16, port: u8) -> Self {
        let mut request = Self::get(PERFORMANCE, lid, attribute);
        request.mad.data[1] = port;
        request
    }
}

impl Mad {
    pub fn exits(&self) -> &[u8] {
        &self.data[65..][..usize::from(self.hop_count).min(MAX_HOPS)]
    }

    pub fn error_status(&self) -> u16 {
        self.status.get() & !RETURNING
    }

    pub fn answers(&self, request: &Mad) -> bool {
        // Bit 31 of PortInfo's modifier is a flag, which a node need not echo.
        let same_modifier = (self.modifier.get() ^ request.modifier.get()) << 1 == 0;
        self.method == GET_RESPONSE
            && self.class == request.class
            && self.attribute == request.attribute
            && same_modifier
    }

    /// The data as an attribute.
    pub fn view<T: FromBytes + KnownLayout + Immutable>(&self) -> &T {
        T::ref_from_prefix(&self.data)
            .expect("attributes are unaligned and fit in a MAD")
            .0
    }

    pub fn view_mut<T: FromBytes + IntoBytes + KnownLayout>(&mut self) -> &mut T {
        T::mut_from_prefix(&mut self.data)
            .expect("attributes are unaligned and fit in a MAD")
            .0
    }
}
