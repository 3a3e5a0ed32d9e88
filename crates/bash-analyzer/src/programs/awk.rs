//! awk: its arguments, and enough of its language to find redirections and commands.

use super::flags::scan;
use super::{Call, Operands, Program};
use crate::value::Value;
use crate::{Action, ConcernKind, Extent};

pub(super) const AWK: Program = Program::new("awk", Operands::Files)
    .short_flags("f!F=v=")
    .long_flags("assign= field-separator= version")
    .ordered()
    .examples(
        &[
            "awk -F: 'NR > 1 && /a|b/ {print $1 \" > \" ($2 > 1)}' a",
            "awk '{s += $1} END {print s / NR > \"/dev/stderr\"}'",
        ],
        &[
            "awk '{print > \"out\"}' a",
            "awk '{print | \"sh\"}' a",
            "awk 'BEGIN {\"id\" | getline}'",
            "awk 'BEGIN {f = \"sys\" \"tem\"; @f(\"id\")}'",
            "awk 'BEGIN {getline < \"/inet/tcp/0/localhost/1\"}'",
            "awk 1 /inet/tcp/0/localhost/1",
            "awk -i inplace 1 a",
            "awk -f program a",
        ],
    );

pub(super) fn judge(call: &mut Call<'_>, _: &str, args: &[Value<'_>]) {
    let scan = scan(call, &AWK, &args[1..]);
    let [program, files @ ..] = &*scan.operands else { return };
    match program.literal().map(check) {
        _ if scan.has_unlisted_flag => {}
        Some(Ok(())) => {}
        Some(Err(Hazard::Runs)) => {
            call.concern(ConcernKind::Opaque, program.span, "is an awk program that runs commands")
        }
        Some(Err(Hazard::Writes)) => {
            call.touch(Action::Write, Extent::File, &Value::unknown().at(program))
        }
        Some(Err(Hazard::Unclear)) | None => {
            call.unproven(program.span, "is an awk program that may reach outside its input")
        }
    }
    for file in files {
        let is_assignment =
            file.prefix().split_once('=').is_some_and(|(name, _)| crate::syntax::is_name(name))
                && !file.wild;
        // gawk takes these for sockets.
        if file.may_be_under("/inet/")
            || file.may_be_under("/inet4/")
            || file.may_be_under("/inet6/")
        {
            call.unproven(file.span, "could be an /inet address");
        }
        if !is_assignment && !file.is("-") {
            call.touch(Action::Read, Extent::File, file);
        }
    }
}

enum Hazard {
    Runs,
    Writes,
    Unclear,
}

/// What a slash means after the last token.
#[derive(Clone, Copy, PartialEq)]
enum Slash {
    Regex,
    Division,
    /// Versions of awk disagree.
    Either,
}

fn check(program: &str) -> Result<(), Hazard> {
    // However it is split into tokens, a program without these can do nothing.
    if !["system", "|", ">", "@", "getline", "ARGV", "SYMTAB", "extension"]
        .iter()
        .any(|token| program.contains(token))
    {
        return Ok(());
    }
    let mut lexer = Lexer {
        rest: program,
        slash: Slash::Regex,
        parentheses: Vec::new(),
        print_depth: None,
        previous: "",
        in_getline: false,
    };
    while !lexer.rest.is_empty() {
        // What has not been read yet could be worse.
        let may_run =
            |rest: &str| rest.contains("system") || rest.replace("||", "").contains(['|', '@']);
        lexer.token().map_err(|hazard| if may_run(lexer.rest) { Hazard::Runs } else { hazard })?;
    }
    Ok(())
}

struct Lexer<'a> {
    rest: &'a str,
    slash: Slash,
    /// For each open parenthesis, whether it holds the condition of a statement.
    parentheses: Vec<bool>,
    /// Inside `print`: the depth at which `>` redirects.
    print_depth: Option<usize>,
    in_getline: bool,
    previous: &'a str,
}

