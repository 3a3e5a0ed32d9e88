//! Gates, the tool pool, and the dialects of model APIs.
