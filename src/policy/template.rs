//! Filling the held command's words into a rule's `preview`.

use std::ffi::OsString;

use super::matching::{Typed, View};

/// Each placeholder is a whole word and becomes whole words, so nothing typed can be read as syntax.
pub fn expand(template: &[String], view: Option<&View>) -> Vec<OsString> {
    let words = |word: &String| {
        let is_known = |name: &&str| matches!(*name, "program" | "args" | "operands") || name.starts_with('-');
        match word.strip_prefix('{').and_then(|word| word.strip_suffix('}')).filter(is_known) {
            Some(name) => view.map(|view| fill(name, view)).unwrap_or_default(),
            None => vec![word.into()],
        }
    };
    template.iter().flat_map(words).collect()
}

fn fill(name: &str, view: &View) -> Vec<OsString> {
    let Typed { command, args, normal } = view.typed;
    let operands = view.words().operands.iter().filter(|it| it.is_sure && !it.text.starts_with('-')).map(|it| it.text);
    match name {
        "program" => vec![command.path.clone().map_or_else(|| command.program.clone().into(), Into::into)],
        "args" => command.args.clone(),
        "operands" => operands.skip(1).map(Into::into).collect(),
        _ => {
            let flags = view.words().flags.iter().filter(|flag| flag.is_named(name.trim_start_matches('-')));
            // A cluster of letters would bring other options along.
            let typed = flags
                .filter(|flag| flag.stands_alone)
                .filter_map(|flag| normal.unwrap_or(args).get(flag.typed.clone()));
            typed.flatten().map(Into::into).collect()
        }
    }
}
