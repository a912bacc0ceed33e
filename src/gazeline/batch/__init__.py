"""Many inputs at once: one table for all of them, or a resumable study with one table per video."""
