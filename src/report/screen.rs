//! Text for a terminal: made printable, wrapped to its width, and perhaps coloured.

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use console::Style;

use crate::model::text::printable;

#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub width: usize,
    pub color: bool,
}

impl Screen {
    pub fn paint(self, text: &str, style: Style) -> String {
        style.force_styling(self.color).apply_to(text).to_string()
    }

    /// Lines that begin with `first` and go on with `rest`. A long word is left whole, so that it can be copied.
    pub fn wrap(self, first: &str, rest: &str, text: &str) -> String {
        let options = textwrap::Options::new(self.width).initial_indent(first).subsequent_indent(rest);
        textwrap::fill(
            &printable(text),
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation),
        ) + "\n"
    }

    pub fn paragraph(self, text: &str) -> String {
        self.wrap("", "  ", text)
    }

    /// A heading and its items; nothing if there are none.
    pub fn section(self, heading: &str, items: impl IntoIterator<Item = String>) -> String {
        let items: String = items.into_iter().map(|item| self.wrap("  ", "    ", &item)).collect();
        if items.is_empty() { items } else { format!("\n{}\n{items}", self.paint(heading, Style::new().bold())) }
    }

    /// A command on one line if it fits, and otherwise continued before its flags as a shell allows.
    pub fn command(self, indent: &str, command: &str) -> String {
        let mut lines = vec![indent.to_owned()];
        // Inside quotes, a line break would become part of the word.
        let parts: Vec<&str> =
            if command.contains(['\'', '"']) { vec![command] } else { command.split(" --").collect() };
        for (index, part) in parts.into_iter().enumerate() {
            let Some(line) = lines.last_mut() else { continue };
            match index {
                0 => line.push_str(part),
                _ if line.len() + part.len() + 5 <= self.width => line.extend([" --", part]),
                _ => lines.push(format!("{indent}  --{part}")),
            }
        }
        self.paint(&lines.join(" \\\n"), Style::new().cyan()) + "\n"
    }

    /// The last column takes the room that is left, and the others at most a third of the width each.
    pub fn table(self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(u16::try_from(self.width).unwrap_or(u16::MAX)).set_header(header);
        table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
        for (index, column) in table.column_iter_mut().enumerate() {
            let last = index + 1 == header.len();
            column.set_padding((0, if last { 0 } else { 2 }));
            if !last {
                column.set_constraint(ColumnConstraint::UpperBoundary(Width::Percentage(33)));
            }
        }
        let text = table.trim_fmt();
        let (head, body) = text.split_once('\n').unwrap_or((&text, ""));
        format!("{}\n{body}\n", self.paint(head, Style::new().bold()))
    }
}
