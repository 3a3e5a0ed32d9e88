//! Contains panics in third-party decoders.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `decode`, turning a panic into the error that `broken` makes.
pub(crate) fn contain<T, E>(
    broken: impl FnOnce(String) -> E,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(decode))
        .unwrap_or_else(|_| Err(broken("the decoder failed on its contents".to_owned())))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error() {
        let outcome: Result<(), String> = super::contain(|cause| cause, || panic!("bad index"));
        assert_eq!(outcome, Err("the decoder failed on its contents".to_owned()));
    }
}
