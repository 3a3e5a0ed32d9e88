//! Says what a bash command line would do, without running it.
