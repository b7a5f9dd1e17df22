//! The narrowest rules that say what some scopes say.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use toml_edit::{Array, Table, Value, value};

use super::examples;
use crate::model::{Class, Decision, Scope, UsageError};
use crate::policy::{Policy, Sources};

pub struct Draft<'a> {
    pub action: Decision,
    pub class: Option<Class>,
    pub reason: String,
    /// A command that was answered this way.
    pub command: &'a str,
    pub sources: &'a Sources,
    pub policy: &'a Policy,
}

fn list(entries: impl IntoIterator<Item = impl Into<Value>>) -> toml_edit::Item {
    value(Array::from_iter(entries))
}

fn dotted(entries: impl IntoIterator<Item = (String, toml_edit::Item)>) -> toml_edit::Item {
    let mut table = Table::from_iter(entries);
    table.set_dotted(true);
    table.into()
}

impl Draft<'_> {
    /// One `[[rule]]` table.
    pub fn rule(&self, id: &str, scope: &Scope) -> Result<String> {
        let mut rule = Table::new();
        rule["id"] = value(id);
        rule["effects"] = list([globset::escape(&scope.kind)]);
        let path = scope.path.as_ref().map(|path| self.relative(path));
        let database = scope.database.as_ref().map(|name| self.relative(name));
        // A socket's folder is no host that a rule could share with another machine.
        let host = scope.host.as_deref().map(|host| if host.starts_with('/') { "localhost" } else { host });
        for (key, entry) in [
            ("paths", path.as_deref()),
            ("methods", scope.method.as_deref()),
            ("hosts", host),
            ("branches", scope.branch.as_deref()),
            ("databases", database.as_deref()),
            ("sql", scope.sql.as_deref()),
            ("tables", scope.table.as_deref()),
        ] {
            if let Some(entry) = entry {
                rule[key] = list([globset::escape(entry)]);
            }
        }
        if let Some(command) = &scope.command {
            self.name_command(&mut rule, command, &scope.text)?;
        }
        rule["action"] = value(self.action.to_string());
        if let Some(class) = self.class.filter(|_| self.action != Decision::Allow) {
            rule["class"] = value(class.to_string());
        }
        rule["reason"] = value(&self.reason);
        rule["last_verified"] = value(jiff::ZonedDateTime::now().date().to_string().parse::<Value>()?);
        let written = |rule: &Table| format!("[[rule]]\n{}", toml_edit::DocumentMut::from(rule.clone()));
        let trial = Policy::with_rule(self.sources, &written(&rule))?;
        let matches = |line: &String| examples::matches(&trial, self.sources, id, line);
        let made_up = |other| examples::made_up(scope, path.as_deref().or(database.as_deref()), other);
        let matching = made_up("").into_iter().chain([self.command.to_owned()]).find(matches);
        let examples = [("match", matching), ("skip", made_up("other").filter(|line| !matches(line)))];
        rule["examples"] = dotted(examples.into_iter().filter_map(|(key, line)| Some((key.into(), list([line?])))));
        Ok(written(&rule))
    }

    /// Relative to the project where it lies inside, so that the rule holds in every clone.
    fn relative(&self, path: &str) -> String {
        Path::new(path)
            .strip_prefix(&self.sources.project)
            .map_or_else(|_| path.into(), |rest| format!("./{}", rest.display()))
    }

    /// Has the rule name this very command, and the context or profile that it was aimed at.
    fn name_command(&self, rule: &mut Table, command: &str, text: &str) -> Result<()> {
        let words = shell_words::split(command).unwrap_or_default();
        let refusal = |why: &str| UsageError(format!("no rule can name `{command}` exactly: {why}"));
        let (program, arguments) = words.split_first().ok_or_else(|| refusal("it is no command"))?;
        ensure!(self.policy.concerns(program), refusal("it is no command that a rule could know"));
        ensure!(!command.contains("***"), refusal("it holds a secret"));
        rule["program"] = value(globset::escape(program));
        rule["regex"] = value(format!("^{}$", regex::escape(&arguments.join(" "))));
        let described = self.policy.packs.of(program).into_iter().flat_map(|pack| &pack.programs);
        let names = described.flat_map(|it| &it.targets).map(|(name, _)| name.as_str()).chain(["host", "database"]);
        let mut targets: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        // After the command, a scope's text has `, NAME VALUE (from PLACE)` for each target.
        for context in text.strip_prefix(command).unwrap_or_default().split(", ").skip(1) {
            let context = context.split(" (from ").next().unwrap_or(context);
            let aim = |name: &str| context.strip_prefix(&format!("{} ", name.replace('_', " ")));
            let named = names.clone().filter_map(|name| Some((name, aim(name)?))).max_by_key(|(name, _)| name.len());
            let (name, aim) = named.ok_or_else(|| refusal(&format!("it cannot say `{context}`")))?;
            targets.entry(name).or_default().push(globset::escape(aim));
        }
        rule["targets"] = dotted(targets.into_iter().map(|(name, aims)| (name.into(), list(aims))));
        Ok(())
    }
}
