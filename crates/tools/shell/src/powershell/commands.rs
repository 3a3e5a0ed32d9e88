//! Lists the commands of a PowerShell line, so that deny and ask rules can be matched against each.
//!
//! This is no parser, and nothing is allowed on its word. It gives up on what it does not know.

use crate::words::is_listed;

/// Stands for a value that is worked out as the line runs. Bash's analyzer reads it as one too.
const VALUE: &str = "$value";
const DEEPEST: usize = 32;

/// A command may follow one of these.
const KEYWORDS: &str = "begin break catch continue do else elseif end exit finally for foreach if in \
    param process return switch throw trap try until while";
/// A name follows one of these.
const DEFINITIONS: &str = "class enum filter function";
/// Methods that run code or start a program, besides `Invoke` and its kin.
const RUNNING_METHODS: &str =
    "addcommand addscript create exec newscriptblock run shellexecute start";

/// The words of each command, nested ones included, or `None` if the line may run another.
pub(super) fn list(line: &str) -> Option<Vec<Vec<String>>> {
    // PowerShell takes typographic quotes for quotes, and `alias:` is a drive of commands' names.
    if line.contains(|c| matches!(c, '\u{2018}'..='\u{201e}'))
        || line.contains("--%")
        || line.to_lowercase().contains("alias:")
    {
        return None;
    }
    let mut reader = Reader { rest: line, commands: Vec::new(), depth: 0 };
    reader.statements(None)?;
    Some(reader.commands)
}

struct Reader<'a> {
    rest: &'a str,
    commands: Vec<Vec<String>>,
    depth: usize,
}

/// The part of a statement that has been read so far.
#[derive(Default)]
struct Statement {
    /// The command's words. What comes before its name, such as `$x =` or `return`, is left out.
    words: Vec<String>,
    /// The word that is being read.
    word: String,
    /// The word before it, in lower case, while there is no command.
    previous: String,
}

impl Statement {
    fn end_word(&mut self) -> Option<()> {
        let word = std::mem::take(&mut self.word);
        if word.is_empty() {
            return Some(());
        }
        if !self.words.is_empty() {
            // `@name` passes a variable's items as arguments.
            self.words.push(if word.starts_with('@') { VALUE.to_owned() } else { word });
            return Some(());
        }
        let lower = word.to_lowercase();
        let previous = std::mem::replace(&mut self.previous, lower.clone());
        let is_called = matches!(&*previous, "&" | ".");
        let is_expression = word
            .starts_with(['$', '@', '[', ']', '\'', '"', '-', '!', ',', '+', '*'])
            || !word.contains(char::is_alphabetic);
        let is_syntax = is_listed(KEYWORDS, &lower)
            || is_listed(DEFINITIONS, &lower)
            || is_listed(DEFINITIONS, &previous);
        if is_called || !is_expression && !is_syntax {
            if word.contains('$') {
                return None;
            }
            self.words.push(word);
        }
        Some(())
    }

    fn has_arguments(&self) -> bool {
        self.words.len() + usize::from(!self.word.is_empty()) > 1
    }

    /// Whether the word before the next `(` names a method that runs code, or may name any.
    fn calls_running_method(&self) -> bool {
        let word = self.word.to_lowercase();
        let Some((_, method)) = word.rsplit_once(['.', ':']) else { return false };
        method.starts_with("invoke")
            || method.contains(['$', '\'', '"'])
            || is_listed(RUNNING_METHODS, method)
    }
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next()?;
        self.rest = chars.as_str();
        Some(next)
    }

    fn skip(&mut self, start: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(start) else { return false };
        self.rest = rest;
        true
    }

    /// The text up to `end`, which is passed over too.
    fn until(&mut self, end: &str) -> Option<String> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text.to_owned())
    }

    fn end_statement(&mut self, statement: &mut Statement) -> Option<()> {
        statement.end_word()?;
        let words = std::mem::take(statement).words;
        if !words.is_empty() {
            self.commands.push(words);
        }
        Some(())
    }

    /// Reads up to a closing bracket or, with none, to the end of the line.
    fn statements(&mut self, closer: Option<char>) -> Option<()> {
        if self.depth == DEEPEST {
            return None;
        }
        self.depth += 1;
        let mut statement = Statement::default();
        loop {
            let next = self.next();
            if next == closer {
                self.depth -= 1;
                return self.end_statement(&mut statement);
            }
            self.read(next?, &mut statement)?;
        }
    }

    fn read(&mut self, c: char, statement: &mut Statement) -> Option<()> {
        // The operator that runs a command in this scope needs no space before a quote.
        if statement.word == "." && matches!(c, '\'' | '"') {
            statement.end_word()?;
        }
        match c {
            ';' | '|' | '\n' | '\r' => self.end_statement(statement)?,
            '&' if statement.word.ends_with('>') => statement.word.push(c),
            '&' => {
                self.end_statement(statement)?;
                if !self.skip("&") {
                    statement.previous.push(c);
                }
            }
            // An assignment, or a key of a hash table. A command may follow either.
            '=' if !statement.has_arguments() => self.end_statement(statement)?,
            '{' if statement.word.ends_with('$') => {
                self.until("}").filter(|name| !name.contains('`'))?;
                statement.word.push_str(&VALUE[1..]);
            }
            '(' if statement.calls_running_method() => return None,
            '(' | '{' => {
                statement.word.truncate(statement.word.trim_end_matches(['$', '@']).len());
                statement.end_word()?;
                self.statements(Some(if c == '(' { ')' } else { '}' }))?;
                statement.word.push_str(VALUE);
                // Only a member or an index goes on with the same word.
                if !self.rest.starts_with(['.', ':', '[', '/', '\\']) {
                    statement.end_word()?;
                }
            }
            '\'' | '"' if statement.word.ends_with('@') => {
                let text = self.until(&format!("\n{c}@"))?;
                let is_here_string = text.trim_start_matches(' ').starts_with(['\r', '\n']);
                if !is_here_string || c == '"' && text.contains("$(") {
                    return None;
                }
            }
            '\'' => statement.word += &format!("'{}'", self.until("'")?),
            '"' => statement.word += &format!("\"{}\"", self.expanding_text()?),
            '#' if statement.word.is_empty() => {
                self.rest = self.rest.trim_start_matches(|c| c != '\n' && c != '\r');
            }
            '`' if self.skip("\n") || self.skip("\r\n") => statement.end_word()?,
            '`' | '#' | ')' | '}' => return None,
            _ if c.is_whitespace() => statement.end_word()?,
            _ => statement.word.push(c),
        }
        Some(())
    }

    /// What is left of a string in double quotes.
    fn expanding_text(&mut self) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.next()? {
                '"' => return Some(text),
                '`' => {
                    self.next()?;
                    text.push_str(VALUE);
                }
                '$' if self.skip("(") => {
                    self.statements(Some(')'))?;
                    text.push_str(VALUE);
                }
                c => text.push(c),
            }
        }
    }
}