impl<'a> Lexer<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let token;
        (token, self.rest) = self.rest.split_at(self.rest.ceil_char_boundary(length));
        token
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()))
    }

    fn token(&mut self) -> Result<(), Hazard> {
        let (token, slash) = match self.rest.as_bytes() {
            [b' ' | b'\t', ..] => return Ok(_ = self.take(1)),
            [b'#', ..] => return Ok(_ = self.take_while(|c| c != '\n')),
            [b'"', ..] => (self.delimited(b'"')?, Slash::Division),
            [b'/', ..] if self.slash == Slash::Regex => (self.delimited(b'/')?, Slash::Either),
            [b'/', ..] if self.slash == Slash::Either => return Err(Hazard::Unclear),
            // gawk may take `/=` for the start of a regex.
            [b'/', b'=', rest @ ..] if rest.contains(&b'/') => return Err(Hazard::Unclear),
            [b'|', b'|', ..] => (self.take(2), Slash::Regex),
            [b'|' | b'@', ..] => return Err(Hazard::Runs),
            [b'+', b'+', ..] | [b'-', b'-', ..] => (self.take(2), Slash::Either),
            [b'0'..=b'9' | b'.', ..] => {
                let number = self.take_while(|c| c.is_ascii_digit() || c == '.');
                // Where a number ends and a name starts is not the same everywhere.
                if self.rest.starts_with(|c: char| c.is_ascii_alphabetic())
                    && !matches!(self.rest.as_bytes(), [b'e', b'0'..=b'9' | b'-', ..])
                {
                    return Err(Hazard::Unclear);
                }
                if self.rest.starts_with('e') {
                    self.take(1);
                }
                (number, Slash::Division)
            }
            [byte, ..] if byte.is_ascii_alphabetic() || *byte == b'_' => self.word()?,
            _ => self.punctuation()?,
        };
        self.previous = token;
        self.slash = slash;
        Ok(())
    }

    fn word(&mut self) -> Result<(&'a str, Slash), Hazard> {
        let word = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        match word {
            "system" | "extension" => return Err(Hazard::Runs),
            "ARGV" | "SYMTAB" => return Err(Hazard::Unclear),
            "print" | "printf" => self.print_depth = Some(self.parentheses.len()),
            "getline" => self.in_getline = true,
            _ => {}
        }
        let slash = match word {
            "print" | "printf" | "return" | "else" | "do" | "exit" => Slash::Regex,
            // Some of these are keywords or functions in one awk and variables in another.
            "length" | "getline" | "case" | "default" | "switch" | "func" | "in" | "next"
            | "nextfile" | "break" | "continue" | "delete" | "BEGIN" | "END" | "BEGINFILE"
            | "ENDFILE" => Slash::Either,
            _ => Slash::Division,
        };
        Ok((word, slash))
    }

    fn punctuation(&mut self) -> Result<(&'a str, Slash), Hazard> {
        let token = self.take(1);
        match token {
            "(" => {
                self.parentheses.push(matches!(self.previous, "if" | "while" | "for" | "switch"))
            }
            ")" => {
                let is_condition = self.parentheses.pop().ok_or(Hazard::Unclear)?;
                self.print_depth =
                    self.print_depth.filter(|&depth| depth <= self.parentheses.len());
                return Ok((token, if is_condition { Slash::Either } else { Slash::Division }));
            }
            "]" => return Ok((token, Slash::Division)),
            "$" => return Ok((token, Slash::Either)),
            ";" | "}" => (self.print_depth, self.in_getline) = (None, false),
            // After an operator or a comma, the statement goes on.
            "\n" if self.parentheses.is_empty()
                && (self.slash != Slash::Regex || self.previous == "print") =>
            {
                self.print_depth = None;
                self.in_getline = false;
            }
            "<" if self.in_getline => return Err(Hazard::Unclear),
            ">" if self.print_depth == Some(self.parentheses.len()) => {
                let target = self.rest.trim_start_matches(' ');
                let after = target
                    .strip_prefix("\"/dev/stderr\"")
                    .or_else(|| target.strip_prefix("\"/dev/stdout\""));
                if !after.is_some_and(|after| {
                    after.trim_start_matches(' ').starts_with([';', '}', '\n'])
                }) {
                    return Err(Hazard::Writes);
                }
            }
            _ if token == "\\"
                || !token.is_ascii()
                || token != "\n" && token.contains(char::is_control) =>
            {
                return Err(Hazard::Unclear);
            }
            _ => {}
        }
        Ok((token, Slash::Regex))
    }

    /// A string or a regex. A slash inside brackets ends a regex in some versions only.
    fn delimited(&mut self, delimiter: u8) -> Result<&'a str, Hazard> {
        let bytes = self.rest.as_bytes();
        let mut at = 1;
        let mut brackets = 0_usize;
        loop {
            match bytes.get(at..).unwrap_or_default() {
                [] | [b'\n', ..] | [b'\\', b'\n', ..] => return Err(Hazard::Unclear),
                [b'\\', ..] => at += 1,
                [byte, ..] if *byte == delimiter && brackets > 0 => return Err(Hazard::Unclear),
                [byte, ..] if *byte == delimiter => return Ok(self.take(at + 1)),
                _ if delimiter == b'"' => {}
                [b'[', b']', ..] => (at, brackets) = (at + 1, brackets + 1),
                [b'[', b'^', b']', ..] => (at, brackets) = (at + 2, brackets + 1),
                [b'[', ..] => brackets += 1,
                [b']', ..] => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            at += 1;
        }
    }
}
