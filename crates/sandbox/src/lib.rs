//! Confines a child process with bubblewrap, Landlock or Seatbelt.
