//! Text for a terminal: made printable, wrapped to its width, and perhaps coloured.

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, presets};
use console::Style;
use textwrap::WordSeparator;
use textwrap::core::Word;

use crate::model::ControllerState;
use crate::model::text::printable;

/// The width of an output stream, and whether it takes colour.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub width: usize,
    pub color: bool,
}

/// The pieces between which a line may break. A verdict such as `is gone` is one, so that a search
/// finds it.
fn pieces(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let (mut words, mut rest) = (WordSeparator::AsciiSpace.find_words(line).peekable(), line);
    Box::new(std::iter::from_fn(move || {
        let first = words.next()?;
        let state = words.next_if(|next| first.word == "is" && is_state(next));
        let mut length = first.len() + first.whitespace.len();
        if let Some(state) = state {
            length += state.len() + state.whitespace.len();
        }
        let (piece, after) = rest.split_at_checked(length)?;
        rest = after;
        Some(Word::from(piece))
    }))
}

fn is_state(word: &Word) -> bool {
    word.trim_end_matches([',', '.'])
        .parse::<ControllerState>()
        .is_ok()
}

/// At most this many columns, ending in an ellipsis if anything was cut.
pub fn clip(text: &str, columns: usize) -> String {
    console::truncate_str(text, columns, "...").into_owned()
}

/// The words of a command. A quoted space parts nothing, and a flag keeps its value.
fn phrases(command: &str) -> Vec<String> {
    let (mut quote, mut is_escaped) = (None, false);
    let args = command.split(|c| {
        if is_escaped {
            is_escaped = false;
            return false;
        }
        match (c, quote) {
            ('\\', None | Some('"')) => is_escaped = true,
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if open == c => quote = None,
            (' ', None) => return true,
            _ => {}
        }
        false
    });
    let (mut phrases, mut after_flag) = (Vec::<String>::new(), false);
    for arg in args {
        let is_flag = arg.starts_with('-');
        match phrases.last_mut() {
            Some(flag) if after_flag && !is_flag => flag.extend([" ", arg]),
            _ => phrases.push(arg.into()),
        }
        after_flag = is_flag;
    }
    phrases
}

impl Screen {
    pub fn paint(self, text: &str, style: Style) -> String {
        style.force_styling(self.color).apply_to(text).to_string()
    }

    /// Lines that begin with `first` and go on with `rest`. A long word is left whole, so that it
    /// can be copied.
    pub fn wrap(self, first: &str, rest: &str, text: &str) -> String {
        let options = textwrap::Options::new(self.width)
            .initial_indent(first)
            .subsequent_indent(rest);
        textwrap::fill(
            &printable(text),
            options
                .break_words(false)
                .word_separator(WordSeparator::Custom(pieces))
                .word_splitter(textwrap::WordSplitter::NoHyphenation),
        ) + "\n"
    }

    /// The same, but a word that no line can hold is cut short.
    pub fn fit(self, first: &str, rest: &str, text: &str) -> String {
        let words: Vec<String> = printable(text)
            .split(' ')
            .map(|word| clip(word, self.width.saturating_sub(rest.len())))
            .collect();
        self.wrap(first, rest, &words.join(" "))
    }

    /// One line, which ends after the last word that fits.
    pub fn line(self, text: &str) -> String {
        let text = printable(text);
        let cut = clip(&text, self.width);
        if cut != text
            && let Some((head, _)) = cut.rsplit_once(' ')
            && head.len() > self.width / 2
        {
            return format!("{}...\n", head.trim_end_matches([',', ':', ';']));
        }
        cut + "\n"
    }

    pub fn fits(self, line: &str) -> bool {
        console::measure_text_width(&printable(line)) <= self.width
    }

    /// The wordiest line that fits, of those that name from `most` things down to none.
    pub fn line_naming(self, most: usize, line: impl Fn(usize) -> String) -> String {
        let fitting = (1..=most).rev().map(&line).find(|line| self.fits(line));
        self.line(&fitting.unwrap_or_else(|| line(0)))
    }

    pub fn bold(self, lines: &str) -> String {
        self.paint(lines.trim_end(), Style::new().bold()) + "\n"
    }

    pub fn paragraph(self, text: &str) -> String {
        self.wrap("", "  ", text)
    }

    /// An indented list, with a dash before each item.
    pub fn bullets(self, items: impl IntoIterator<Item = String>) -> String {
        items
            .into_iter()
            .map(|item| self.wrap("  - ", "    ", &item))
            .collect()
    }

    /// A heading and its items; nothing if there are none.
    pub fn section(self, heading: &str, items: impl IntoIterator<Item = String>) -> String {
        let items: String = items
            .into_iter()
            .map(|item| self.wrap("  ", "    ", &item))
            .collect();
        if items.is_empty() {
            items
        } else {
            format!("\n{}\n{items}", self.paint(heading, Style::new().bold()))
        }
    }

    /// A command on one line if it fits, and otherwise continued as a shell allows.
    pub fn command(self, indent: &str, command: &str) -> String {
        let (mut lines, mut line) = (Vec::new(), indent.to_owned());
        let is_short = indent.len() + command.len() <= self.width;
        for phrase in phrases(command) {
            if line.trim().is_empty() {
                line += &phrase;
            } else if is_short || line.len() + phrase.len() + 3 <= self.width {
                line.extend([" ", &phrase]);
            } else {
                lines.push(std::mem::replace(&mut line, format!("{indent}  {phrase}")));
            }
        }
        lines.push(line);
        self.paint(&lines.join(" \\\n"), Style::new().cyan()) + "\n"
    }

    /// A line for each row. The first column is never cut; of the others, the widest gives way
    /// first.
    pub fn table(self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_truncation_indicator("...");
        // The last column's padding is trimmed away.
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(u16::try_from(self.width + 2).unwrap_or(u16::MAX));
        table.set_header(one_line(header.iter().copied()));
        for row in rows {
            table.add_row(one_line(row.iter().map(String::as_str)));
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            // A cell is cut where its room ends, and not at a space before that.
            column.set_padding((0, 2)).set_delimiter('\0');
            if index == 0 {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        let text = table.trim_fmt();
        let (head, body) = text.split_once('\n').unwrap_or((&text, ""));
        self.bold(head) + body + if body.is_empty() { "" } else { "\n" }
    }
}

fn one_line<'a>(cells: impl Iterator<Item = &'a str>) -> Row {
    let mut row = Row::from(cells.map(printable));
    row.max_height(1);
    row
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn wrapping_loses_no_word_and_splits_no_verdict(
            before in "(is|gone|é|[a-z ]){0,30}",
            width in 12..40_usize,
        ) {
            let text = format!("{before} is running, and is gone");
            let shown = Screen { width, color: false }.wrap("", "  ", &text);
            prop_assert!(shown.contains("is running") && shown.contains("is gone"), "{}", shown);
            prop_assert!(shown.split_whitespace().eq(text.split_whitespace()), "{}", shown);
        }

        #[test]
        fn a_continued_command_has_the_same_words(
            words in prop::collection::vec("[-a-z '\"\\\\$]{1,25}", 1..9),
        ) {
            let shown = Screen { width: 40, color: false }
                .command("  ", &crate::model::text::shell(&words));
            prop_assert_eq!(shlex::split(&shown.replace("\\\n", "")), Some(words));
        }
    }
}
