//! The narrowest rules that say what some scopes say.

use std::path::Path;

use anyhow::{Result, ensure};
use toml_edit::{Array, Table, Value, value};

use super::lesson::is_folder;
use crate::model::text::quote;
use crate::model::{Class, Decision, Scope, UsageError};
use crate::policy::Policy;

pub struct Draft<'a> {
    pub action: Decision,
    pub class: Option<Class>,
    pub reason: String,
    /// A command that was answered this way.
    pub command: &'a str,
    pub project: &'a Path,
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
        let (matching, skipping) = match &scope.command {
            Some(command) => self.name_command(&mut rule, command, &scope.text)?,
            None => self.examples(scope, path.as_deref(), database.as_deref()),
        };
        rule["action"] = value(self.action.to_string());
        if let Some(class) = self.class.filter(|_| self.action != Decision::Allow) {
            rule["class"] = value(class.to_string());
        }
        rule["reason"] = value(&self.reason);
        rule["last_verified"] = value(jiff::ZonedDateTime::now().date().to_string().parse::<Value>()?);
        rule["examples"] = dotted([("match".into(), list([matching])), ("skip".into(), list([skipping]))]);
        Ok(format!("[[rule]]\n{}", toml_edit::DocumentMut::from(rule)))
    }

    /// Relative to the project where it lies inside, so that the rule holds in every clone.
    fn relative(&self, path: &str) -> String {
        Path::new(path).strip_prefix(self.project).map_or_else(|_| path.into(), |rest| format!("./{}", rest.display()))
    }

    /// Has the rule name this very command, and the context or profile that it was aimed at.
    fn name_command(&self, rule: &mut Table, command: &str, text: &str) -> Result<(String, String)> {
        let words = shell_words::split(command).unwrap_or_default();
        let refusal = |why: &str| UsageError(format!("no rule can name `{command}` exactly: {why}"));
        let (program, arguments) = words.split_first().ok_or_else(|| refusal("it is no command"))?;
        ensure!(self.policy.concerns(program), refusal("askfirst could not tell what it does"));
        ensure!(!command.contains("***"), refusal("it holds a secret"));
        rule["program"] = value(globset::escape(program));
        rule["regex"] = value(format!("^{}$", regex::escape(&arguments.join(" "))));
        let contexts = text.strip_prefix(command).unwrap_or_default().split(", ");
        let target = |(name, aim): (&str, &str)| (name.replace(' ', "_"), value(globset::escape(aim)));
        let targets: Vec<_> = contexts.filter_map(|context| context.rsplit_once(' ')).map(target).collect();
        if !targets.is_empty() {
            rule["targets"] = dotted(targets);
        }
        Ok((command.into(), format!("{command} other")))
    }

    /// A command that the rule matches, and its nearest neighbour that it does not.
    fn examples(&self, scope: &Scope, path: Option<&str>, database: Option<&str>) -> (String, String) {
        let pair = |example: &dyn Fn(&str) -> String| (example(""), example("-other"));
        match (path, &scope.method, &scope.host, &scope.branch, database) {
            (Some(path), ..) => {
                let verb = if scope.kind.ends_with("delete") { "rm" } else { "truncate -s 0" };
                let inside = if is_folder(scope) { "/example" } else { "" };
                pair(&|other| format!("{verb} {}", quote(format!("{path}{other}{inside}"))))
            }
            (_, Some(method), Some(host), ..) => {
                let example = |host: &str| format!("curl -X {} {}", quote(method), quote(format!("http://{host}/")));
                (example(host), example("other.example.invalid"))
            }
            (.., Some(_), _) => (self.command.into(), "git status".into()),
            _ => (self.command.into(), "sqlite3 :memory: 'SELECT 1'".into()),
        }
    }
}
