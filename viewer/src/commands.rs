//! Everything that a key or a button can ask for, and the keys.

use egui::{Context, Event, Key, KeyboardShortcut, Modifiers};

use crate::document::Document;
use crate::focus::SHORTEST_VIEW;
use crate::plot::Window;
use crate::preferences::Tab;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    Open,
    TypeFrame,
    TypeSearch,
    Help,
    Show(Tab),
    Move(Move),
}

/// A change of view or selection in the open trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    NextFrame,
    PreviousFrame,
    NextLate,
    PreviousLate,
    Worst,
    NextMatch,
    PreviousMatch,
    ZoomIn,
    ZoomOut,
    PanLeft,
    PanRight,
    ScrollUp,
    ScrollDown,
    PageUp,
    PageDown,
    Fit,
    ShowAll,
    Deselect,
}

const fn plain(key: Key) -> KeyboardShortcut {
    KeyboardShortcut::new(Modifiers::NONE, key)
}

const fn control(key: Key) -> KeyboardShortcut {
    KeyboardShortcut::new(Modifiers::COMMAND, key)
}

/// The keys of each command, and what the list of shortcuts calls it. A key with Shift comes
/// before the same key without, which would match as well.
pub const SHORTCUTS: &[(Command, &[KeyboardShortcut], &str)] = &[
    (
        Command::Move(Move::NextLate),
        &[plain(Key::N)],
        "Next late frame",
    ),
    (
        Command::Move(Move::PreviousLate),
        &[plain(Key::P)],
        "Previous late frame",
    ),
    (
        Command::Move(Move::Worst),
        &[plain(Key::Home)],
        "Worst frame",
    ),
    (
        Command::Move(Move::NextFrame),
        &[plain(Key::ArrowRight)],
        "Next frame",
    ),
    (
        Command::Move(Move::PreviousFrame),
        &[plain(Key::ArrowLeft)],
        "Previous frame",
    ),
    (
        Command::TypeFrame,
        &[plain(Key::G), control(Key::G)],
        "Go to a frame by number",
    ),
    (
        Command::Move(Move::ZoomIn),
        &[plain(Key::W), plain(Key::Plus), plain(Key::Equals)],
        "Zoom in",
    ),
    (
        Command::Move(Move::ZoomOut),
        &[plain(Key::S), plain(Key::Minus)],
        "Zoom out",
    ),
    (Command::Move(Move::PanLeft), &[plain(Key::A)], "Pan left"),
    (Command::Move(Move::PanRight), &[plain(Key::D)], "Pan right"),
    (
        Command::Move(Move::ScrollUp),
        &[plain(Key::ArrowUp)],
        "Scroll the tracks up",
    ),
    (
        Command::Move(Move::ScrollDown),
        &[plain(Key::ArrowDown)],
        "Scroll the tracks down",
    ),
    (
        Command::Move(Move::PageUp),
        &[plain(Key::PageUp)],
        "A page up",
    ),
    (
        Command::Move(Move::PageDown),
        &[plain(Key::PageDown)],
        "A page down",
    ),
    (
        Command::TypeSearch,
        &[control(Key::F), plain(Key::Slash)],
        "Search by name",
    ),
    (
        Command::Move(Move::PreviousMatch),
        &[KeyboardShortcut::new(Modifiers::SHIFT, Key::F3)],
        "Previous match",
    ),
    (
        Command::Move(Move::NextMatch),
        &[plain(Key::F3)],
        "Next match",
    ),
    (
        Command::Move(Move::Fit),
        &[plain(Key::F)],
        "Fit the selection",
    ),
    (
        Command::Move(Move::ShowAll),
        &[plain(Key::Z)],
        "Show the whole trace",
    ),
    (
        Command::Move(Move::Deselect),
        &[plain(Key::Escape)],
        "Clear the selection and the search",
    ),
    (
        Command::Show(Tab::Worst),
        &[plain(Key::Num1)],
        "Worst frames",
    ),
    (Command::Show(Tab::Logs), &[plain(Key::Num2)], "Logs"),
    (Command::Show(Tab::Jobs), &[plain(Key::Num3)], "Jobs"),
    (Command::Show(Tab::Runs), &[plain(Key::Num4)], "Runs"),
    (Command::Show(Tab::Range), &[plain(Key::Num5)], "Range"),
    (Command::Show(Tab::Compare), &[plain(Key::Num6)], "Compare"),
    (Command::Show(Tab::Trace), &[plain(Key::Num7)], "Trace"),
    (Command::Show(Tab::WhatIf), &[plain(Key::Num8)], "What if"),
    (Command::Open, &[control(Key::O)], "Open a trace"),
    (
        Command::Help,
        &[plain(Key::F1), plain(Key::Questionmark)],
        "List the shortcuts",
    ),
];

