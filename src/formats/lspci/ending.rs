//! Decides whether the last record is cut off, from how it ends and how the others do.

use super::scan::Block;
use crate::formats::text::Line;

/// A cut can leave the start of a driver's name, so only these are taken for whole without other
/// evidence.
const COMMON_DRIVERS: [&str; 6] = [
    "nvme",
    "nvidia",
    "amdgpu",
    "mlx5_core",
    "pcieport",
    "vfio-pci",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Whole,
    /// The last record lacks only the blank line after it. So does a file that is cut between two
    /// lines.
    Unclosed,
    Cut,
}

/// How the whole text ends.
#[derive(Clone, Copy)]
pub(super) struct TextEnd<'a> {
    pub last_line: Line<'a>,
    pub has_line_end: bool,
    /// Nothing has shown that lspci's output is over.
    pub is_in_record: bool,
}

pub(super) fn judge(blocks: &[Block], end: TextEnd) -> Ending {
    if end.is_in_record && !end.has_line_end && is_start_of_address(end.last_line.text) {
        return Ending::Cut;
    }
    match blocks.split_last() {
        Some((last, earlier)) => Comparison { last, earlier }.judge(end),
        None => Ending::Whole,
    }
}

/// A line of hex starts so too, and is cut just the same.
fn is_start_of_address(line: &str) -> bool {
    let is_in_address = |c: char| c.is_ascii_hexdigit() || c == ':' || c == '.';
    (1.."0000:00:00.0".len()).contains(&line.len()) && line.chars().all(is_in_address)
}

/// The last record, beside those before it.
struct Comparison<'a> {
    last: &'a Block<'a>,
    earlier: &'a [Block<'a>],
}

impl Comparison<'_> {
    fn judge(&self, end: TextEnd) -> Ending {
        if self.alone_lacks_promised_lines() {
            return Ending::Cut;
        }
        if self.last.is_followed_by_blank {
            return Ending::Whole;
        }
        if self.is_shorter_than_its_model() {
            return Ending::Cut;
        }
        let is_followed_by_other_text = self.last.last_line.number != end.last_line.number;
        if is_followed_by_other_text {
            return Ending::Whole;
        }
        if end.has_line_end && self.needs_blank_line() {
            return Ending::Unclosed;
        }
        // A paste often loses all its trailing line ends, so their lack alone shows no cut.
        if !end.has_line_end && !self.ends_as_a_record_does() {
            return Ending::Cut;
        }
        Ending::Whole
    }

    /// Where other records lack lines too, a filter took them.
    fn alone_lacks_promised_lines(&self) -> bool {
        let lacks_lines = |block: &Block| block.record.lacks_promised_lines();
        lacks_lines(self.last) && !self.earlier.iter().any(lacks_lines)
    }

    fn of_same_model(&self) -> impl Iterator<Item = &Block<'_>> {
        let earlier = self.earlier.iter();
        earlier.filter(|block| block.record.is_same_model(&self.last.record))
    }

    fn is_shorter_than_its_model(&self) -> bool {
        let record = &self.last.record;
        if !record.has_details() && self.needs_blank_line() {
            return true;
        }
        let lengths = self.of_same_model().map(|block| block.record.detail_lines);
        lengths
            .min()
            .is_some_and(|shortest| record.detail_lines < shortest)
    }

    fn ends_as_a_record_does(&self) -> bool {
        if !self.last.record.has_details() || self.last.record.has_hex() {
            return true;
        }
        let line = self.last.last_line.text;
        let ends_alike = |block: &Block| block.last_line.text == line;
        if self.of_same_model().next().is_some() {
            return self.of_same_model().any(ends_alike);
        }
        self.earlier.iter().any(ends_alike) || names_a_common_driver(line)
    }

    /// With -v or -x, lspci follows each record with a blank line, unless a filter took them all
    /// out.
    fn needs_blank_line(&self) -> bool {
        if let Some(previous) = self.earlier.last() {
            return previous.record.has_details() && previous.is_followed_by_blank;
        }
        // One record that is further on than bus 0 is the output of -s.
        let record = &self.last.record;
        record.has_details() && record.function.address.bus == 0
    }
}

/// As `Kernel modules: nvidia` does.
fn names_a_common_driver(line: &str) -> bool {
    let (label, name) = line.split_once(':').unwrap_or_default();
    let is_named = |driver: &&str| driver.eq_ignore_ascii_case(name.trim());
    label.to_ascii_lowercase().starts_with("kernel") && COMMON_DRIVERS.iter().any(is_named)
}

#[cfg(test)]
mod tests {
    use super::super::scan::scan;
    use super::*;

    #[test]
    fn the_ending_depends_on_what_follows_the_last_record() {
        let start = "00:01.0 3D controller: GH100\n\tStatus: Cap-\n\tKernel modules: nvid";
        for (rest, ending) in [
            ("ia\n\n", Ending::Whole),
            ("ia\n$ exit", Ending::Whole),
            ("ia", Ending::Whole),
            ("ia\n", Ending::Unclosed),
            ("", Ending::Cut),
            ("ia\n\n00:0", Ending::Cut),
            ("ia\n\n00:02.0 3D controller: GH100\n", Ending::Cut),
        ] {
            let text = format!("{start}{rest}");
            assert_eq!(scan(&text).unwrap().ending, ending, "{rest:?}");
        }
    }
}
