//! The node-name map of infiniband-diags: a GUID and a quoted name on each line.

use super::LineError;
use super::cursor::Cursor;
use super::pasted::typed_at_prompt;
use crate::data::Guid;
use crate::model::NameMap;

pub fn read(text: &str) -> Result<NameMap, LineError> {
    let entry = |(number, line): (usize, &str)| {
        let mut cursor = Cursor(line);
        let guid = cursor.eat("0x").and_then(|()| cursor.hex()).map(Guid::new);
        let name = cursor.quoted().or_else(|| {
            cursor
                .rest()
                .split('#')
                .next()
                .map(str::trim)
                .filter(|name| !name.is_empty() && !name.starts_with('"'))
        });
        guid.zip(name.map(Into::into)).ok_or_else(|| {
            LineError::new(
                number,
                "expected a GUID and a name, as in 0x0008f10400411a08 \"leaf-01\"",
            )
        })
    };
    super::lines(text)
        .filter(|(_, line)| {
            !line.is_empty() && !line.starts_with('#') && typed_at_prompt(line).is_none()
        })
        .map(entry)
        .collect()
}