/// The commands whose keys were pressed, in order. A text box or a menu keeps the keys to itself.
pub fn pressed(ctx: &Context) -> Vec<Command> {
    let mut typing = ctx.text_edit_focused() || ctx.any_popup_open();
    let mut commands = Vec::new();
    let mut after_command = false;
    let keep = |event: &Event| match *event {
        Event::Key {
            key,
            modifiers,
            pressed: true,
            ..
        } => {
            let command = command_for(key, modifiers).filter(|_| !typing || modifiers.command);
            typing |= matches!(command, Some(Command::TypeFrame | Command::TypeSearch));
            commands.extend(command);
            after_command = command.is_some();
            !after_command
        }
        // The letter that opens a box must not land in it.
        Event::Text(_) => !std::mem::take(&mut after_command),
        _ => true,
    };
    ctx.input_mut(|input| input.events.retain(keep));
    commands
}

fn command_for(key: Key, modifiers: Modifiers) -> Option<Command> {
    let fits = |shortcut: &KeyboardShortcut| {
        shortcut.logical_key == key && modifiers.matches_logically(shortcut.modifiers)
    };
    SHORTCUTS
        .iter()
        .find(|(_, keys, _)| keys.iter().any(fits))
        .map(|(command, ..)| *command)
}

/// A shortcut as its keys are labelled.
pub fn spell(ctx: &Context, shortcut: &KeyboardShortcut) -> String {
    let symbol = shortcut.logical_key.symbol_or_name();
    match shortcut.modifiers.is_none() && symbol.is_ascii() {
        true => symbol.to_owned(),
        false => ctx.format_shortcut(shortcut),
    }
}

impl Command {
    /// What it does and its first key, for a button's tooltip.
    pub fn hint(self, ctx: &Context) -> String {
        let entry = SHORTCUTS.iter().find(|(command, ..)| *command == self);
        entry.map_or_else(String::new, |(_, keys, name)| {
            format!("{name} ({})", spell(ctx, &keys[0]))
        })
    }
}

impl Move {
    /// The place in the run of the frame that it leads to, if it leads to one.
    pub fn frame(self, document: &Document) -> Option<usize> {
        let run = document.run();
        let (late, at) = (&run.ranking.late, run.selected?);
        match self {
            Move::NextFrame => Some(at + 1).filter(|&next| next < run.trace.frames().len()),
            Move::PreviousFrame => at.checked_sub(1),
            Move::NextLate => late
                .get(late.partition_point(|&place| place <= at))
                .copied(),
            Move::PreviousLate => late[..late.partition_point(|&place| place < at)]
                .last()
                .copied(),
            Move::Worst => run.ranking.first,
            _ => None,
        }
    }

    /// Carries it out. Zooming keeps the moment at `anchor` in place.
    pub fn apply(self, document: &mut Document, anchor: Option<f64>) {
        if let Some(place) = self.frame(document) {
            return document.go_to_in_run(place);
        }
        let (trace, focus) = (&document.data.recording.trace, &mut document.focus);
        let window = focus.window();
        let anchor = anchor.unwrap_or(window.center());
        let span = focus
            .span
            .and_then(|span| span.find(trace))
            .map(|span| span.time());
        match self {
            Move::ZoomIn => focus.move_to(window.zoomed(1.4, anchor, SHORTEST_VIEW)),
            Move::ZoomOut => focus.move_to(window.zoomed(1.0 / 1.4, anchor, SHORTEST_VIEW)),
            Move::PanLeft => focus.move_to(window.shifted(-0.12 * window.len())),
            Move::PanRight => focus.move_to(window.shifted(0.12 * window.len())),
            Move::ScrollUp => focus.scroll -= 0.15,
            Move::ScrollDown => focus.scroll += 0.15,
            Move::PageUp => focus.scroll -= 0.85,
            Move::PageDown => focus.scroll += 0.85,
            Move::ShowAll => focus.show_all(),
            Move::Fit => {
                let frame = focus.frame.map(|place| &trace.frames()[place]);
                let marked = focus.marked.clone().filter(|marked| !marked.is_empty());
                if let Some(time) = marked.or(span).or(frame.map(|frame| frame.felt_time())) {
                    focus.jump_to(Window::around(time, 0.06));
                }
            }
            Move::Deselect => {
                focus.clear();
                (focus.range, focus.subject) = (None, None);
                document.search.text.clear();
            }
            Move::NextMatch | Move::PreviousMatch => {
                let Some(matches) = &document.search.matches else {
                    return;
                };
                let forward = self == Move::NextMatch;
                let from = span.map_or(window.start as u64, |time| time.start);
                let other_end = if forward { 0 } else { u64::MAX };
                let found = [from, other_end]
                    .into_iter()
                    .find_map(|time| matches.neighbour(trace, time, forward));
                if let Some(span) = found {
                    focus.show_span(trace, span);
                    focus.follow_span(trace);
                }
            }
            _ => {}
        }
    }
}
