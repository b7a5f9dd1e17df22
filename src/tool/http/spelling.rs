//! Parsed arguments as rules see them.

use crate::tool::args::{Arg, Args, Syntax};

/// Each option under each of its names, with its value attached.
pub fn words(syntax: &Syntax, args: &Args) -> Vec<String> {
    let mut words = Vec::with_capacity(args.0.len());
    for arg in &args.0 {
        match arg {
            Arg::Option(name, value) => {
                let mut all = syntax.options.split_ascii_whitespace().map(|option| option.trim_end_matches(['=', '?']));
                let names = all.find(|names| names.rsplit('|').next() == Some(name)).unwrap_or(name);
                let value = value.as_ref().map(|value| format!("={}", value.display())).unwrap_or_default();
                words.extend(names.split('|').map(|name| format!("{}{value}", dashed(name))));
            }
            Arg::Negated(name) => words.push(format!("--no-{name}")),
            Arg::Operand(word) | Arg::Unknown(word) => words.push(word.to_string_lossy().into_owned()),
            Arg::Separator => words.push("--".into()),
        }
    }
    words
}

pub fn dashed(name: &str) -> String {
    format!("{}{name}", if name.len() == 1 { "-" } else { "--" })
}
