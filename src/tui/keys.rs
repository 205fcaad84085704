//! The one table of keys. Dispatch, the footer, the help and docs/explorer.md all come from it.

use super::tab::Tab;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use strum::EnumCount;

/// What a key asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Up,
    Down,
    Left,
    Right,
    Top,
    Bottom,
    PageUp,
    PageDown,
    HalfPageUp,
    HalfPageDown,
    ShowTab(Tab),
    NextTab,
    PreviousTab,
    Open,
    Back,
    Details,
    Filter,
    GoTo,
    NextProblem,
    PreviousProblem,
    ProblemsOnly,
    SortNext,
    SortPrevious,
    SortReverse,
    View,
    Refresh,
    Counters,
    Measure,
    Save,
    Baseline,
    Copy,
    Edit,
    Apply,
    Discard,
    Undo,
    Help,
    Quit,
    Interrupt,
    Suspend,
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Plain(KeyCode),
    Control(char),
}

struct KeyAction {
    key: Key,
    action: Action,
}

/// A line of the help.
pub struct Binding {
    pub group: &'static str,
    /// The keys, as people write them.
    pub label: &'static str,
    pub meaning: &'static str,
    keys: &'static [KeyAction],
}

const fn plain(code: KeyCode, action: Action) -> KeyAction {
    let key = Key::Plain(code);
    KeyAction { key, action }
}

const fn letter(letter: char, action: Action) -> KeyAction {
    plain(KeyCode::Char(letter), action)
}

const fn control(letter: char, action: Action) -> KeyAction {
    let key = Key::Control(letter);
    KeyAction { key, action }
}

/// The label of the keys that choose a tab, by the number of tabs.
const TAB_KEYS: &str = match Tab::COUNT {
    6 => "1-6 Tab Shift-Tab",
    7 => "1-7 Tab Shift-Tab",
    8 => "1-8 Tab Shift-Tab",
    9 => "1-9 Tab Shift-Tab",
    _ => panic!("no label for this many tabs"),
};

