//! The one table of keys. Dispatch, the footer, the help and docs/explorer.md all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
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
    Tab(usize),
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

pub struct Binding {
    pub group: &'static str,
    /// The keys, as people write them.
    pub label: &'static str,
    pub meaning: &'static str,
    keys: &'static [(Key, Action)],
}

const fn letter(letter: char) -> Key {
    Key::Plain(KeyCode::Char(letter))
}

const fn bind(
    group: &'static str,
    label: &'static str,
    meaning: &'static str,
    keys: &'static [(Key, Action)],
) -> Binding {
    Binding {
        group,
        label,
        meaning,
        keys,
    }
}

use Action::*;
use Key::{Control, Plain};

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind("Move", "Up Down k j", "move", &[(Plain(KeyCode::Up), Up), (letter('k'), Up), (Plain(KeyCode::Down), Down), (letter('j'), Down)]),
    bind("Move", "Left Right h l", "fold and unfold; change view or NIC", &[(Plain(KeyCode::Left), Left), (letter('h'), Left), (Plain(KeyCode::Right), Right), (letter('l'), Right)]),
    bind("Move", "g G Home End", "first row, last row", &[(letter('g'), Top), (Plain(KeyCode::Home), Top), (letter('G'), Bottom), (Plain(KeyCode::End), Bottom)]),
    bind("Move", "PgUp PgDn Ctrl-b Ctrl-f", "a page", &[(Plain(KeyCode::PageUp), PageUp), (Control('b'), PageUp), (Plain(KeyCode::PageDown), PageDown), (Control('f'), PageDown), (letter(' '), PageDown)]),
    bind("Move", "Ctrl-u Ctrl-d", "half a page", &[(Control('u'), HalfPageUp), (Control('d'), HalfPageDown)]),
    bind("Move", "1-6 Tab Shift-Tab", "choose a tab", &[(letter('1'), Tab(0)), (letter('2'), Tab(1)), (letter('3'), Tab(2)), (letter('4'), Tab(3)), (letter('5'), Tab(4)), (letter('6'), Tab(5)), (Plain(KeyCode::Tab), NextTab), (Plain(KeyCode::BackTab), PreviousTab)]),
    bind("Move", "Enter", "open, follow a cable, or jump to the thing", &[(Plain(KeyCode::Enter), Open)]),
    bind("Move", "Esc", "back; clear the filter; stop a sweep", &[(Plain(KeyCode::Esc), Back), (Plain(KeyCode::Backspace), Back)]),
    bind("Find", "/", "filter as you type", &[(letter('/'), Filter)]),
    bind("Find", ":", "go to a name, GUID, LID or PCI address", &[(letter(':'), GoTo)]),
    bind("Find", "n N", "next and previous problem", &[(letter('n'), NextProblem), (letter('N'), PreviousProblem)]),
    bind("Find", "!", "problems only", &[(letter('!'), ProblemsOnly)]),
    bind("Find", "< > I", "sort by another column; invert the order", &[(letter('<'), SortPrevious), (letter('>'), SortNext), (letter('I'), SortReverse)]),
    bind("Find", "i", "all details of the selection", &[(letter('i'), Details)]),
    bind("Find", "v", "another view: hosts, links, every function, plots", &[(letter('v'), View)]),
    bind("Read", "r", "read again; on Overview, Fabric, Findings and Diff, sweep too", &[(letter('r'), Refresh)]),
    bind("Read", "p", "read the subnet's port counters; again for rates", &[(letter('p'), Counters)]),
    bind("Read", "m", "rank links, or colour the panel, by traffic, wait or errors", &[(letter('m'), Measure)]),
    bind("Read", "s", "save a dump", &[(letter('s'), Save)]),
    bind("Read", "b", "set the baseline for Diff", &[(letter('b'), Baseline)]),
    bind("Read", "c", "copy the fix, GUID or address (OSC 52)", &[(letter('c'), Copy)]),
    bind("Tune", "e", "edit a parameter, on one NIC or all", &[(letter('e'), Edit)]),
    bind("Tune", "a x", "apply the staged edits; discard them", &[(letter('a'), Apply), (letter('x'), Discard)]),
    bind("Tune", "u", "undo the last change, after asking", &[(letter('u'), Undo)]),
    bind("Leave", "?", "this help", &[(letter('?'), Help), (Plain(KeyCode::F(1)), Help)]),
    bind("Leave", "q Ctrl-c Ctrl-z", "quit; interrupt; suspend", &[(letter('q'), Quit), (Control('c'), Interrupt), (Control('z'), Suspend)]),
];

pub fn action(event: KeyEvent) -> Option<Action> {
    let pressed = match event.code {
        KeyCode::Char(letter) if event.modifiers.contains(KeyModifiers::CONTROL) => Control(letter),
        code => Plain(code),
    };
    BINDINGS
        .iter()
        .flat_map(|binding| binding.keys)
        .find(|(key, _)| *key == pressed)
        .map(|(_, action)| *action)
}

/// The first key that gives `action`.
pub fn name_of(action: Action) -> String {
    match BINDINGS
        .iter()
        .flat_map(|binding| binding.keys)
        .find(|(_, bound)| *bound == action)
    {
        Some((Plain(KeyCode::Char(letter)), _)) => letter.to_string(),
        Some((Plain(code), _)) => code.to_string(),
        Some((Control(letter), _)) => format!("Ctrl-{letter}"),
        None => String::new(),
    }
}
