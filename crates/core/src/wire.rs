//! What toolyard's own crates share about the model APIs. Hosts and tool authors need nothing from
//! here.

pub use crate::dialect::protocol::{ANTHROPIC_CALL_FIELDS, Protocol};
pub use crate::dialect::{CUT_OFF_ARGUMENTS, other_fields, result_line, result_text};

/// Gemini's parts.
pub mod gemini {
    pub use crate::dialect::gemini::{function_name, media_part, read_call};
}

/// The items of OpenAI Responses.
pub mod responses {
    pub use crate::dialect::responses::{
        PATCH_TOOL, final_text, free_form_field, is_free_form, read_call, result_item, user_item,
    };
}
