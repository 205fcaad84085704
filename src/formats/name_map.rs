//! The node-name map of infiniband-diags: a GUID and a quoted name on each line.

use super::LineError;
use super::cursor::Cursor;
use super::pasted::typed_at_prompt;
use super::text::lines;
use crate::data::Guid;
use crate::model::NameMap;

const EXPECTED: &str = "expected a GUID and a name, as in 0x0008f10400411a08 \"leaf-01\"";

struct Entry<'a> {
    guid: Guid,
    name: &'a str,
}

/// Passes over comments and prompts, and refuses any other line that is no entry.
pub fn read(text: &str) -> Result<NameMap, LineError> {
    let mut names = NameMap::default();
    for line in lines(text) {
        if line.text.is_empty() || line.text.starts_with('#') {
            continue;
        }
        if typed_at_prompt(line.text).is_some() {
            log::debug!("line {} is skipped: it is a shell's prompt", line.number);
            continue;
        }
        let entry = read_entry(line.text).ok_or_else(|| LineError::new(line.number, EXPECTED))?;
        names.insert(entry.guid, entry.name.into());
    }
    Ok(names)
}

fn read_entry(line: &str) -> Option<Entry<'_>> {
    let mut cursor = Cursor::new(line);
    cursor.token("0x")?;
    let guid = cursor.guid()?;
    let name = cursor.quoted().or_else(|| unquoted_name(cursor.rest()))?;
    Some(Entry { guid, name })
}

/// It runs up to a comment. A quote that never closes gives no name.
fn unquoted_name(text: &str) -> Option<&str> {
    let name = text.split('#').next()?.trim();
    (!name.is_empty() && !name.starts_with('"')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_lack_both_quotes_but_not_one() {
        let names = read("# leaves\n0x1 \"leaf #1\"\n0x2 leaf 2 # spare\n").unwrap();
        assert_eq!(names[&Guid::new(1)].as_str(), "leaf #1");
        assert_eq!(names[&Guid::new(2)].as_str(), "leaf 2");
        let error = read("\n0x1 \"leaf").unwrap_err();
        assert!(error.to_string().starts_with("line 2: expected a GUID"));
    }
}