/// Every key but the tabs' digits, which follow from their order.
pub const BINDINGS: &[Binding] = &[
    Binding {
        group: "Move",
        label: "Up Down k j",
        meaning: "move",
        keys: &[
            plain(KeyCode::Up, Action::Up),
            letter('k', Action::Up),
            plain(KeyCode::Down, Action::Down),
            letter('j', Action::Down),
        ],
    },
    Binding {
        group: "Move",
        label: "Left Right h l",
        meaning: "fold and unfold; change view or NIC",
        keys: &[
            plain(KeyCode::Left, Action::Left),
            letter('h', Action::Left),
            plain(KeyCode::Right, Action::Right),
            letter('l', Action::Right),
        ],
    },
    Binding {
        group: "Move",
        label: "g G Home End",
        meaning: "first row, last row",
        keys: &[
            letter('g', Action::Top),
            plain(KeyCode::Home, Action::Top),
            letter('G', Action::Bottom),
            plain(KeyCode::End, Action::Bottom),
        ],
    },
    Binding {
        group: "Move",
        label: "PgUp PgDn Ctrl-b Ctrl-f",
        meaning: "a page",
        keys: &[
            plain(KeyCode::PageUp, Action::PageUp),
            control('b', Action::PageUp),
            plain(KeyCode::PageDown, Action::PageDown),
            control('f', Action::PageDown),
            letter(' ', Action::PageDown),
        ],
    },
    Binding {
        group: "Move",
        label: "Ctrl-u Ctrl-d",
        meaning: "half a page",
        keys: &[
            control('u', Action::HalfPageUp),
            control('d', Action::HalfPageDown),
        ],
    },
    Binding {
        group: "Move",
        label: TAB_KEYS,
        meaning: "choose a tab",
        keys: &[
            plain(KeyCode::Tab, Action::NextTab),
            plain(KeyCode::BackTab, Action::PreviousTab),
        ],
    },
    Binding {
        group: "Move",
        label: "Enter",
        meaning: "open, follow a cable, or jump to the thing",
        keys: &[plain(KeyCode::Enter, Action::Open)],
    },
    Binding {
        group: "Move",
        label: "Esc",
        meaning: "back; clear the filter; stop a sweep",
        keys: &[
            plain(KeyCode::Esc, Action::Back),
            plain(KeyCode::Backspace, Action::Back),
        ],
    },
    Binding {
        group: "Find",
        label: "/",
        meaning: "filter as you type",
        keys: &[letter('/', Action::Filter)],
    },
    Binding {
        group: "Find",
        label: ":",
        meaning: "go to a name, GUID, LID or PCI address",
        keys: &[letter(':', Action::GoTo)],
    },
    Binding {
        group: "Find",
        label: "n N",
        meaning: "next and previous problem",
        keys: &[
            letter('n', Action::NextProblem),
            letter('N', Action::PreviousProblem),
        ],
    },
    Binding {
        group: "Find",
        label: "!",
        meaning: "problems only",
        keys: &[letter('!', Action::ProblemsOnly)],
    },
    Binding {
        group: "Find",
        label: "< > I",
        meaning: "sort by another column; invert the order",
        keys: &[
            letter('<', Action::SortPrevious),
            letter('>', Action::SortNext),
            letter('I', Action::SortReverse),
        ],
    },
    Binding {
        group: "Find",
        label: "i",
        meaning: "all details of the selection",
        keys: &[letter('i', Action::Details)],
    },
    Binding {
        group: "Find",
        label: "v",
        meaning: "another view: hosts, links, functions, plots, entries",
        keys: &[letter('v', Action::View)],
    },
    Binding {
        group: "Read",
        label: "r",
        meaning: "read again; on Overview, Fabric, Findings and Diff, sweep too",
        keys: &[letter('r', Action::Refresh)],
    },
    Binding {
        group: "Read",
        label: "p",
        meaning: "read the subnet's port counters; again for rates",
        keys: &[letter('p', Action::Counters)],
    },
    Binding {
        group: "Read",
        label: "m",
        meaning: "rank links, or colour the panel, by traffic, wait or errors",
        keys: &[letter('m', Action::Measure)],
    },
    Binding {
        group: "Read",
        label: "s",
        meaning: "save a dump",
        keys: &[letter('s', Action::Save)],
    },
    Binding {
        group: "Read",
        label: "b",
        meaning: "set the baseline for Diff",
        keys: &[letter('b', Action::Baseline)],
    },
    Binding {
        group: "Read",
        label: "c",
        meaning: "copy the fix, GUID or address (OSC 52)",
        keys: &[letter('c', Action::Copy)],
    },
    Binding {
        group: "Tune",
        label: "e",
        meaning: "edit a parameter, on one NIC or all",
        keys: &[letter('e', Action::Edit)],
    },
    Binding {
        group: "Tune",
        label: "a x",
        meaning: "apply the staged edits; discard them",
        keys: &[letter('a', Action::Apply), letter('x', Action::Discard)],
    },
    Binding {
        group: "Tune",
        label: "u",
        meaning: "undo the last change, after asking",
        keys: &[letter('u', Action::Undo)],
    },
    Binding {
        group: "Leave",
        label: "?",
        meaning: "this help",
        keys: &[
            letter('?', Action::Help),
            plain(KeyCode::F(1), Action::Help),
        ],
    },
    Binding {
        group: "Leave",
        label: "q Ctrl-c Ctrl-z",
        meaning: "quit; interrupt; suspend",
        keys: &[
            letter('q', Action::Quit),
            control('c', Action::Interrupt),
            control('z', Action::Suspend),
        ],
    },
];

fn bound_keys() -> impl Iterator<Item = &'static KeyAction> {
    BINDINGS.iter().flat_map(|binding| binding.keys)
}

pub(super) fn action(event: KeyEvent) -> Option<Action> {
    let is_control = event.modifiers.contains(KeyModifiers::CONTROL);
    let pressed = match event.code {
        KeyCode::Char(letter) if is_control => Key::Control(letter),
        KeyCode::Char(digit @ '1'..='9') => {
            return Tab::with_number(digit.to_digit(10)? as usize).map(Action::ShowTab);
        }
        code => Key::Plain(code),
    };
    let bound = bound_keys().find(|bound| bound.key == pressed)?;
    Some(bound.action)
}

/// The first key that gives `action`.
pub(super) fn name_of(action: Action) -> String {
    let Some(bound) = bound_keys().find(|bound| bound.action == action) else {
        return String::new();
    };
    match bound.key {
        Key::Plain(KeyCode::Char(letter)) => letter.to_string(),
        Key::Plain(code) => code.to_string(),
        Key::Control(letter) => format!("Ctrl-{letter}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        for bound in bound_keys() {
            let uses = bound_keys().filter(|other| other.key == bound.key);
            assert_eq!(uses.count(), 1, "{:?}", bound.action);
        }
    }

    #[test]
    fn control_makes_another_key() {
        let with = |modifiers| action(KeyEvent::new(KeyCode::Char('c'), modifiers));
        assert_eq!(with(KeyModifiers::NONE), Some(Action::Copy));
        assert_eq!(with(KeyModifiers::CONTROL), Some(Action::Interrupt));
    }
}
