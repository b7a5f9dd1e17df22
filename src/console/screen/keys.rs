//! Keys from the terminal's bytes.
//!
//! The console reads these itself, because a reader that buffers would hide when a key came and
//! what came with it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Char(char),
    /// Part of a paste, which is only ever text.
    Pasted(char),
    Control(char),
    Enter,
    Escape,
    Backspace,
    Tab,
    BackTab,
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence or a character whose end has not come.
    unfinished: Vec<u8>,
    pasting: bool,
}

const ESCAPE: u8 = 0x1b;

impl Decoder {
    pub fn decode(&mut self, input: &[u8]) -> Vec<Key> {
        let bytes = [&std::mem::take(&mut self.unfinished), input].concat();
        let (mut rest, mut keys) = (&bytes[..], Vec::new());
        while let Some((length, key)) = self.first(rest) {
            keys.extend(key);
            rest = rest.get(length..).unwrap_or_default();
        }
        self.unfinished = rest.iter().copied().take(32).collect();
        keys
    }

    /// The length of what the bytes start with, and its key if it has one. None if it is not all there.
    fn first(&mut self, bytes: &[u8]) -> Option<(usize, Option<Key>)> {
        Some(match bytes {
            [ESCAPE, b'[' | b'O', rest @ ..] => {
                let end = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
                (end + 3, self.sequence(&rest[..=end]))
            }
            [ESCAPE] if self.pasting => return None,
            [ESCAPE] | [ESCAPE, ESCAPE, ..] => (1, (!self.pasting).then_some(Key::Escape)),
            // With Alt.
            [ESCAPE, ..] => (2, None),
            _ => {
                let chunk = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
                match chunk.valid().chars().next() {
                    Some(character) => (character.len_utf8(), self.character(character)),
                    None if chunk.invalid().len() == bytes.len() => return None,
                    None => (1, None),
                }
            }
        })
    }

    fn character(&self, character: char) -> Option<Key> {
        Some(match character {
            // Ctrl-C must work even if the end of a paste was lost.
            '\x03' => Key::Control('c'),
            _ if self.pasting => Key::Pasted(if character.is_control() { ' ' } else { character }),
            '\r' | '\n' => Key::Enter,
            '\t' => Key::Tab,
            '\x7f' | '\x08' => Key::Backspace,
            '\x01'..='\x1a' => Key::Control(char::from(character as u8 + 0x60)),
            _ if character.is_control() => return None,
            _ => Key::Char(character),
        })
    }

    fn sequence(&mut self, sequence: &[u8]) -> Option<Key> {
        if let b"200~" | b"201~" = sequence {
            self.pasting = sequence == b"200~";
        }
        Some(match sequence {
            _ if self.pasting => return None,
            [.., b'A'] => Key::Up,
            [.., b'B'] => Key::Down,
            [.., b'C'] => Key::Right,
            [.., b'D'] => Key::Left,
            b"Z" => Key::BackTab,
            b"5~" => Key::PageUp,
            b"6~" => Key::PageDown,
            b"H" | b"1~" | b"7~" => Key::Home,
            b"F" | b"4~" | b"8~" => Key::End,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_named() {
        let keys = Decoder::default().decode("y\x1b[A\x1bOB\x1b[6~\x1by\x15表\r\x1b".as_bytes());
        let expected = [Key::Char('y'), Key::Up, Key::Down, Key::PageDown, Key::Control('u'), Key::Char('表')];
        assert_eq!(keys, [&expected[..], &[Key::Enter, Key::Escape]].concat());
    }

    #[test]
    fn a_paste_holds_no_key_however_it_is_cut() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let (mut decoder, mut rest) = (Decoder::default(), "y\ré\x1b[Ay\x1b[201~n".as_bytes());
            let mut keys = decoder.decode(b"\x1b[200~");
            while !rest.is_empty() {
                let (piece, later) = rest.split_at(random.usize(1..=rest.len()));
                keys.extend(decoder.decode(piece));
                rest = later;
            }
            assert_eq!(keys, [Key::Pasted('y'), Key::Pasted(' '), Key::Pasted('é'), Key::Pasted('y'), Key::Char('n')]);
        }
    }

    #[test]
    fn noise_makes_up_no_yes() {
        let (mut random, mut decoder) = (fastrand::Rng::with_seed(6), Decoder::default());
        for _ in 0..2000 {
            let noise: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..)).filter(|byte| *byte != b'y').collect();
            assert!(!decoder.decode(&noise).contains(&Key::Char('y')));
        }
    }
}
