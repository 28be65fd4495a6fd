//! Reads an audit log back, and checks it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::backup;
use super::record::{self, Actor, Closing, Entry, Intent, Record, WriteResult, unreadable};
use crate::error::{Error, Result};

const NO_RECORD: &str = "is not a record";

/// Something wrong with a log.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub line: usize,
    pub run: Option<String>,
    pub what: String,
}

/// What is kept of each run while a log is read.
pub struct Summary {
    pub id: String,
    pub time: Timestamp,
    pub actor: Actor,
    pub writes: usize,
    /// `None` if the run has no closing record.
    pub exit: Option<u8>,
    last_line: usize,
    last_hash: String,
    /// The start of the hash of each backup that it names, with the line that does.
    backups: Vec<(usize, u128)>,
}

impl Summary {
    fn starting_with(record: &Record) -> Self {
        Self {
            id: record.run.clone(),
            time: record.time,
            actor: record.actor.clone(),
            writes: 0,
            exit: None,
            last_line: 0,
            last_hash: String::new(),
            backups: Vec::new(),
        }
    }

    fn problem(&self, line: usize, what: &str) -> Problem {
        Problem {
            line,
            run: Some(self.id.clone()),
            what: what.into(),
        }
    }

    /// What is wrong with a record as this run's next. `intact` says that its content has its hash.
    fn fault(&self, record: &Record, intact: bool) -> Option<&'static str> {
        if record.format > record::FORMAT {
            Some("is from a newer release, so cannot be checked")
        } else if !intact {
            Some("was edited: its content does not match its hash")
        } else if record.prev != self.last_hash || self.exit.is_some() {
            Some(
                "does not follow the run's previous record: one was removed, added, moved or rewritten",
            )
        } else {
            None
        }
    }

    /// The first line that names a backup which the run's backup file lacks.
    fn missing_backup(&self, log: &Path) -> Option<usize> {
        let mut saved = HashSet::new();
        // A file that cannot be read has none of them.
        if let Ok(file) = File::open(backup::path(log, &self.id)) {
            let _ = lines(file, |_, line| {
                saved.insert(short(&record::digest(line)));
            });
        }
        let (line, _) = self
            .backups
            .iter()
            .find(|(_, hash)| !saved.contains(hash))?;
        Some(*line)
    }
}

/// One run's records, in the order of the file.
pub struct Run {
    pub records: Vec<Record>,
}

impl Run {
    pub fn closing(&self) -> Option<&Closing> {
        self.records.iter().find_map(|record| {
            if let Entry::End { closing, .. } = &record.entry {
                Some(&**closing)
            } else {
                None
            }
        })
    }

    /// Each write with what came of it.
    pub fn writes(&self) -> Vec<(&Record, &Intent, WriteResult, Option<&str>)> {
        let mut writes = BTreeMap::new();
        for record in &self.records {
            match &record.entry {
                Entry::Intent(intent) => {
                    writes.insert(record.seq, (record, &**intent, WriteResult::Unknown, None));
                }
                Entry::Outcome {
                    intent,
                    result,
                    message,
                } => {
                    if let Some((_, _, known_result, known_message)) = writes.get_mut(intent) {
                        *known_result = *result;
                        *known_message = message.as_deref();
                    }
                }
                Entry::End { .. } => {}
            }
        }
        writes.into_values().collect()
    }
}

/// A log that has been read once: a summary of each run, and the damage that was found.
pub struct Log {
    pub path: PathBuf,
    /// In the order in which they began.
    pub runs: Vec<Summary>,
    positions: HashMap<String, usize>,
    pub damage: Vec<Problem>,
    /// The hash that the latest line states.
    last_hash: String,
}

fn short(hash: &str) -> u128 {
    hash.get(..32)
        .and_then(|head| u128::from_str_radix(head, 16).ok())
        .unwrap_or_default()
}

/// Passes on each line that is not empty, with its number.
fn lines(reader: impl Read, mut each: impl FnMut(usize, &str)) -> std::io::Result<()> {
    for (number, line) in (1..).zip(BufReader::new(reader).split(b'\n')) {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
        if !line.is_empty() {
            each(number, line);
        }
    }
    Ok(())
}

