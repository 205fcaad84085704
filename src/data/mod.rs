//! What was observed, as plain data. Verdicts never live here, so a new check works on an old dump.

pub mod advice;
mod blob;
pub mod command_line;
pub mod config;
pub mod congestion;
pub mod counters;
pub mod devices;
pub mod fabric;
pub mod host;
mod ids;
pub mod limits;
pub mod nvswitch;
pub mod pci;
pub mod rate;
pub mod rdma;
mod section;
mod text;
pub mod vpd;

pub use blob::Blob;
pub use ids::{Guid, PciAddress, parse_hex, parse_integer};
pub use section::{Coverage, Gap, Millis, Section, now};
pub use text::{Text, counted, natural_key, printable, shell_word};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Serde for a type whose JSON form is its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($type:ty, $expecting:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor;
                impl serde::de::Visitor<'_> for Visitor {
                    type Value = $type;
                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<$type, E> {
                        text.parse()
                            .map_err(|_| E::custom(concat!("expected ", $expecting)))
                    }
                }
                deserializer.deserialize_str(Visitor)
            }
        }
    };
}
use serde_as_text;
