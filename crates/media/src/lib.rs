//! Turns bytes into text, an image or a PDF that is safe to show a model.
