//! Read shows marks in place of some text. A model that copies one back would destroy that text.

use toolyard_core::Context;

pub(crate) const SECRET_MASK: &str = "[secret]";
pub(crate) const LINE_CUT: &str = "[line cut; continue with offset=";
pub(crate) const CELL_CUT: &str = "[cell cut; continue with offset=";
pub(crate) const MAX_LINE_CHARS: usize = 2000;
pub(crate) const MAX_CELL_CHARS: usize = 20_000;

/// Refuses a change that adds a mark to a text of which Read would have shown that mark.
pub(crate) fn check(old: &str, new: &str, cx: &Context) -> Result<(), String> {
    let count = |text: &str, mark| memchr::memmem::find_iter(text.as_bytes(), mark).count();
    // Each search goes through a whole file, and a cancelled call writes nothing anyway.
    let adds = |mark| {
        let in_new = if cx.cancellation().is_cancelled() { 0 } else { count(new, mark) };
        in_new > 0 && in_new > count(old, mark)
    };
    if adds(LINE_CUT) && old.lines().any(|line| line.len() > MAX_LINE_CHARS)
        || adds(CELL_CUT) && old.len() > MAX_CELL_CHARS
    {
        return Err(
            "The new text holds Read's mark for a cut, so the text behind that mark would \
                    be lost, and nothing was changed. Use Edit on just the part that changes."
                .to_owned(),
        );
    }
    let hidden = |text: &str| {
        let mut masked = text.to_owned();
        cx.session().secrets.mask(&mut masked);
        count(&masked, SECRET_MASK).saturating_sub(count(text, SECRET_MASK))
    };
    if adds(SECRET_MASK) && hidden(new) < hidden(old) {
        return Err(format!(
            "The new text has {SECRET_MASK} where the file has a value that is hidden from you, so \
             nothing was changed. Use Edit on the text around that value."
        ));
    }
    Ok(())
}
