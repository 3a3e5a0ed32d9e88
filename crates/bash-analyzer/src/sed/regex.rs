//! The part of POSIX regular expressions whose meaning is beyond doubt: single characters that may
//! repeat, groups that do not, and anchors at the ends. Sed takes the longest match where the regex
//! crates take the first, so those cannot stand in.

const MOST_NODES: usize = 1000;

/// The bounds of the whole match, then of each group.
pub(super) type Captures = [(usize, usize); 10];

/// Matching used up its allowance of steps.
pub(super) struct TooSlow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Regex {
    nodes: Vec<Node>,
    groups: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Node {
    Byte(u8),
    /// A set of ASCII characters, one bit each, repeated.
    Set {
        members: u128,
        min: usize,
        max: usize,
    },
    Open(usize),
    Close(usize),
    LineStart,
    LineEnd,
    WordEdge,
}

fn set_of(test: impl Fn(&u8) -> bool) -> u128 {
    (0..128).filter(test).fold(0, |set, byte| set | 1 << byte)
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0x0b
}

fn once(members: u128) -> Node {
    Node::Set { members, min: 1, max: 1 }
}

impl Regex {
    pub(super) fn new(pattern: &str, delimiter: u8, extended: bool) -> Option<Self> {
        if pattern.is_empty() || pattern.len() > MOST_NODES || !b"/|#,:@!%~;".contains(&delimiter) {
            return None;
        }
        let mut nodes = Vec::new();
        let mut open = Vec::new();
        let mut groups = 0;
        let mut rest = pattern.as_bytes();
        while let [first, tail @ ..] = rest {
            let (escaped, byte) =
                if *first == b'\\' { (true, *tail.first()?) } else { (false, *first) };
            rest = &tail[usize::from(escaped)..];
            let operator = escaped != extended;
            let node = match (byte, escaped) {
                (b'|', _) if operator || delimiter == b'|' => return None,
                (b'(', _) if operator => {
                    groups += 1;
                    open.push(groups);
                    Node::Open(groups)
                }
                (b')', _) if operator => Node::Close(open.pop()?),
                (b'*', false) => repeat(nodes.pop()?, 0, usize::MAX)?,
                (b'+', _) if operator => repeat(nodes.pop()?, 1, usize::MAX)?,
                (b'?', _) if operator => repeat(nodes.pop()?, 0, 1)?,
                (b'{', _) if operator => {
                    let (min, max) = interval(&mut rest, if extended { "}" } else { "\\}" })?;
                    repeat(nodes.pop()?, min, max)?
                }
                (b'}', _) if operator => return None,
                (b'^', false) => nodes.is_empty().then_some(Node::LineStart)?,
                (b'$', false) => rest.is_empty().then_some(Node::LineEnd)?,
                (b'.', false) => once(u128::MAX),
                (b'[', false) => once(bracket(&mut rest, delimiter)?),
                (b's', true) => once(set_of(is_space)),
                (b'S', true) => once(!set_of(is_space)),
                (b'w', true) => once(set_of(is_word)),
                (b'W', true) => once(!set_of(is_word)),
                (b'b', true) => Node::WordEdge,
                (b't', true) => Node::Byte(b'\t'),
                (b'<' | b'>' | b'`' | b'\'', true) | (b'\n', _) => return None,
                (_, true) if !byte.is_ascii_punctuation() => return None,
                _ => Node::Byte(byte),
            };
            nodes.push(node);
        }
        // GNU's matcher has quirks where a word edge meets a repeat or an empty match.
        let repeats =
            nodes.iter().any(|node| matches!(node, Node::Set { min, max, .. } if min != max));
        let consumes = nodes.iter().any(|node| matches!(node, Node::Byte(_)));
        let doubtful = nodes.contains(&Node::WordEdge) && (repeats || !consumes);
        (open.is_empty() && groups <= 9 && !doubtful).then_some(Self { nodes, groups })
    }

    pub(super) fn groups(&self) -> usize {
        self.groups
    }

    /// Whether matching this line, which is not ASCII, could differ between locales.
    pub(super) fn depends_on_locale(&self, line: &str) -> bool {
        let lacks_a_byte =
            |node: &Node| matches!(node, Node::Byte(byte) if !line.as_bytes().contains(byte));
        self.nodes.iter().any(|node| matches!(node, Node::Set { .. } | Node::WordEdge))
            && !self.nodes.iter().any(lacks_a_byte)
    }

