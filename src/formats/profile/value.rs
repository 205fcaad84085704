//! A parameter's value, as people and spreadsheets type it.

use crate::model::parameters;

const QUOTES: [char; 6] = ['"', '\'', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];
/// The unit of a parameter that is on or off.
const FLAG: &str = "flag";

/// Reads a value, or says what was expected. Unlike the driver, it takes `010` for ten.
pub fn parse_value(name: &str, typed: &str) -> Result<u32, String> {
    let typed = typed.trim();
    let unit = unit_of(name);
    let text = typed.trim_matches(QUOTES).trim().to_lowercase();
    if let Some(value) = parse_bare(without_decoration(&text, &unit), &unit) {
        return Ok(value);
    }
    let in_unit = if unit.is_empty() {
        String::new()
    } else {
        format!(" ({unit})")
    };
    Err(format!(
        "{name} needs a whole number{in_unit} that fits 32 bits, and not '{typed}'"
    ))
}

/// In lower case. Empty if the parameter is unknown or has none.
fn unit_of(name: &str) -> String {
    let parameter = parameters::named(&parameters::canonical_name(name));
    parameter.map_or_else(String::new, |parameter| parameter.unit.to_lowercase())
}

/// Drops the unit, a plus sign and an empty fraction.
fn without_decoration<'a>(text: &'a str, unit: &str) -> &'a str {
    let number = text.strip_suffix(unit).unwrap_or(text);
    let number = number.trim_end().trim_start_matches('+');
    // Spreadsheets add these. With three zeros, the point may be one that separates thousands.
    let whole = number.strip_suffix(".0").or(number.strip_suffix(".00"));
    whole.unwrap_or(number)
}

fn parse_bare(text: &str, unit: &str) -> Option<u32> {
    match text {
        "true" | "true(1)" | "on" | "yes" if unit == FLAG => Some(1),
        "false" | "false(0)" | "off" | "no" if unit == FLAG => Some(0),
        _ => match text.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok(),
            None => text.parse().ok(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_may_be_decorated() {
        for typed in ["10", "010", "+10", "0xA", "\"10\"", "10.00"] {
            assert_eq!(parse_value("rp_gd", typed), Ok(10), "{typed}");
        }
    }

    #[test]
    fn only_a_flag_takes_words() {
        assert_eq!(parse_value("rp_clamp_tgt_rate", "True(1)"), Ok(1));
        assert_eq!(
            parse_value("unknown", " on "),
            Err("unknown needs a whole number that fits 32 bits, and not 'on'".into())
        );
    }
}
