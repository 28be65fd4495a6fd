//! What can be checked without a cluster: generated files, the manual's commands, stored formats, the architecture.

#[cfg(unix)]
mod leaks;
mod released;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn unwedge(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unwedge"));
    command
        .env_clear()
        .env("KUBECONFIG", "absent")
        .current_dir(root())
        .args(arguments)
        .stdin(Stdio::null());
    command
}

#[track_caller]
fn run(line: &str, code: i32) -> String {
    let output = unwedge(&line.split(' ').collect::<Vec<_>>())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(code), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| {
        if path.is_dir() {
            files(&path, extension)
        } else {
            vec![path]
        }
    });
    found
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect()
}

/// The command under which each flag was first described.
type Described = BTreeMap<String, String>;

fn flag_table(command: &clap::Command, described: &mut Described) -> String {
    let (mut own, mut shared) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
    for argument in command
        .get_arguments()
        .filter(|argument| argument.get_id() != "help")
    {
        let key = format!("{argument} {:?}", argument.get_help());
        match (described.get(&key), argument.get_long()) {
            (Some(_), _) if argument.is_global_set() => {}
            (Some(first), Some(long)) => shared
                .entry(first.clone())
                .or_default()
                .push(format!("`--{long}`")),
            _ => {
                described.insert(key, command.get_name().into());
                own.push(argument);
            }
        }
    }
    let rows: String = own
        .into_iter()
        .map(|argument| {
            let choices: Vec<String> = argument
                .get_possible_values()
                .iter()
                .map(|value| format!("`{}`", value.get_name()))
                .collect();
            let choices = if choices.is_empty()
                || (argument.is_hide_possible_values_set() && argument.get_long_help().is_none())
                || !argument.get_action().takes_values()
            {
                String::new()
            } else {
                format!(": {}", choices.join(", "))
            };
            let default = argument
                .get_default_values()
                .first()
                .filter(|_| argument.get_action().takes_values());
            let default = default
                .map(|value| format!(" [default: {}]", value.display()))
                .unwrap_or_default();
            let short = argument
                .get_short()
                .map(|letter| format!("`-{letter}`, "))
                .unwrap_or_default();
            format!(
                "| {short}`{argument}` | {}{choices}{default} |\n",
                argument.get_help().unwrap()
            )
        })
        .collect();
    let mut text = if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
    };
    for (first, flags) in shared {
        text += &format!("\nAs in `{first}`: {}.\n", flags.join(", "));
    }
    text
}

fn describe(
    command: &clap::Command,
    generated: &mut Vec<(String, String)>,
    described: &mut Described,
) -> String {
    let name = command.get_bin_name().unwrap_or("unwedge");
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone())
        .render(&mut page)
        .unwrap();
    generated.push((
        format!("man/{}.1", name.replace(' ', "-")),
        String::from_utf8(page).unwrap(),
    ));
    let mut text = format!(
        "\n## {name}\n\n{}.\n{}",
        command.get_about().unwrap(),
        flag_table(command, described)
    );
    text.extend(
        command
            .get_subcommands()
            .filter(|sub| sub.get_name() != "help")
            .map(|sub| describe(sub, generated, described)),
    );
    text
}

#[test]
fn generated_files_are_current() {
    let mut generated = vec![(
        "docs/report.schema.json".to_owned(),
        unwedge::cli::report_schema().unwrap(),
    )];
    for (shell, name) in [
        ("bash", "unwedge.bash"),
        ("zsh", "_unwedge"),
        ("fish", "unwedge.fish"),
        ("powershell", "unwedge.ps1"),
    ] {
        generated.push((
            format!("completions/{name}"),
            run(&format!("completions {shell}"), 0),
        ));
    }
    let mut command = unwedge::cli::definition().disable_help_subcommand(true);
    command.build();
    let reference = describe(&command, &mut generated, &mut Described::new());
    let head = "# Command reference\n\nGenerated from the program's own definition. The first table's flags go with every command.\n";
    generated.push(("docs/reference.md".into(), format!("{head}{reference}")));
    for (name, content) in generated {
        let path = root().join(&name);
        if std::env::var_os("UNWEDGE_UPDATE").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &content).unwrap();
        }
        assert!(
            fs::read_to_string(&path).is_ok_and(|text| text == content),
            "{name} is stale: UNWEDGE_UPDATE=1 cargo test --test cli"
        );
    }
}

