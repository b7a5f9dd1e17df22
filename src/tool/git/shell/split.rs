//! Splitting shell text into the words of its simple commands, in the order that they would start.

use std::mem::take;

use anyhow::{Result, ensure};

/// Stands in a word for what only the shell can work out.
pub const UNKNOWN: char = '\u{fffd}';

/// The command that is being read.
#[derive(Default)]
struct Open {
    words: Vec<String>,
    word: Option<String>,
    quote: Option<char>,
    /// The next word names a file to redirect to.
    redirects: bool,
    /// What ends the substitution or subshell that it lies in.
    closer: Option<char>,
}

impl Open {
    fn add(&mut self, characters: impl IntoIterator<Item = char>) {
        self.word.get_or_insert_default().extend(characters);
    }

    fn end_word(&mut self) {
        if let Some(word) = self.word.take().filter(|_| !take(&mut self.redirects)) {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) -> Vec<String> {
        self.end_word();
        take(&mut self.words)
    }

    fn add_parameter(&mut self, name: &str, arguments: &[String]) {
        let chosen = match name.parse::<usize>() {
            Ok(position @ 1..) => arguments.get(position - 1..position).unwrap_or_default(),
            _ if name == "@" => arguments,
            _ => return self.add([UNKNOWN]),
        };
        if chosen.is_empty() {
            self.word.take_if(|word| word.is_empty());
        }
        for (number, argument) in chosen.iter().enumerate() {
            if number > 0 {
                self.end_word();
            }
            let is_split = self.quote.is_none() && argument.contains(char::is_whitespace);
            self.add(argument.chars().chain(is_split.then_some(UNKNOWN)));
        }
    }
}

/// `arguments` are the positional parameters. Redirections are left out.
pub fn commands(text: &str, arguments: &[String]) -> Result<Vec<Vec<String>>> {
    let (mut all, mut open, mut outer) = (Vec::new(), Open::default(), Vec::new());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let mut enter =
            |open: &mut Open, closer| outer.push(std::mem::replace(open, Open { closer, ..Open::default() }));
        match (character, open.quote) {
            (_, Some(quote)) if character == quote => open.quote = None,
            (_, Some('\'')) => open.add([character]),
            ('\\', _) => open.add(characters.next().filter(|next| *next != '\n')),
            (_, None) if open.closer == Some(character) => {
                all.push(open.end_command());
                open = outer.pop().unwrap_or_default();
            }
            ('`' | '$', _) if character == '`' || characters.next_if_eq(&'(').is_some() => {
                open.add([UNKNOWN]);
                enter(&mut open, Some(if character == '`' { '`' } else { ')' }));
            }
            ('$', _) => {
                let name: String =
                    match characters.next_if(|next| *next == '{' || *next == '@' || next.is_ascii_digit()) {
                        Some('{') => characters.by_ref().take_while(|next| *next != '}').collect(),
                        single => single.into_iter().collect(),
                    };
                ensure!(!name.contains("git"), "cannot read `${{{name}}}`");
                open.add_parameter(&name, arguments);
            }
            (_, Some(_)) => open.add([character]),
            ('\'' | '"', None) => {
                open.quote = Some(character);
                open.add([]);
            }
            ('#', None) if open.word.is_none() => while characters.next_if(|next| *next != '\n').is_some() {},
            ('~', None) if open.word.is_none() => open.add([UNKNOWN]),
            ('<' | '>', None) => {
                open.word.take_if(|descriptor| descriptor.parse::<u8>().is_ok());
                open.end_word();
                open.redirects = true;
                characters.next_if(|next| *next == '&' || *next == '|');
            }
            ('(', None) => {
                all.push(open.end_command());
                enter(&mut open, Some(')'));
            }
            (';' | '&' | '|' | ')' | '\n', None) => all.push(open.end_command()),
            (' ' | '\t', None) => open.end_word(),
            _ => open.add([character]),
        }
    }
    ensure!(open.quote.is_none() && outer.is_empty(), "cannot read `{text}`: a quote or bracket is not closed");
    all.push(open.end_command());
    all.retain(|words| !words.is_empty());
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> String {
        let found = commands(text, &["a b".into(), "c".into()]).unwrap();
        found.iter().map(|words| words.join(",")).collect::<Vec<_>>().join(" | ").replace(UNKNOWN, "?")
    }

    #[test]
    fn finds_every_command() {
        assert_eq!(split(r#"f() { git push "$1" ${2} 2>&1 >log; }; f "$@" # x"#), "f | {,git,push,a b,c | } | f,a b,c");
        assert_eq!(split(r#"x "$(git 'a;b' `y`)z" && git $v"#), "y | git,a;b,? | x,?z | git,?v");
    }

    #[test]
    fn no_text_makes_it_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["$", "(", ")", "`", "'", "\"", "\\", "{", "}", "9", "@", " ", "é", ">", "#", "\n", "git"];
        let read = (0..5000).filter(|_| {
            let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            commands(&text, &["x".into()]).is_ok()
        });
        assert!((1..5000).contains(&read.count()));
    }
}
