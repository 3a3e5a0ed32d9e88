//! Reads a sed script far enough to know whether it touches files or runs commands.

/// What a script does besides editing its stream.
#[derive(Debug, Default)]
pub(crate) struct Script<'a> {
    pub(crate) reads: Vec<&'a str>,
    pub(crate) writes: Vec<&'a str>,
    pub(crate) executes: bool,
    /// Set if the script is one `s` command without an address.
    pub(crate) only_substitution: Option<Substitution<'a>>,
}

#[derive(Debug)]
pub(crate) struct Substitution<'a> {
    pub(crate) delimiter: u8,
    pub(crate) pattern: &'a str,
    pub(crate) replacement: &'a str,
    pub(crate) flags: &'a str,
}

/// `None` if the script is malformed, or if versions of sed could read it differently.
pub(crate) fn parse(text: &str) -> Option<Script<'_>> {
    let mut reader = Reader { text, at: 0 };
    let mut script = Script::default();
    loop {
        reader.take_while(|byte| byte.is_ascii_whitespace() || byte == b';');
        if reader.peek().is_none() {
            return Some(script);
        }
        reader.command(&mut script)?;
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.at += 1;
        Some(byte)
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        while self.peek().is_some_and(&test) {
            self.at += 1;
        }
        self.text.get(start..self.at).unwrap_or_default()
    }

    fn blanks(&mut self) {
        self.take_while(|byte| matches!(byte, b' ' | b'\t'));
    }

    fn rest_of_line(&mut self) -> &'a str {
        self.blanks();
        self.take_while(|byte| byte != b'\n')
    }

    fn command(&mut self, script: &mut Script<'a>) -> Option<()> {
        let start = self.at;
        self.address()?;
        if self.eat(b',') {
            self.blanks();
            self.address()?;
        }
        self.take_while(|byte| matches!(byte, b'!' | b' ' | b'\t'));
        let is_bare_start = start == 0 && self.at == 0;
        match self.next()? {
            b'{' => return Some(()),
            b'}' | b'=' | b'd' | b'D' | b'g' | b'G' | b'h' | b'H' | b'n' | b'N' | b'p' | b'P'
            | b'x' | b'z' | b'F' => {}
            b'l' | b'q' | b'Q' => _ = self.take_while(|byte| byte.is_ascii_digit() || byte == b' '),
            b'#' => _ = self.rest_of_line(),
            b':' | b'b' | b't' | b'T' => {
                self.blanks();
                self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
                // Versions differ on whether a label ends at a comment.
                self.blanks();
                (self.peek() != Some(b'#')).then_some(())?;
            }
            b'a' | b'i' | b'c' => self.text_argument(),
            b'r' | b'R' => script.reads.push(self.rest_of_line()),
            b'w' | b'W' => script.writes.push(self.rest_of_line()),
            b'e' => {
                script.executes = true;
                self.rest_of_line();
            }
            b'y' => {
                let delimiter = self.delimiter()?;
                self.delimited(delimiter, false)?;
                self.delimited(delimiter, false)?;
            }
            b's' => {
                let substitution = self.substitution(script)?;
                let is_whole = is_bare_start && self.peek().is_none() && script.writes.is_empty();
                script.only_substitution = is_whole.then_some(substitution);
            }
            _ => return None,
        }
        self.blanks();
        matches!(self.peek(), None | Some(b';' | b'\n' | b'}' | b'#')).then_some(())
    }

    fn address(&mut self) -> Option<()> {
        if matches!(self.peek(), Some(b'/' | b'\\')) {
            self.eat(b'\\');
            let delimiter = self.delimiter()?;
            self.delimited(delimiter, true)?;
            self.take_while(|byte| matches!(byte, b'I' | b'M'));
        } else if !self.eat(b'$') {
            self.take_while(|byte| byte.is_ascii_digit() || matches!(byte, b'~' | b'+'));
        }
        self.blanks();
        Some(())
    }

    /// The text of `a`, `i` or `c`: up to a newline that is not escaped.
    fn text_argument(&mut self) {
        self.blanks();
        // GNU sed takes the character after the opening backslash as it is, even another backslash.
        if self.text.as_bytes().get(self.at..).is_some_and(|rest| rest.starts_with(b"\\\\")) {
            self.rest_of_line();
        }
        while self.peek().is_some_and(|byte| byte != b'\n') {
            if self.next() == Some(b'\\') {
                self.next();
            }
        }
    }

    fn substitution(&mut self, script: &mut Script<'a>) -> Option<Substitution<'a>> {
        let delimiter = self.delimiter()?;
        let pattern = self.delimited(delimiter, true)?;
        let replacement = self.delimited(delimiter, false)?;
        let flags = self.take_while(|byte| byte.is_ascii_digit() || b"gpiImMe".contains(&byte));
        script.executes |= flags.contains('e');
        if self.eat(b'w') {
            script.writes.push(self.rest_of_line());
        }
        Some(Substitution { delimiter, pattern, replacement, flags })
    }

    fn delimiter(&mut self) -> Option<u8> {
        self.next().filter(|byte| byte.is_ascii_graphic() && !b"\\[]".contains(byte))
    }

    fn delimited(&mut self, delimiter: u8, is_regex: bool) -> Option<&'a str> {
        let start = self.at;
        loop {
            match self.next()? {
                byte if byte == delimiter => return self.text.get(start..self.at - 1),
                b'\\' => _ = self.next()?,
                b'\n' => return None,
                b'[' if is_regex => self.bracket()?,
                _ => {}
            }
        }
    }

    /// Inside a bracket, neither the delimiter nor a backslash is special.
    fn bracket(&mut self) -> Option<()> {
        self.eat(b'^');
        self.eat(b']');
        loop {
            match self.next()? {
                b']' => return Some(()),
                b'\n' => return None,
                b'[' if matches!(self.peek(), Some(b'.' | b'=')) => return None,
                b'[' if self.eat(b':') => {
                    self.take_while(|byte| byte.is_ascii_lowercase());
                    (self.eat(b':') && self.eat(b']')).then_some(())?;
                }
                _ => {}
            }
        }
    }
}
