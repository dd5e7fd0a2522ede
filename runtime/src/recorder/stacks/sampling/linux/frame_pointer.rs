//! Works out the frame pointer of a sleeping thread, which the kernel does not tell.
//!
//! The standard library is built with frame pointers, so its unwind rules need one. The prologue of
//! such a function says how far its frame pointer lies above its stack pointer. Once one is found,
//! each frame gives the next.

use framehop::x86_64::UnwindRegsX86_64;

use super::read_memory;
use crate::recorder::stacks::platform::unwind::Snapshot;

/// No frame is here, so a rule that uses it fails. Zero would mean the end of the stack.
pub(super) const UNKNOWN: u64 = 1;

/// `push rbp; mov rbp, rsp`
const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xe5];
const PAGE: u64 = 4096;
/// How far before a call its function may begin.
const LONGEST_FUNCTION: u64 = 8 * PAGE;
/// A frame may be larger than its prologue shows, as when it is realigned. This many words are tried.
const MOST_WORDS: u64 = 2048;

/// The registers of the frame at `address` with a frame pointer, if they lacked one and it is found.
pub(in super::super) fn complete_registers(
    snapshot: &Snapshot<'_>,
    address: u64,
    mut registers: UnwindRegsX86_64,
) -> Option<UnwindRegsX86_64> {
    if registers.bp() != UNKNOWN {
        return None;
    }
    let least = registers.sp() + frame_size(&code_after_prologue(address)?);
    let return_address = |frame: u64| Some((frame, snapshot.word_at(frame + 8)?));
    let frames = (0..MOST_WORDS).map(|word| least + 8 * word);
    let (frame, _) = frames
        .map_while(return_address)
        .find(|&(_, to)| follows_a_call(to))?;
    registers.set_bp(frame);
    Some(registers)
}

/// What follows the last prologue before `address`.
fn code_after_prologue(address: u64) -> Option<[u8; 32]> {
    let mut buffer = [0; PAGE as usize + PROLOGUE.len()];
    let mut end = address;
    while address - end < LONGEST_FUNCTION {
        // A page at a time, since the one before may not be mapped.
        let start = end.checked_sub(1)? / PAGE * PAGE;
        let code = &mut buffer[..(end - start) as usize + PROLOGUE.len() - 1];
        read_memory(start, code).then_some(())?;
        if let Some(at) = code.array_windows().rposition(|bytes| *bytes == PROLOGUE) {
            let mut after = [0; _];
            return read_memory(start + (at + PROLOGUE.len()) as u64, &mut after).then_some(after);
        }
        end = start;
    }
    None
}

/// What the pushes and the subtraction at the start of `code` take from the stack pointer.
fn frame_size(mut code: &[u8]) -> u64 {
    let mut pushed = 0;
    loop {
        match *code {
            [0x41, 0x50..=0x57, ref rest @ ..] | [0x50..=0x57, ref rest @ ..] => {
                (pushed, code) = (pushed + 8, rest)
            }
            [0x48, 0x83, 0xec, bytes @ 0..0x80, ..] => return pushed + u64::from(bytes),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => {
                return pushed + u64::from(u32::from_le_bytes([a, b, c, d]));
            }
            _ => return pushed,
        }
    }
}

fn follows_a_call(address: u64) -> bool {
    let mut code = [0; 7];
    address > PAGE && read_memory(address - code.len() as u64, &mut code) && ends_in_a_call(code)
}

/// A direct call is `e8` and four bytes. An indirect one is `ff`, a byte whose middle field is 2,
/// and up to five more.
fn ends_in_a_call(code: [u8; 7]) -> bool {
    let is_indirect = |length: &usize| code[7 - length] == 0xff && code[8 - length] >> 3 & 7 == 2;
    code[2] == 0xe8 || [2, 3, 4, 6, 7].iter().any(is_indirect)
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_prologue_gives_the_size_of_its_frame() {
        assert_eq!(
            frame_size(&[0x41, 0x57, 0x53, 0x48, 0x83, 0xec, 0x28]),
            16 + 0x28
        );
        assert_eq!(
            frame_size(&[0x53, 0x48, 0x81, 0xec, 0x08, 0x01, 0, 0]),
            8 + 0x108
        );
        assert_eq!(frame_size(&[0x53, 0x50, 0x48, 0x89, 0xfb]), 16);
    }

    #[test]
    fn calls_are_told_from_jumps_and_other_code() {
        assert!(ends_in_a_call([0, 0, 0xe8, 1, 2, 3, 4]));
        assert!(ends_in_a_call([0, 0xff, 0x15, 1, 2, 3, 4]));
        assert!(ends_in_a_call([0, 0, 0, 0, 0, 0xff, 0xd0]));
        assert!(!ends_in_a_call([0, 0, 0, 0, 0, 0xff, 0xe0]));
        assert!(!ends_in_a_call([0x90; 7]));
    }
}
