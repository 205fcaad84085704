//! Splits a text into lspci's records.

use super::ending::{self, Ending, TextEnd};
use super::heading;
use super::record::Record;
use crate::data::pci::Function;
use crate::formats::error::check_record_count;
use crate::formats::text::{Line, lines};
use crate::formats::warnings::ParseWarnings;
use crate::formats::{ReadError, pasted};

const LINE_ENDS: [char; 2] = ['\n', '\r'];

pub(super) struct Scan<'a> {
    pub blocks: Vec<Block<'a>>,
    pub warnings: ParseWarnings,
    pub ending: Ending,
}

/// A record, and how its lines end.
pub(super) struct Block<'a> {
    pub record: Record,
    pub last_line: Line<'a>,
    pub is_followed_by_blank: bool,
}

pub(super) fn scan(text: &str) -> Result<Scan<'_>, ReadError> {
    // A line that is cut inside its indentation is no blank line.
    let text = text.trim_end_matches([' ', '\t']);
    let scan = scan_lines(text)?;
    if scan.ending == Ending::Cut
        && !text.ends_with(LINE_ENDS)
        && let Some(line_end) = text.rfind(LINE_ENDS)
    {
        // A cut inside a line may have shortened a number or a name, so that line is left out.
        log::debug!("line {} is skipped: it is cut off", lines(text).count());
        return scan_before_cut(&text[..=line_end]);
    }
    Ok(scan)
}

fn scan_before_cut(whole_lines: &str) -> Result<Scan<'_>, ReadError> {
    let mut scan = scan_lines(whole_lines)?;
    scan.ending = Ending::Cut;
    if let Some(last) = scan.blocks.last_mut() {
        last.record.is_cut |= !whole_lines.ends_with("\n\n");
    }
    Ok(scan)
}

fn scan_lines(text: &str) -> Result<Scan<'_>, ReadError> {
    let mut scanner = Scanner::default();
    let mut last_line = Line::default();
    for line in lines(text) {
        check_record_count(scanner.blocks.len())?;
        scanner.read_line(line);
        last_line = line;
    }
    let end = TextEnd {
        last_line,
        has_line_end: text.ends_with(LINE_ENDS),
        is_in_record: scanner.is_in_record,
    };
    let ending = ending::judge(&scanner.blocks, end);
    if let Some(last) = scanner.blocks.last_mut() {
        last.record.is_cut = ending != Ending::Whole;
    }
    Ok(Scan {
        blocks: scanner.blocks,
        warnings: scanner.warnings,
        ending,
    })
}

#[derive(Default)]
struct Scanner<'a> {
    blocks: Vec<Block<'a>>,
    warnings: ParseWarnings,
    /// Whether the next line may belong to the latest record.
    is_in_record: bool,
}

impl<'a> Scanner<'a> {
    fn read_line(&mut self, line: Line<'a>) {
        match heading::read(line.text) {
            Ok(Some(function)) => self.start_record(function, line),
            Ok(None) if ends_output(line.text) => self.is_in_record = false,
            Ok(None) if self.is_in_record => self.continue_record(line),
            Ok(None) => {}
            Err(cause) => {
                self.warnings.skip_line(line.number, cause);
                self.is_in_record = false;
            }
        }
    }

    fn start_record(&mut self, function: Function, heading: Line<'a>) {
        let mut record = Record::new(function);
        for field in heading::link_fields(heading.text) {
            if let Err(cause) = record.read_line(field) {
                self.warnings.skip_line(heading.number, cause);
            }
        }
        self.blocks.push(Block {
            record,
            last_line: heading,
            is_followed_by_blank: false,
        });
        self.is_in_record = true;
    }

    fn continue_record(&mut self, line: Line<'a>) {
        let Some(block) = self.blocks.last_mut() else {
            return;
        };
        if line.text.is_empty() {
            block.is_followed_by_blank = true;
            return;
        }
        let details_before = block.record.detail_lines;
        if let Err(cause) = block.record.read_line(line.text) {
            self.warnings.skip_line(line.number, cause);
        }
        // What follows the blank line may be another tool's output, or a mail's signature.
        if !block.is_followed_by_blank || block.record.detail_lines > details_before {
            block.last_line = line;
            block.is_followed_by_blank = false;
        }
    }
}

/// Whether the line shows that one command's output is over. nvidia-bug-report.sh draws a rule.
fn ends_output(line: &str) -> bool {
    line.starts_with("____")
        || line.starts_with('#')
        || pasted::is_fence(line)
        || pasted::typed_at_prompt(line).is_some()
}
