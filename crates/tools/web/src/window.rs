use toolyard_core::ToolError;
use toolyard_core::support::first_chars;

/// A part of a long text, counted in characters.
pub(crate) struct Window<'a> {
    pub(crate) text: &'a str,
    pub(crate) total: usize,
    /// Where the next part starts, if there is one.
    pub(crate) next: Option<usize>,
    offset: usize,
}

impl<'a> Window<'a> {
    pub(crate) fn new(whole: &'a str, offset: usize, limit: usize) -> Result<Self, ToolError> {
        let total = whole.chars().count();
        if offset > 0 && offset >= total {
            let message = format!(
                "The offset {offset} is past the end: there are {total} characters. Use a smaller one."
            );
            return Err(ToolError::invalid(message));
        }
        let rest = &whole[first_chars(whole, offset).len()..];
        let next = Some(offset + limit).filter(|next| *next < total);
        Ok(Self { text: first_chars(rest, limit), total, next, offset })
    }

    /// Says which part this is, unless it is the whole.
    pub(crate) fn note(&self) -> Option<String> {
        let Self { offset, total, .. } = self;
        match self.next {
            Some(next) => Some(format!(
                "[Cut: characters {offset} to {next} of {total}. For more, pass offset={next}.]"
            )),
            None => (*offset > 0).then(|| format!("[Characters {offset} to {total}, the end.]")),
        }
    }
}
