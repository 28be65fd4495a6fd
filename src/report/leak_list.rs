//! What is still left behind, for a terminal, a spreadsheet, a ticket and a script.

use jiff::Timestamp;
use serde::Serialize;

use super::format::csv;
use super::format::markdown::{code, escape, table};
use super::group_by::group_by;
use super::history::cluster_name;
use super::lines::leak_lines;
use super::screen::Screen;
use crate::catalog::Cloud;
use crate::cloud::{Check, Existence, Located};
use crate::journal::leaks::Outstanding;
use crate::model::text::{age, count};
use crate::model::{ClusterId, Leak};

/// One entry of `log leaks`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeakRow {
    /// With the region and account that its identifier or its cluster shows.
    #[serde(flatten)]
    leak: Leak,
    run: String,
    time: Timestamp,
    age: String,
    cluster: ClusterId,
    log: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cloud: Option<Cloud>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lookup: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    delete: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<Existence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check_detail: Option<String>,
}

impl LeakRow {
    pub fn new(
        left: &Outstanding,
        located: Option<&Located>,
        check: Option<&Check>,
        now: Timestamp,
    ) -> Self {
        let mut leak = left.leak.clone();
        let site = &mut leak.site;
        // The logs of 0.2.0 have a volume's size only there.
        let stated = leak
            .what
            .strip_prefix("volume of ")
            .filter(|size| !size.contains(' '));
        site.size = site.size.take().or(stated.map(Into::into));
        if let Some(located) = located {
            site.region = located.region().map(Into::into);
            site.account = located
                .account()
                .map(Into::into)
                .or(check.and_then(|check| check.found_in.clone()));
        }
        Self {
            leak,
            run: left.run.clone(),
            time: left.time,
            age: age(now, left.time),
            cluster: left.cluster.clone(),
            log: left.log.display().to_string(),
            cloud: located.map(Located::cloud),
            lookup: located.map(Located::lookup_commands).unwrap_or_default(),
            delete: located.map(Located::delete_commands).unwrap_or_default(),
            check: check.map(|check| check.existence),
            check_detail: check.map(|check| check.detail.clone()),
        }
    }

    pub fn is_open(&self) -> bool {
        self.check != Some(Existence::Gone)
    }

