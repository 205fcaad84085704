//! The kernel command line, which can hold credentials under any name.

use super::Text;

const KEPT_PARAMETERS: &str = include_str!("../../assets/kernel-parameters.txt");
/// Even a driver's parameter is hidden if its name has one of these in it.
const SECRET_WORDS: [&str; 4] = ["key", "passw", "secret", "token"];
const QUOTES: [char; 2] = ['"', '\''];

/// Keeps every parameter's name, and the values of those that bear on hardware, drivers or
/// performance.
/// The rest becomes stars, one for each byte, since the kernel limits the line's length.
pub(crate) fn without_secrets(command_line: &str) -> Text {
    let mut filtered = String::with_capacity(command_line.len());
    let mut rest = command_line;
    let mut is_for_init = false;
    while let Some(start) = rest.find(|c: char| !c.is_whitespace()) {
        filtered.push_str(&rest[..start]);
        rest = &rest[start..];
        let (parameter, after) =
            rest.split_at(cloud_config_length(rest).unwrap_or_else(|| parameter_length(rest)));
        if is_for_init && !parameter.contains('=') {
            filtered.push_str(&"*".repeat(parameter.len()));
        } else {
            filtered.push_str(&filter_parameter(parameter));
        }
        // The kernel hands what follows to init, where a bare word may be the value of the word
        // before it.
        is_for_init |= parameter == "--";
        rest = after;
    }
    filtered.into()
}

/// cloud-init reads YAML, spaces and all, from `cc:` to `end_cc` or to the end of the line.
fn cloud_config_length(text: &str) -> Option<usize> {
    const END: &str = "end_cc";
    if !text.starts_with("cc:") {
        return None;
    }
    Some(text.find(END).map_or(text.len(), |at| at + END.len()))
}

/// A parameter ends at the first space outside quotes.
fn parameter_length(text: &str) -> usize {
    let mut open_quote = None;
    for (at, character) in text.char_indices() {
        match open_quote {
            Some(quote) if character == quote => open_quote = None,
            Some(_) => {}
            None if character == '"' => open_quote = Some(character),
            // The kernel knows no single quotes, but the scripts that read its command line do.
            None if character == '\'' && text[at + 1..].contains('\'') => {
                open_quote = Some(character)
            }
            None if character.is_whitespace() => {
                let was_hidden = text[..at].ends_with('*');
                return at
                    + if was_hidden {
                        unhidden_tail_length(&text[at..])
                    } else {
                        0
                    };
            }
            None => {}
        }
    }
    text.len()
}

/// Dumps from release 0.1.0 hide only the first word of a quoted value, with its opening quote:
/// `token=** b c"`.
fn unhidden_tail_length(text: &str) -> usize {
    let Some(quote) = text.find(QUOTES) else {
        return 0;
    };
    let ends_word = text[quote + 1..]
        .chars()
        .next()
        .is_none_or(char::is_whitespace);
    if ends_word { quote + 1 } else { 0 }
}

fn filter_parameter(parameter: &str) -> String {
    let unquoted = parameter.trim_start_matches(QUOTES);
    let (name, value) = match unquoted.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (unquoted, None),
    };
    // A word that cannot be a name, such as a bare URL, is all value.
    let is_name = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if !is_name {
        return "*".repeat(parameter.len());
    }
    let Some(value) = value else {
        return parameter.to_owned();
    };
    if bears_on_hardware(name) && is_plain_setting(value) {
        return parameter.to_owned();
    }
    format!("{name}={}", "*".repeat(parameter.len() - name.len() - 1))
}

fn bears_on_hardware(name: &str) -> bool {
    let name = name.to_lowercase().replace('-', "_");
    if SECRET_WORDS.iter().any(|word| name.contains(word)) {
        return false;
    }
    let lines = KEPT_PARAMETERS
        .lines()
        .filter(|line| !line.starts_with('#'));
    lines
        .flat_map(str::split_whitespace)
        .any(|kept| match kept.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == kept,
        })
}

/// With a space in it, a stray quote may have taken in the next parameter.
fn is_plain_setting(value: &str) -> bool {
    !value.contains(char::is_whitespace) && !value.contains("://")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    #[test]
    fn names_and_hardware_settings_stay() {
        let line = "ro iommu=pt \"pci=config_acs=xx000x0@0000:17:01.0\" nvidia-drm.modeset=1 \
                    iommu.passthrough=1";
        assert_eq!(without_secrets(line).as_str(), line);
        assert_eq!(
            without_secrets("rootpw=abc quiet pci=noats").as_str(),
            "rootpw=*** quiet pci=noats"
        );
    }

    #[test]
    fn a_value_that_an_old_dump_half_hid_is_hidden_whole() {
        assert_eq!(
            without_secrets(r#"token=** b c" iommu=pt"#).as_str(),
            "token=******* iommu=pt"
        );
        assert_eq!(
            without_secrets(r#"root=** pw="a b" ro"#).as_str(),
            "root=** pw=***** ro"
        );
    }

    #[test]
    fn the_arguments_of_init_are_values() {
        assert_eq!(
            without_secrets("ro -- --password abc pw=d").as_str(),
            "ro -- ********** *** pw=*"
        );
        assert_eq!(without_secrets("ro cc: pw: abc").as_str(), "ro ***********");
    }

    const CARRIERS: [&str; 14] = [
        "cc: password: SECRET end_cc",
        "cc:{ 'password': SECRET, a: b }end_cc",
        "netroot=iscsi:user:SECRET@10.0.0.1::::iqn",
        "rootpw=SECRET",
        "inst.ks=https://user:SECRET@host/ks?a=b",
        "https://user:SECRET@host/ks?a=b",
        "unheard_of=\"a SECRET b\"",
        "unheard_of='a SECRET b'",
        "\"unheard_of=a SECRET\"",
        "ds=nocloud;s=http://host/SECRET/",
        "nvme_core.dhchap_secret=SECRET",
        "mlx5_core.source=http://user:SECRET@host",
        "pci=\"noats rootpw=SECRET\"",
        "rd.iscsi.in.password=SECRET\u{e9}",
    ];

    fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_secret_survives_and_filtering_again_changes_nothing(
            words in prop::collection::vec(prop::sample::select(&CARRIERS[..]), 1..6)
        ) {
            let line = format!("ro {} iommu=pt", words.join(" quiet "));
            let filtered = without_secrets(&line);
            prop_assert!(!filtered.contains("SECRET"), "{filtered}");
            prop_assert!(filtered.ends_with(" iommu=pt"), "{filtered}");
            prop_assert_eq!(filtered.len(), line.len());
            prop_assert_eq!(without_secrets(&filtered), filtered);
        }
    }
}