#[test]
fn the_manuals_commands_and_files_are_real() {
    let (mut commands, mut examples) = (0, 0);
    for page in files(&root().join("docs"), "md")
        .into_iter()
        .chain([root().join("README.md")])
    {
        let text = fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        let blocks = |language: &str| {
            text.split(&format!("```{language}\n"))
                .skip(1)
                .map(|rest| rest.split("```").next().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        for line in blocks("sh")
            .iter()
            .flat_map(|block| block.lines())
            .filter(|line| line.starts_with("unwedge "))
        {
            let words = shlex::split(
                &line
                    .replace("$MANAGED", "keep")
                    .replace("$PROVISIONED", "keep"),
            )
            .unwrap()
            .into_iter()
            .take_while(|word| !["|", ">", "||", "&&"].contains(&word.as_str()));
            let parsed = unwedge::cli::definition().try_get_matches_from(words);
            assert!(
                parsed
                    .as_ref()
                    .err()
                    .is_none_or(|error| !error.use_stderr()),
                "{page:?}: {line}: {parsed:?}"
            );
            commands += 1;
        }
        for block in blocks("yaml")
            .iter()
            .filter(|block| block.starts_with("format: 1"))
        {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, block).unwrap();
            let flag = if block.contains("controllers:") {
                "--catalog"
            } else {
                "--rules"
            };
            run(
                &format!(
                    "audit --from tests/samples/snapshot-v1.json --fail-on never --ignore-gap * {flag} {}",
                    file.path().display()
                ),
                0,
            );
            examples += 1;
        }
    }
    assert!(commands > 10 && examples > 1);
}

#[test]
fn the_short_help_of_fix_fits_two_screens_and_the_long_one_has_the_rest() {
    let help = |flag| {
        String::from_utf8(
            unwedge(&["fix", flag])
                .env("COLUMNS", "80")
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let short = help("-h");
    assert!(
        short.lines().count() <= 48 && !short.contains("--kubeconfig"),
        "{short}"
    );
    assert!(help("--help").contains("--kubeconfig"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = unwedge(&["scan", "--from", "tests/samples/snapshot-v1.json"])
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(3), Vec::new()));
}

#[test]
fn dependencies_point_one_way_and_only_execute_writes() {
    let layers = [
        "model", "error", "input", "catalog", "snapshot", "journal", "cloud", "client", "cluster",
        "graph", "diagnose", "plan", "engine", "report", "ui", "execute", "run", "cli",
    ];
    let pure = ["graph", "diagnose", "plan", "engine"];
    for (level, layer) in layers.iter().enumerate() {
        let place = root().join("src").join(layer);
        for path in if place.is_dir() {
            files(&place, "rs")
        } else {
            vec![place.with_extension("rs")]
        } {
            let code = fs::read_to_string(&path).unwrap();
            let io = ["client", "cloud", "cluster", "journal"]
                .iter()
                .filter(|_| pure.contains(layer));
            for higher in layers[level + 1..].iter().chain(io) {
                let is_used = [':', ';']
                    .iter()
                    .any(|next| code.contains(&format!("crate::{higher}{next}")));
                assert!(!is_used, "{path:?} uses {higher}");
            }
            assert!(
                *layer == "execute" || !code.contains(".commit("),
                "{path:?} writes to the cluster"
            );
        }
    }
}

/// The files or folders directly in `folder`, each with those of its neighbours that it names.
fn neighbours(folder: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let stem = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let parts: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let names: BTreeSet<String> = parts
        .iter()
        .map(|part| stem(part))
        .filter(|name| name != "mod" && name != "tests")
        .collect();
    let imports = |file: &Path, prefixes: &[&str]| {
        let code = fs::read_to_string(file).unwrap();
        let paths = prefixes
            .iter()
            .flat_map(|prefix| code.split(prefix).skip(1));
        let heads = paths.flat_map(|path| match path.strip_prefix('{') {
            Some(list) => list
                .split('}')
                .next()
                .unwrap()
                .split(',')
                .map(str::trim)
                .collect(),
            None => vec![path],
        });
        heads
            .map(|head| {
                head.split(|c: char| !c.is_alphanumeric() && c != '_')
                    .next()
                    .unwrap()
                    .to_owned()
            })
            .collect::<Vec<_>>()
    };
    let absolute = format!("crate::{}::", stem(folder));
    let uses = |part: &PathBuf| {
        let named = match part.is_dir() {
            true => files(part, "rs")
                .iter()
                .filter(|file| stem(file) != "tests")
                .flat_map(|file| imports(file, &[&absolute]))
                .collect(),
            false => imports(part, &[&absolute, "super::"]),
        };
        (
            stem(part),
            named
                .into_iter()
                .filter(|name| names.contains(name) && *name != stem(part))
                .collect(),
        )
    };
    parts
        .iter()
        .filter(|part| names.contains(&stem(part)))
        .map(uses)
        .collect()
}

#[test]
fn no_files_depend_on_each_other_in_a_circle() {
    let folders = [
        "cli", "client", "cluster", "diagnose", "engine", "journal", "model", "plan", "report",
        "run", "snapshot",
    ];
    for layer in folders {
        let mut left = neighbours(&root().join("src").join(layer));
        assert!(
            left.values().any(|used| used.len() > 1),
            "the imports of {layer} were not understood"
        );
        while let Some(leaf) = left
            .keys()
            .find(|name| left[*name].iter().all(|used| !left.contains_key(used)))
            .cloned()
        {
            left.remove(&leaf);
        }
        assert!(left.is_empty(), "in {layer}, among these: {left:#?}");
    }
}

#[test]
fn cleaning_up_after_one_run_leaves_the_namesakes_of_another_open() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let first = fs::read_to_string(root().join("tests/samples/log-v1/audit.jsonl")).unwrap();
    fs::write(
        &file,
        first.clone()
            + &first
                .replace("0cb1d2", "ffffff")
                .replace(r#""uid":""#, r#""uid":"x"#),
    )
    .unwrap();
    let open = |more: &str| {
        let listed: Value = serde_json::from_str(&run(
            &format!(
                "log leaks -o json --audit-log {}{more}",
                file.path().display()
            ),
            0,
        ))
        .unwrap();
        listed["leaks"].as_array().unwrap().len()
    };
    assert_eq!(
        [
            open(""),
            open(" --cleaned 20261225-073536-ffffff"),
            open("")
        ],
        [4, 2, 2]
    );
    assert_eq!(run("log leaks --audit-log absent", 1), "");
}
