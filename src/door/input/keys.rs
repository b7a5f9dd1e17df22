//! The line that is being typed, and the keys that edit it.
//!
//! The client's own editor only draws. It never gets a key that could fetch text which was not
//! seen here, such as its history or a completion.

const MOST_HISTORY: usize = 1000;
/// Empties the line in readline, libedit, linenoise and a terminal's own editor. Without the space,
/// readline rings the bell on a line that is empty already.
pub const CLEAR: &str = "\x05 \x15";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Text(char),
    /// By its letter. Arrows and their kin arrive as the Emacs keys that do the same.
    Control(u8),
    Enter,
    Delete,
    WordLeft,
    WordRight,
    Other,
}

/// The first key and its length. None if more bytes must come first.
pub fn decode(bytes: &[u8]) -> Option<(Key, usize)> {
    Some(match bytes {
        [] | [0x1b] => return None,
        [b'\r', b'\n', ..] => (Key::Enter, 2),
        [b'\r' | b'\n', ..] => (Key::Enter, 1),
        [b'\t', ..] => (Key::Text(' '), 1),
        [0x7f, ..] => (Key::Control(b'H'), 1),
        [0x1b, b'[' | b'O', rest @ ..] => {
            let end = rest.iter().position(|byte| !(0x20..0x40).contains(byte))?;
            let key = match &rest[..=end] {
                b"A" => Key::Control(b'P'),
                b"B" => Key::Control(b'N'),
                b"C" => Key::Control(b'F'),
                b"D" => Key::Control(b'B'),
                b"H" | b"1~" | b"7~" => Key::Control(b'A'),
                b"F" | b"4~" | b"8~" => Key::Control(b'E'),
                b"3~" => Key::Delete,
                b"1;5D" | b"1;3D" => Key::WordLeft,
                b"1;5C" | b"1;3C" => Key::WordRight,
                _ => Key::Other,
            };
            (key, end + 3)
        }
        [0x1b, b'b', ..] => (Key::WordLeft, 2),
        [0x1b, b'f', ..] => (Key::WordRight, 2),
        [0x1b, 0x7f, ..] => (Key::Control(b'W'), 2),
        [0x1b, ..] => (Key::Other, 1),
        [control @ ..0x20, ..] => (Key::Control(control + b'@'), 1),
        [first, ..] => {
            let length = (first.leading_ones() as usize).clamp(1, 4);
            match std::str::from_utf8(&bytes[..length.min(bytes.len())]) {
                Ok(text) => {
                    (text.chars().find(|character| !character.is_control()).map_or(Key::Other, Key::Text), length)
                }
                Err(error) => (Key::Other, error.error_len()?),
            }
        }
    })
}

