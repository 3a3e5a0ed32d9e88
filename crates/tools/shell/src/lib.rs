//! The Bash and PowerShell tools, and background jobs.
