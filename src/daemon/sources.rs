//! Lets the environment and the configuration file stand behind the flags of a node or a relay.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use clap::{Arg, ArgAction, Command};
use toml::de::{DeTable, DeValue};

pub fn with_variables(command: Command) -> Command {
    command.mut_args(|arg| {
        let variable = format!("BERTH_{}", arg.get_id().as_str().to_uppercase());
        arg.env(variable).hide_env_values(true)
    })
}

/// Makes the file's values the flags' defaults, once each has been checked.
pub fn with_file(mut command: Command, path: &Path) -> anyhow::Result<Command> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let table = DeTable::parse(&text)
        .with_context(|| path.display().to_string())?
        .into_inner();
    for (key, value) in table {
        let place = || {
            format!(
                "{}:{}: {}",
                path.display(),
                text[..key.span().start].matches('\n').count() + 1,
                key.get_ref()
            )
        };
        let id = key.get_ref().replace('-', "_");
        let arg = command
            .get_arguments()
            .find(|arg| arg.get_id() == &id && id != "config");
        let values = arg
            .ok_or_else(|| anyhow!("unknown key"))
            .and_then(|arg| values_for(arg, value.get_ref()))
            .with_context(place)?;
        command = command.mut_arg(id, |arg| arg.default_values(values));
    }
    Ok(command)
}

fn values_for(arg: &Arg, value: &DeValue) -> anyhow::Result<Vec<String>> {
    let values = match value {
        DeValue::Array(_) | DeValue::Table(_) if arg.get_value_delimiter().is_none() => {
            bail!("it takes one value")
        }
        DeValue::Array(items) => items
            .iter()
            .map(|item| scalar(item.get_ref()))
            .collect::<Result<_, _>>()?,
        DeValue::Table(pairs) => pairs
            .iter()
            .map(|(name, item)| Ok(format!("{name}={}", scalar(item.get_ref())?)))
            .collect::<anyhow::Result<_>>()?,
        single => vec![scalar(single)?],
    };
    for value in &values {
        let alone = Command::new("berth")
            .no_binary_name(true)
            .arg(arg.clone().env(None).action(ArgAction::Set));
        if let Err(error) = alone
            .try_get_matches_from([format!("--{}={value}", arg.get_long().unwrap_or_default())])
        {
            let choices: Vec<_> = arg
                .get_possible_values()
                .iter()
                .map(|choice| choice.get_name().to_owned())
                .collect();
            let expected = || format!("expected one of {}", choices.join(", "));
            let reason =
                std::error::Error::source(&error).map_or_else(expected, ToString::to_string);
            bail!("invalid value: {reason}");
        }
    }
    Ok(values)
}

fn scalar(value: &DeValue) -> anyhow::Result<String> {
    Ok(match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        other => bail!("it cannot be a {}", other.type_str()),
    })
}
