//! Makes, from the list of sections, the types and the matches that name each of them.

macro_rules! sections {
    ($($name:ident $(($options:ident))? in $module:ident,)*) => {
        /// A section of a snapshot.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::VariantArray)]
        pub enum SectionId {
            $($name,)*
        }

        /// A request to read one section.
        #[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Part {
            $($name $(($module::$options))?,)*
        }

        /// What was observed of one node and its subnets. A section that was not read is absent.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default)]
        pub struct Snapshot {
            /// The other tools' formats that this was read from.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub imported: Vec<crate::data::Text>,
            $(pub $module: crate::data::Section<$module::Data>,)*
        }

        impl SectionId {
            pub fn declaration(self) -> &'static Declaration {
                match self {
                    $(Self::$name => &$module::DECLARATION,)*
                }
            }
        }

        impl Part {
            pub fn section(self) -> SectionId {
                match self {
                    $(Self::$name { .. } => SectionId::$name,)*
                }
            }

            /// A snapshot that holds this section alone.
            fn read(self, sources: &collector::Sources) -> anyhow::Result<Snapshot> {
                let mut snapshot = Snapshot::default();
                match self {
                    $(Self::$name $((options @ $module::$options { .. }))? => {
                        snapshot.$module =
                            $module::read(sources $(, $module::$options::from(options))?)?;
                    })*
                }
                Ok(snapshot)
            }
        }

        impl Snapshot {
            pub fn status(&self, id: SectionId) -> SectionStatus<'_> {
                match id {
                    $(SectionId::$name => SectionStatus::of(id, &self.$module),)*
                }
            }

            pub fn set_time(&mut self, id: SectionId, time: Option<Millis>) {
                match id {
                    $(SectionId::$name => self.$module.time = time,)*
                }
            }

            /// The data is shared, not copied.
            pub fn copy_section(&mut self, id: SectionId, from: &Self) {
                match id {
                    $(SectionId::$name => self.$module = from.$module.clone(),)*
                }
            }

            /// Whether the two readings of a section differ only in their time.
            pub fn agrees_on(&self, id: SectionId, other: &Self) -> bool {
                match id {
                    $(SectionId::$name => self.$module.says_the_same_as(&other.$module),)*
                }
            }
        }
    };
}

pub(super) use sections;