    /// `AWS, 123456789012, eu-west-1`.
    fn place(&self) -> String {
        let site = &self.leak.site;
        let parts = [
            self.cloud.map(|cloud| cloud.to_string()),
            site.account.clone(),
            site.region.clone(),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }

    fn verdict(&self) -> Option<String> {
        Some(format!("{}: {}", self.check?, self.check_detail.as_ref()?))
    }

    fn origin(&self) -> String {
        format!(
            "left {} ago by run {} on {}",
            self.age,
            self.run,
            cluster_name(&self.cluster)
        )
    }
}

/// How the checks came out. `None` without `--check`.
fn tally(rows: &[LeakRow]) -> Option<String> {
    rows.first()?.check?;
    let number = |existence| {
        rows.iter()
            .filter(|row| row.check == Some(existence))
            .count()
    };
    Some(format!(
        "Checked {}: {} still there, {} gone, {} unknown.",
        count(rows.len(), "leak"),
        number(Existence::Exists),
        number(Existence::Gone),
        number(Existence::Unknown)
    ))
}

/// What costs money or data has an entry each. The rest is counted, unless `wide`.
pub fn text(rows: &[LeakRow], screen: Screen, wide: bool) -> String {
    let (listed, counted): (Vec<&LeakRow>, Vec<&LeakRow>) =
        rows.iter().partition(|row| wide || row.leak.is_costly());
    let mut text = String::from_iter(tally(rows).map(|line| screen.paragraph(&line)));
    for group in group_by(listed, |row| (row.leak.class, &row.leak.what, &row.run)) {
        let Some(first) = group.first() else { continue };
        let heading = format!(
            "{} ({}), {}",
            first.leak.what,
            first.leak.class,
            first.origin()
        );
        text += &format!("\n{}", screen.bold(&screen.paragraph(&heading)));
        text.extend(group.iter().map(|row| entry(row, screen)));
    }
    for group in group_by(counted, |row| &row.run) {
        let Some(first) = group.first() else { continue };
        let heading = format!("Also {} (-o wide lists each)", first.origin());
        text += &format!("\n{}", screen.bold(&screen.paragraph(&heading)));
        for line in leak_lines(group.iter().map(|row| &row.leak), 3) {
            text += &screen.wrap("  ", "    ", &line);
        }
    }
    text.trim_start_matches('\n').to_owned()
}

fn entry(row: &LeakRow, screen: Screen) -> String {
    let leak = &row.leak;
    let mut text = screen.wrap("  ", "    ", &format!("{}  from {}", leak.id, leak.from));
    let mut lines = Vec::new();
    for (path, value) in leak
        .identifiers
        .iter()
        .filter(|(_, value)| **value != leak.id)
    {
        lines.push(format!("{path}: {value}"));
    }
    let size = leak
        .site
        .size
        .as_ref()
        .filter(|size| !leak.what.contains(*size));
    lines.extend(size.map(|size| format!("Size: {size}")));
    lines.extend(
        Some(row.place())
            .filter(|place| !place.is_empty())
            .map(|place| format!("In: {place}")),
    );
    lines.extend(row.verdict().map(|verdict| format!("Check: {verdict}")));
    text.extend(lines.iter().map(|line| screen.wrap("    ", "      ", line)));
    for (label, commands) in [("Look it up:", &row.lookup), ("Delete it:", &row.delete)] {
        if row.is_open() && !commands.is_empty() {
            text += &format!("    {label}\n");
            text.extend(
                commands
                    .iter()
                    .map(|command| screen.command("      ", command)),
            );
        }
    }
    text
}

pub fn markdown(rows: &[LeakRow]) -> String {
    let mut text = String::from("# Leaks\n");
    if rows.is_empty() {
        return text + "\nNothing is left behind.\n";
    }
    text.extend(tally(rows).map(|line| format!("\n{line}\n")));
    let mut cells = Vec::new();
    for row in rows {
        let leak = &row.leak;
        cells.push(vec![
            leak.what.clone(),
            leak.id.clone(),
            leak.site.size.clone().unwrap_or_default(),
            row.age.clone(),
            row.place(),
            leak.from.to_string(),
            cluster_name(&row.cluster),
            row.verdict().unwrap_or_default(),
        ]);
    }
    text += &table(
        &[
            "What",
            "Identifier",
            "Size",
            "Age",
            "In",
            "From",
            "Cluster",
            "Check",
        ],
        cells,
    );
    for row in rows
        .iter()
        .filter(|row| row.is_open() && !row.lookup.is_empty())
    {
        let mut commands = format!("# Look it up\n{}", row.lookup.join("\n"));
        if !row.delete.is_empty() {
            commands += &format!("\n# Delete it\n{}", row.delete.join("\n"));
        }
        text += &format!("\n## {}\n{}", escape(&row.leak.id), code(&commands));
    }
    text
}

pub fn spreadsheet(rows: &[LeakRow]) -> String {
    let header = "class,what,id,size,age,time,cloud,account,region,kind,namespace,name,context,run,log,check,checkDetail,lookup,delete";
    let mut records = vec![header.split(',').map(String::from).collect()];
    for row in rows {
        let (leak, site) = (&row.leak, row.leak.site.clone());
        records.push(vec![
            leak.class.to_string(),
            leak.what.clone(),
            leak.id.clone(),
            site.size.unwrap_or_default(),
            row.age.clone(),
            format!("{:.0}", row.time),
            String::from_iter(row.cloud.map(|cloud| cloud.to_string())),
            site.account.unwrap_or_default(),
            site.region.unwrap_or_default(),
            leak.from.kind.clone(),
            leak.from.namespace.clone().unwrap_or_default(),
            leak.from.name.clone(),
            cluster_name(&row.cluster),
            row.run.clone(),
            row.log.clone(),
            String::from_iter(row.check.map(|check| check.to_string())),
            row.check_detail.clone().unwrap_or_default(),
            row.lookup.join("; "),
            row.delete.join("; "),
        ]);
    }
    csv::table(records)
}