impl Log {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.map_err(|error| unreadable(path, &error))?,
        };
        let head = record::head(&mut file, path)?;
        Self::parse(path, head.as_slice().chain(file))
            .map(Some)
            .map_err(|error| unreadable(path, &error))
    }

    fn parse(path: &Path, reader: impl Read) -> std::io::Result<Self> {
        let mut log = Self {
            path: path.into(),
            runs: Vec::new(),
            positions: HashMap::new(),
            damage: Vec::new(),
            last_hash: String::new(),
        };
        lines(reader, |number, line| {
            match serde_json::from_str::<Record>(line) {
                Ok(record) => log.add(number, line, record),
                Err(error) => {
                    let what = if error.is_eof() {
                        "is torn: a run stopped while writing it"
                    } else {
                        NO_RECORD
                    };
                    log.damage.push(Problem {
                        line: number,
                        run: None,
                        what: what.into(),
                    });
                    log.last_hash = record::stated_hash(line).unwrap_or_default().0.into();
                }
            }
        })?;
        Ok(log)
    }

    fn add(&mut self, number: usize, line: &str, record: Record) {
        let position = *self
            .positions
            .entry(record.run.clone())
            .or_insert(self.runs.len());
        if position == self.runs.len() {
            self.runs.push(Summary::starting_with(&record));
        }
        let Some(run) = self.runs.get_mut(position) else {
            return;
        };
        let (stated, intact) = record::stated_hash(line).unwrap_or_default();
        let fault = run.fault(&record, intact);
        if let Some(what) = fault {
            self.damage.push(run.problem(number, what));
        }
        let before = std::mem::replace(&mut self.last_hash, stated.into());
        if fault.is_none() && !record.after.is_empty() && record.after != before {
            // The fault is not this run's, so a check of this run alone passes.
            let what = "does not follow the line that it was written after: records before it were removed or moved";
            self.damage.push(Problem {
                line: number,
                run: None,
                what: what.into(),
            });
        }
        run.last_line = number;
        run.last_hash = stated.into();
        run.exit = None;
        match record.entry {
            Entry::Intent(intent) => {
                run.writes += 1;
                run.backups
                    .extend(intent.backups.iter().map(|hash| (number, short(hash))));
            }
            Entry::Outcome { .. } => {}
            Entry::End { exit, .. } => run.exit = Some(exit),
        }
    }

    /// Whether a whole line could not be read. The write of a torn one was never sent.
    pub fn has_unread_lines(&self) -> bool {
        self.damage.iter().any(|problem| problem.what == NO_RECORD)
    }

    /// The others only note that a leak was cleaned up.
    pub fn writing_runs(&self) -> impl Iterator<Item = &Summary> {
        self.runs.iter().filter(|run| run.writes > 0)
    }

    /// The run with this id or unique prefix of one, or the `last`.
    pub fn run(&self, name: &str) -> Result<&Summary> {
        let found: Vec<&Summary> = match name {
            "last" => self.writing_runs().last().into_iter().collect(),
            _ => self
                .runs
                .iter()
                .filter(|run| run.id.starts_with(name))
                .collect(),
        };
        let fault = match found[..] {
            [run] => return Ok(run),
            [] => "no run",
            _ => "several runs that begin with",
        };
        Err(
            Error::new(format!("{} has {fault} \"{name}\"", self.path.display()))
                .hint("`unwedge log list` shows its runs"),
        )
    }

    /// Reads the file again for one run's records.
    pub fn records(&self, run: &Summary) -> Result<Run> {
        let mut records = Vec::new();
        self.each_line(|line| {
            // The search saves parsing the lines of other runs.
            if line.contains(&run.id)
                && let Ok(record) = serde_json::from_str::<Record>(line)
                && record.run == run.id
            {
                records.push(record);
            }
        })?;
        Ok(Run { records })
    }

    /// Reads the file again for all its records.
    pub fn each(&self, mut take: impl FnMut(Record)) -> Result<()> {
        self.each_line(|line| {
            if let Ok(record) = serde_json::from_str(line) {
                take(record);
            }
        })
    }

    fn each_line(&self, mut take: impl FnMut(&str)) -> Result<()> {
        File::open(&self.path)
            .and_then(|file| lines(file, |_, line| take(line)))
            .map_err(|error| unreadable(&self.path, &error))
    }

    /// Damage, edits, runs that were cut short and backups that are missing, in one run or in all.
    pub fn verify(mut self, only: Option<&str>) -> Vec<Problem> {
        for run in &self.runs {
            if only.is_some_and(|id| id != run.id) {
                continue;
            }
            if run.exit.is_none() {
                let what = "is the last of a run that was cut short or is still going";
                self.damage.push(run.problem(run.last_line, what));
            }
            if let Some(line) = run.missing_backup(&self.path) {
                let what = "has a backup that is missing or was edited";
                self.damage.push(run.problem(line, what));
            }
        }
        self.damage
            .retain(|problem| only.is_none() || problem.run.as_deref() == only);
        self.damage.sort_by_key(|problem| problem.line);
        self.damage
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::journal::{Actor, Draft, Journal, Recordable, Secrecy};

    struct Nothing;

    impl Recordable for Nothing {
        fn record(&self) -> serde_json::Value {
            serde_json::Value::Null
        }
    }

    fn write_run(path: &Path, run: &str) {
        let mut journal =
            Journal::open(path.into(), run, Actor::default(), Secrecy::Omitted).unwrap();
        let intent = Intent {
            action: "nudge".into(),
            summary: "a \"hash\":\" lookalike".into(),
            object: Default::default(),
            consent: "--yes".into(),
            needs: Vec::new(),
            evidence: Vec::new(),
            request: serde_json::Value::Null,
            leaks: Vec::new(),
            backups: Vec::new(),
            destroys: Vec::new(),
        };
        for receipt in journal
            .intend(vec![Draft {
                write: Nothing,
                intent,
                copies: &[],
                restorable: true,
                freed: Vec::new(),
                is_urgent: false,
            }])
            .unwrap()
        {
            journal
                .conclude(receipt.spend().1, WriteResult::Done, None)
                .unwrap();
        }
        journal.close(0, Default::default()).unwrap();
    }

    fn sample() -> String {
        let folder = tempfile::tempdir().unwrap();
        write_run(&folder.path().join("log"), "a");
        std::fs::read_to_string(folder.path().join("log")).unwrap()
    }

    fn problems(text: &str) -> usize {
        Log::parse(Path::new("log"), text.as_bytes())
            .unwrap()
            .verify(None)
            .len()
    }

    #[test]
    fn any_missing_or_repeated_line_is_found() {
        let text = sample();
        assert_eq!(problems(&text), 0);
        for line in text.split_inclusive('\n') {
            assert!(problems(&text.replace(line, "")) > 0);
            assert!(problems(&text.replace(line, &line.repeat(2))) > 0);
        }
    }

    #[test]
    fn a_whole_run_that_is_removed_is_found_and_an_older_log_is_added_to() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            include_str!("../../tests/samples/log-v1/audit.jsonl"),
        )
        .unwrap();
        let old = problems(include_str!("../../tests/samples/log-v1/audit.jsonl"));
        ["a", "b", "c"]
            .iter()
            .for_each(|run| write_run(file.path(), run));
        let text = std::fs::read_to_string(&file).unwrap();
        assert_eq!(problems(&text), old);
        for run in [r#""run":"a""#, r#""run":"b""#] {
            let rest: String = text
                .split_inclusive('\n')
                .filter(|line| !line.contains(run))
                .collect();
            assert_eq!(problems(&rest), old + 1);
        }
    }

    #[test]
    fn a_run_after_a_torn_line_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        std::fs::write(&path, &sample()[..50]).unwrap();
        write_run(&path, "b");
        let read = || Log::read(&path).unwrap().unwrap();
        assert_eq!(read().run("last").unwrap().writes, 1);
        assert!(read().verify(Some("b")).is_empty());
        assert!(read().verify(None)[0].what.starts_with("is torn"));
    }

    #[test]
    fn another_kind_of_file_is_neither_read_nor_added_to() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for text in ["apiVersion: v1\nkind: Config\n", "{\"kind\": \"List\"}\n"] {
            std::fs::write(file.path(), text).unwrap();
            assert!(
                Log::read(file.path())
                    .is_err_and(|error| error.message.ends_with("is not an audit log"))
            );
            assert!(
                Journal::open(file.path().into(), "a", Actor::default(), Secrecy::Omitted).is_err()
            );
        }
    }

    #[test]
    fn any_changed_character_is_found() {
        let text = sample();
        proptest!(crate::seeded(), |(at in 0..text.len(), new in "[!-~]")| {
            let edited = format!("{}{new}{}", &text[..at], &text[at + 1..]);
            prop_assert_eq!(problems(&edited) > 0, edited != text);
        });
    }
}
