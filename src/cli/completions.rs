use std::io::{Write, stdout};

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

/// Print a shell's completions, or the man page
#[derive(clap::Args)]
pub struct Args {
    /// The shell, or `man`
    #[arg(value_parser = PossibleValuesParser::new(["bash", "zsh", "fish", "elvish", "powershell", "man"]))]
    shell: String,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (mut command, mut text) = (super::Cli::command().disable_help_subcommand(true), Vec::new());
        match Shell::from_str(&self.shell, false) {
            Ok(shell) => clap_complete::generate(shell, &mut command, "askfirst", &mut text),
            Err(_) => {
                command.build();
                let page = clap_mangen::Man::new(command.clone());
                page.render_title(&mut text)?;
                page.render_name_section(&mut text)?;
                page.render_synopsis_section(&mut text)?;
                describe_subcommands(&command, &mut text)?;
            }
        }
        stdout().write_all(&text)?;
        Ok(0)
    }
}

/// All on one page, each under its own heading.
fn describe_subcommands(command: &clap::Command, text: &mut Vec<u8>) -> Result<()> {
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let (page, mut section) = (clap_mangen::Man::new(subcommand.clone()), Vec::new());
        page.render_synopsis_section(&mut section)?;
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        writeln!(text, ".SH \"{}\"", subcommand.get_bin_name().unwrap_or_default().to_uppercase())?;
        for line in String::from_utf8_lossy(&section).lines() {
            writeln!(text, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
        describe_subcommands(subcommand, text)?;
    }
    Ok(())
}
