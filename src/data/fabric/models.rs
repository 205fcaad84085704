//! The top speed of each model of switch and adapter, for listings that give only the present rate.

use super::Node;
use crate::data::rate::Speed;

impl Node {
    /// By its device id, or else by the name that an old switch has from the factory.
    pub(crate) fn top_speed(&self) -> Option<Speed> {
        let has_name = |part| {
            self.description
                .as_ref()
                .is_some_and(|text| text.contains(part))
        };
        Some(match self.device_id {
            0xb924 | 0x6278 | 0x6282 | 0x6274 | 0x634a | 0x6732 => Speed::Ddr,
            0xbd36 | 0x673c => Speed::Qdr,
            0xc738 | 0x1003 | 0x1007 | 0x1011 => Speed::Fdr,
            0xcb20 | 0xcf08 | 0x1013 | 0x1017 | 0x1019 => Speed::Edr,
            0xd2f0 | 0x101b => Speed::Hdr,
            0xd2f2 | 0x1021 => Speed::Ndr,
            0xd2f4 | 0x1023 => Speed::Xdr,
            _ if has_name("Infiniscale-III") => Speed::Ddr,
            _ if has_name("Infiniscale-IV") => Speed::Qdr,
            _ => return None,
        })
    }
}
