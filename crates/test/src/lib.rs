//! A scripted model, a recording prompter and a bench for testing tools.
