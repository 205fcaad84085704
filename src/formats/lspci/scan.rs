//! Splits a text into lspci's records, and decides whether the last of them is cut off.

use super::record::{Heading, Record};
use crate::formats::{self, ReadError, pasted};

/// A cut can leave the start of a driver's name, so only these are taken for whole without other evidence.
const COMMON_DRIVERS: [&str; 6] = [
    "nvme",
    "nvidia",
    "amdgpu",
    "mlx5_core",
    "pcieport",
    "vfio-pci",
];

pub struct Scan {
    pub records: Vec<Record>,
    pub unreadable: Vec<usize>,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    /// The last record lacks only the blank line after it. So does a file that is cut between two lines.
    Unclosed,
    Cut,
}

/// How a record's lines end.
#[derive(Clone, Copy)]
struct Tail<'a> {
    line: &'a str,
    number: usize,
    is_followed_by_blank: bool,
}

pub fn scan(text: &str) -> Result<Scan, ReadError> {
    // A line that is cut inside its indentation is no blank line.
    let text = text.trim_end_matches([' ', '\t']);
    let scan = scan_lines(text)?;
    // A cut inside a line may have shortened a number or a name, so that line is left out.
    let whole_lines = text
        .rfind(['\n', '\r'])
        .map(|at| &text[..=at])
        .filter(|_| scan.ending == Ending::Cut);
    let Some(whole_lines) = whole_lines.filter(|lines| lines.len() < text.len()) else {
        return Ok(scan);
    };
    let mut scan = Scan {
        ending: Ending::Cut,
        ..scan_lines(whole_lines)?
    };
    if let Some(last) = scan.records.last_mut() {
        last.is_cut |= !whole_lines.ends_with("\n\n");
    }
    Ok(scan)
}

fn scan_lines(text: &str) -> Result<Scan, ReadError> {
    let mut records: Vec<Record> = Vec::new();
    let mut tails: Vec<Tail> = Vec::new();
    let mut unreadable = Vec::new();
    let mut is_open = false;
    let mut last_line = (0, "");
    for (number, line) in formats::lines(text) {
        formats::check_record_count(records.len())?;
        last_line = (number, line);
        let tail = Tail {
            line,
            number,
            is_followed_by_blank: false,
        };
        match Record::from_heading(line) {
            Heading::Read(record) => {
                records.push(*record);
                tails.push(tail);
                is_open = true;
            }
            Heading::Unreadable => {
                unreadable.push(number);
                is_open = false;
            }
            Heading::None if ends_output(line) => is_open = false,
            Heading::None => {
                let Some((record, latest)) =
                    records.last_mut().zip(tails.last_mut()).filter(|_| is_open)
                else {
                    continue;
                };
                if line.is_empty() {
                    latest.is_followed_by_blank = true;
                    continue;
                }
                let lines_before = record.lines;
                if record.read_line(line, &line.to_ascii_lowercase()).is_none() {
                    unreadable.push(number);
                }
                // What follows the blank line may be another tool's output, or a mail's signature.
                if !latest.is_followed_by_blank || record.lines > lines_before {
                    *latest = tail;
                }
            }
        }
    }
    let lacks_line_end = !text.ends_with(['\n', '\r']);
    let stops_in_heading = is_open && lacks_line_end && is_start_of_address(last_line.1);
    let is_last_in_text = tails.last().is_some_and(|tail| tail.number == last_line.0);
    let ending = match (records.split_last(), tails.split_last()) {
        _ if stops_in_heading => Ending::Cut,
        (Some((last, earlier)), Some((tail, earlier_tails))) => {
            let end = End {
                last,
                tail: *tail,
                earlier,
                earlier_tails,
            };
            end.judge(is_last_in_text, lacks_line_end)
        }
        _ => Ending::Whole,
    };
    if let Some(last) = records.last_mut() {
        last.is_cut = ending != Ending::Whole;
    }
    Ok(Scan {
        records,
        unreadable,
        ending,
    })
}

/// Whether the line shows that one command's output is over. nvidia-bug-report.sh draws a rule.
fn ends_output(line: &str) -> bool {
    line.starts_with("____")
        || line.starts_with('#')
        || pasted::is_fence(line)
        || pasted::typed_at_prompt(line).is_some()
}

/// A line of hex starts so too, and is cut just the same.
fn is_start_of_address(line: &str) -> bool {
    !line.is_empty()
        && line.len() < "0000:00:00.0".len()
        && line
            .chars()
            .all(|c| c.is_ascii_hexdigit() || ":.".contains(c))
}

/// The last record, beside those before it.
struct End<'a> {
    last: &'a Record,
    tail: Tail<'a>,
    earlier: &'a [Record],
    earlier_tails: &'a [Tail<'a>],
}

impl End<'_> {
    fn judge(&self, is_last_in_text: bool, lacks_line_end: bool) -> Ending {
        if self.last.stops_inside() && !self.earlier.iter().any(Record::stops_inside) {
            return Ending::Cut;
        }
        if self.tail.is_followed_by_blank {
            return Ending::Whole;
        }
        if self.is_shorter_than_its_like() {
            return Ending::Cut;
        }
        if !is_last_in_text {
            return Ending::Whole;
        }
        if lacks_line_end {
            // A paste often loses all its trailing line ends.
            return if self.ends_as_a_record_does() {
                Ending::Whole
            } else {
                Ending::Cut
            };
        }
        if self.needs_blank_line() {
            Ending::Unclosed
        } else {
            Ending::Whole
        }
    }

    fn alike(&self) -> impl Iterator<Item = (&Record, &Tail<'_>)> {
        self.earlier
            .iter()
            .zip(self.earlier_tails)
            .filter(|(other, _)| other.is_like(self.last))
    }

    fn is_shorter_than_its_like(&self) -> bool {
        let is_bare = self.last.lines == 0 && self.needs_blank_line();
        let shortest = self.alike().map(|(other, _)| other.lines).min();
        is_bare || shortest.is_some_and(|lines| self.last.lines < lines)
    }

    fn ends_as_a_record_does(&self) -> bool {
        let line = self.tail.line;
        if self.last.lines == 0
            || self.last.has_hex()
            || self.alike().any(|(_, tail)| tail.line == line)
        {
            return true;
        }
        if self.alike().next().is_some() {
            return false;
        }
        let (label, name) = line.split_once(':').unwrap_or_default();
        let is_common = COMMON_DRIVERS
            .iter()
            .any(|driver| driver.eq_ignore_ascii_case(name.trim()));
        self.earlier_tails.iter().any(|tail| tail.line == line)
            || (is_common && label.to_ascii_lowercase().starts_with("kernel"))
    }

    /// With -v or -x, lspci follows each record with a blank line, unless a filter took them all out.
    fn needs_blank_line(&self) -> bool {
        match self.earlier.last().zip(self.earlier_tails.last()) {
            Some((record, tail)) => record.lines > 0 && tail.is_followed_by_blank,
            // One record further on is the output of -s.
            None => self.last.lines > 0 && self.last.function.address.bus == 0,
        }
    }
}
