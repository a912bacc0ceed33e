"""The gaze table: its columns, the sinks that write one, and reading one back."""