#[derive(Default)]
pub struct Editor {
    line: Vec<char>,
    cursor: usize,
    cut: Vec<char>,
    history: Vec<Vec<char>>,
    /// How many entries back the line came from, and what was being typed before.
    recalled: usize,
    draft: Vec<char>,
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }

    pub fn take(&mut self) -> String {
        let line = std::mem::take(&mut self.line);
        (self.cursor, self.recalled) = (0, 0);
        let text = line.iter().collect();
        if !line.is_empty() && self.history.last() != Some(&line) {
            self.history.drain(..self.history.len().saturating_sub(MOST_HISTORY));
            self.history.push(line);
        }
        text
    }

    /// Applies a key. Returns the keys that make the client's editor show the result.
    pub fn press(&mut self, key: Key) -> String {
        let (cursor, end) = (self.cursor, self.line.len());
        match key {
            Key::Text(character) => {
                self.line.insert(cursor, character);
                self.cursor += 1;
                return character.into();
            }
            Key::Control(b'H') if cursor > 0 => {
                self.cursor -= 1;
                self.line.remove(self.cursor);
                return "\x7f".into();
            }
            Key::Control(b'L') => return "\x0c".into(),
            Key::Control(b'A') => return self.go_to(0),
            Key::Control(b'E') => return self.go_to(end),
            Key::Control(b'B') => return self.go_to(cursor.saturating_sub(1)),
            Key::Control(b'F') => return self.go_to(end.min(cursor + 1)),
            Key::WordLeft => return self.go_to(self.word_start()),
            Key::WordRight => return self.go_to(cursor + word_length(self.line[cursor..].iter())),
            Key::Delete | Key::Control(b'D') if cursor < end => drop(self.line.remove(cursor)),
            Key::Control(b'K') => self.cut(cursor, end),
            Key::Control(b'U') => self.cut(0, cursor),
            Key::Control(b'W') => self.cut(self.word_start(), cursor),
            Key::Control(b'Y') => {
                self.line.splice(cursor..cursor, self.cut.clone());
                self.cursor += self.cut.len();
            }
            Key::Control(b'P') if self.recalled < self.history.len() => self.recall(self.recalled + 1),
            Key::Control(b'N') if self.recalled > 0 => self.recall(self.recalled - 1),
            _ => return String::new(),
        }
        let line: String = self.line.iter().collect();
        format!("{CLEAR}{line}{}", "\x02".repeat(self.line.len() - self.cursor))
    }

    fn go_to(&mut self, place: usize) -> String {
        let from = std::mem::replace(&mut self.cursor, place);
        if place < from { "\x02" } else { "\x06" }.repeat(place.abs_diff(from))
    }

    fn word_start(&self) -> usize {
        self.cursor - word_length(self.line[..self.cursor].iter().rev())
    }

    fn cut(&mut self, start: usize, end: usize) {
        self.cut = self.line.drain(start..end).collect();
        self.cursor = start;
    }

    fn recall(&mut self, back: usize) {
        if self.recalled == 0 {
            self.draft = self.line.clone();
        }
        self.line = self.history.get(self.history.len() - back).unwrap_or(&self.draft).clone();
        (self.recalled, self.cursor) = (back, self.line.len());
    }
}

/// Blanks, and the word after them.
fn word_length<'a>(characters: impl Iterator<Item = &'a char> + Clone) -> usize {
    let blanks = characters.clone().take_while(|character| **character == ' ').count();
    blanks + characters.skip(blanks).take_while(|character| **character != ' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A client's editor, as far as it is ever driven.
    fn draw(line: &mut Vec<char>, cursor: &mut usize, keys: &str) {
        for key in keys.chars() {
            match key {
                '\x02' => *cursor -= 1,
                '\x06' => *cursor += 1,
                '\x05' => *cursor = line.len(),
                '\x15' => drop(line.drain(..std::mem::take(cursor))),
                '\x0c' => {}
                '\x7f' => {
                    *cursor -= 1;
                    line.remove(*cursor);
                }
                text => {
                    assert!(!text.is_control(), "{text:?} reached the client");
                    line.insert(*cursor, text);
                    *cursor += 1;
                }
            }
        }
    }

    #[test]
    fn the_client_shows_the_line_that_will_be_judged_whatever_is_typed() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces: [&[u8]; 9] =
            [b"\x1b[A", b"\x1b[B", b"\x1b[D", b"\x1b[3~", b"\x1bb", b"\x1bf", "é".as_bytes(), b"ab ", b"\r"];
        let mut bytes = Vec::new();
        for _ in 0..20_000 {
            bytes.extend(if random.bool() { pieces[random.usize(..9)].to_vec() } else { vec![random.u8(..)] });
        }
        let (mut editor, mut shown, mut cursor, mut rest) = (Editor::default(), Vec::new(), 0, &bytes[..]);
        while let Some((key, length)) = decode(rest) {
            rest = &rest[length..];
            if key == Key::Enter {
                cursor = 0;
                assert_eq!(editor.take(), shown.drain(..).collect::<String>());
            }
            draw(&mut shown, &mut cursor, &editor.press(key));
            assert_eq!((&shown, cursor), (&editor.line, editor.cursor));
        }
        assert!(rest.len() < 8);
    }
}
