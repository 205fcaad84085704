//! Mail, chat and terminals change a text, and must not change what is read from it.

use super::{dump_of, read, samples};
use crate::support::{analyse, fixture, problems};
use rdmascope::formats::{self, profile};

const BANNER: &str = "Last login: today";
const SIGNATURE: &str = "Thanks, Sam";

fn with_each_line(text: &str, edit: fn(&str) -> String) -> String {
    text.lines().map(|line| edit(line) + "\n").collect()
}

fn in_utf16(text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn as_mailed(text: &str) -> Vec<Vec<u8>> {
    let prompt = "[root@gpu01 ~]# ";
    let texts = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("{BANNER}\n{prompt}sudo thing -vvv\n{text}{prompt}\n{SIGNATURE}\n"),
        text.replace('\t', "    "),
        text.replace('\t', ""),
        text.trim_end().to_owned(),
        text.replace(' ', "\u{a0}"),
        text.replace(" '", " \u{2018}").replace('\'', "\u{2019}"),
        with_each_line(text, |line| format!("\x1b[01;32m{line}\x1b[m\x1b[K")),
        with_each_line(text, |line| format!("> {line}  ")),
        with_each_line(text, |line| format!("{line}\n")),
    ];
    let mut variants = Vec::from(texts.map(String::into_bytes));
    variants.push(in_utf16(text));
    variants
}

#[test]
fn a_mailed_file_gives_the_clean_files_result() {
    for text in samples() {
        let clean = read(&text);
        for (index, variant) in as_mailed(&text).into_iter().enumerate() {
            assert!(read(variant) == clean, "variant {index} of {}", &text[..60]);
        }
    }
}

#[test]
fn lspci_is_read_in_any_letter_case() {
    let text = fixture("server.lspci");
    for text in [text.to_uppercase(), text.to_lowercase(), text] {
        let found = problems(&analyse(read(text)));
        assert_eq!(found, ["FAIL acs.redirect 0000:02:01.0"]);
    }
}

#[test]
fn a_script_log_of_bash_gives_the_plain_files_result() {
    let prompt = "\x1b[?2004h\x1b]0;root@gpu01: ~\x07root@gpu01:~# ";
    let before = format!("Script started on 2027-01-02\n{prompt}thing\r\n\x1b[?2004l\r");
    let after = format!("{prompt}exit\r\n\x1b[?2004l\rexit\r\n");
    let mut texts = samples();
    texts.push(dump_of(&read(fixture("server.lspci"))));
    texts.push("CA 'mlx5_0'\n".into());
    for text in texts {
        let log = format!("{before}{}{after}", text.replace('\n', "\r\n"));
        assert!(read(log) == read(&text), "{}", &text[..10]);
    }
}

#[test]
fn a_terminal_code_that_never_ends_hides_only_its_line() {
    let text = fixture("server.lspci");
    assert!(read(format!("\x1b]0;a title that never ends\n{text}")) == read(text));
}

/// A profile refuses prose, so the banner and the signature are taken away.
fn settings_in(bytes: &[u8]) -> Vec<String> {
    let text = formats::read_text(bytes).unwrap();
    let text = text.replace(BANNER, "").replace(SIGNATURE, "");
    let mut settings = Vec::new();
    for setting in profile::read(&text).unwrap().settings {
        let name = setting.name.to_lowercase();
        settings.push(format!("{:?} {name}={}", setting.device, setting.value));
    }
    settings
}

#[test]
fn a_mailed_or_retyped_profile_gives_the_same_settings() {
    let text = fixture("profile.conf");
    let expected = settings_in(text.as_bytes());
    assert!(
        expected.contains(&"None rp_time_reset=600".into()),
        "{expected:?}"
    );
    let retyped = [
        text.to_uppercase(),
        text.replace(" = ", ": "),
        text.replace(" = ", "\t"),
        text.replace("= 10", "= 010"),
        text.replace("600", "\"0x258\" # hex"),
    ];
    for variant in retyped {
        assert_ne!(variant, text);
        assert_eq!(settings_in(variant.as_bytes()), expected, "{variant}");
    }
    for variant in as_mailed(&text) {
        assert_eq!(settings_in(&variant), expected);
    }
}