    pub(super) fn longest_at(
        &self,
        line: &[u8],
        start: usize,
        steps: &mut usize,
    ) -> Result<Option<Captures>, TooSlow> {
        let mut search = Search { line, steps, current: [(start, start); 10], best: None };
        search.explore(&self.nodes, start)?;
        Ok(search.best)
    }
}

fn repeat(node: Node, min: usize, max: usize) -> Option<Node> {
    match node {
        Node::Byte(byte) if byte.is_ascii() => Some(Node::Set { members: 1 << byte, min, max }),
        Node::Set { members, min: 1, max: 1 } if (min, max) != (1, 1) => {
            Some(Node::Set { members, min, max })
        }
        _ => None,
    }
}

fn interval(rest: &mut &[u8], closer: &str) -> Option<(usize, usize)> {
    let (inside, tail) = str::from_utf8(rest).ok()?.split_once(closer)?;
    *rest = tail.as_bytes();
    let number =
        |text: &str| text.parse::<u8>().ok().filter(|_| !text.starts_with('+')).map(usize::from);
    let (min, max) = match inside.split_once(',') {
        None => (number(inside)?, number(inside)?),
        Some((min, "")) => (number(min)?, usize::MAX),
        Some((min, max)) => (number(min)?, number(max)?),
    };
    (min <= max && max > 0).then_some((min, max))
}

fn bracket(rest: &mut &[u8], delimiter: u8) -> Option<u128> {
    let negated = rest.first() == Some(&b'^');
    *rest = &rest[usize::from(negated)..];
    let mut members = 0;
    loop {
        let (added, length) = match *rest {
            [b']', tail @ ..] if members != 0 => {
                *rest = tail;
                return Some(if negated { !members } else { members });
            }
            [b'[', b':', tail @ ..] => {
                let name = &tail[..tail.windows(2).position(|pair| pair == b":]")?];
                (class(name)?, name.len() + 4)
            }
            [b':', ..] if members == 0 => return None,
            [low, b'-', high, ..] if *high != b']' => {
                let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
                (low <= high && kinds.iter().any(|kind| kind(low) && kind(high))).then_some(())?;
                (set_of(|byte| (low..=high).contains(&byte)), 3)
            }
            [b'-', next, ..] if members != 0 && *next != b']' => return None,
            [byte, ..]
                if byte.is_ascii()
                    && !b"\\[\n".contains(byte)
                    && (*byte != delimiter || *byte == b'/') =>
            {
                (1 << byte, 1)
            }
            _ => return None,
        };
        members |= added;
        *rest = &rest[length..];
    }
}

fn class(name: &[u8]) -> Option<u128> {
    Some(match name {
        b"alpha" => set_of(u8::is_ascii_alphabetic),
        b"digit" => set_of(u8::is_ascii_digit),
        b"alnum" => set_of(u8::is_ascii_alphanumeric),
        b"upper" => set_of(u8::is_ascii_uppercase),
        b"lower" => set_of(u8::is_ascii_lowercase),
        b"punct" => set_of(u8::is_ascii_punctuation),
        b"blank" => set_of(|byte| matches!(byte, b' ' | b'\t')),
        b"space" => set_of(is_space),
        _ => return None,
    })
}

struct Search<'a> {
    line: &'a [u8],
    steps: &'a mut usize,
    current: Captures,
    best: Option<Captures>,
}

impl Search<'_> {
    /// Tries every way to match, greediest first, and keeps the first of the longest.
    fn explore(&mut self, nodes: &[Node], mut at: usize) -> Result<(), TooSlow> {
        let line = self.line;
        for (index, node) in nodes.iter().enumerate() {
            *self.steps = self.steps.checked_sub(1).ok_or(TooSlow)?;
            match *node {
                Node::Byte(byte) if line.get(at) == Some(&byte) => at += 1,
                Node::Open(group) => self.current[group].0 = at,
                Node::Close(group) => self.current[group].1 = at,
                Node::LineStart if at == 0 => {}
                Node::LineEnd if at == line.len() => {}
                Node::WordEdge
                    if line[..at].last().is_some_and(is_word)
                        != line.get(at).is_some_and(is_word) => {}
                Node::Set { members, min, max } => {
                    let is_member = |byte: &&u8| byte.is_ascii() && members >> **byte & 1 == 1;
                    let most = line[at..].iter().take(max).take_while(is_member).count();
                    *self.steps = self.steps.checked_sub(most).ok_or(TooSlow)?;
                    for count in (min..=most).rev() {
                        self.explore(&nodes[index + 1..], at + count)?;
                        if self.best.is_some_and(|best| best[0].1 == line.len()) {
                            break;
                        }
                    }
                    return Ok(());
                }
                _ => return Ok(()),
            }
        }
        if self.best.is_none_or(|best| at > best[0].1) {
            self.current[0].1 = at;
            self.best = Some(self.current);
        }
        Ok(())
    }
}
