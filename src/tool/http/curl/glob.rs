//! curl's `{a,b}` and `[1-9]` in URLs and in the names of uploads.

use crate::tool::http::MOST_REQUESTS;

/// curl takes no more sets and ranges than this.
const MOST_PARTS: usize = 256;

/// One of the texts that a pattern stands for.
#[derive(Clone, Default)]
pub struct Match {
    pub text: String,
    /// What each set or range gave, for `#1` in an output's name.
    choices: Vec<String>,
}

impl Match {
    pub fn literal(text: &str) -> Self {
        Self { text: text.into(), choices: Vec::new() }
    }

    pub fn fill(&self, name: &str) -> String {
        let mut parts = name.split('#');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |filled, part| {
            let rest = part.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let number = part.strip_suffix(rest).and_then(|digits| digits.parse::<usize>().ok()?.checked_sub(1));
            match number.and_then(|number| self.choices.get(number)) {
                Some(choice) => filled + choice + rest,
                None => filled + "#" + part,
            }
        })
    }
}

/// None where there are too many. What is no set or range stays as it is.
pub fn expand(pattern: &str) -> Option<Vec<Match>> {
    let (mut matches, mut rest) = (vec![Match::default()], pattern);
    for _ in 0..MOST_PARTS {
        let (literal, choices) = next(&mut rest);
        matches.iter_mut().for_each(|found| found.text += &literal);
        let Some(choices) = choices else { return Some(matches) };
        // The second limit keeps a long pattern from filling the memory.
        let total = matches.len().saturating_mul(choices.len());
        if total > MOST_REQUESTS || total.saturating_mul(pattern.len()) > MOST_REQUESTS * 2_000 {
            return None;
        }
        let chosen = |found: &Match, choice: &String| Match {
            text: format!("{}{choice}", found.text),
            choices: found.choices.iter().chain([choice]).cloned().collect(),
        };
        matches = matches.iter().flat_map(|found| choices.iter().map(move |choice| chosen(found, choice))).collect();
    }
    None
}

/// The text up to the next set or range, and what that stands for.
fn next(rest: &mut &str) -> (String, Option<Vec<String>>) {
    let mut literal = String::new();
    let mut characters = rest.chars();
    while let Some(character) = characters.next() {
        let found = match character {
            '\\' if characters.as_str().starts_with(['{', '}', '[', ']']) => {
                literal.extend(characters.next());
                continue;
            }
            '{' => set(characters.as_str()),
            '[' => range(characters.as_str()),
            _ => None,
        };
        if let Some((choices, after)) = found {
            *rest = after;
            return (literal, Some(choices));
        }
        literal.push(character);
    }
    (literal, None)
}

fn set(text: &str) -> Option<(Vec<String>, &str)> {
    let (mut choices, mut characters) = (vec![String::new()], text.chars());
    loop {
        match characters.next()? {
            '}' => return Some((choices, characters.as_str())),
            '{' => return None,
            ',' => choices.push(String::new()),
            '\\' => choices.last_mut()?.push(characters.next()?),
            other => choices.last_mut()?.push(other),
        }
    }
}

fn range(text: &str) -> Option<(Vec<String>, &str)> {
    let end = text.bytes().take(64).position(|byte| byte == b']')?;
    let (ends, step) = text[..end].split_once(':').unwrap_or((&text[..end], "1"));
    let ((first, last), step) = (ends.split_once('-')?, step.parse().ok().filter(|step| *step > 0)?);
    let choices: Vec<String> = match (first.as_bytes(), last.as_bytes()) {
        ([first], [last]) if first.is_ascii_alphabetic() => {
            (*first..=*last).step_by(step).map(|it| char::from(it).into()).collect()
        }
        _ => {
            let width = if first.starts_with('0') { first.len() } else { 0 };
            let numbers = (first.parse::<u64>().ok()?..=last.trim_start().parse().ok()?).step_by(step);
            numbers.take(MOST_REQUESTS + 1).map(|number| format!("{number:0width$}")).collect()
        }
    };
    (!choices.is_empty()).then_some((choices, &text[end + 1..]))
}
