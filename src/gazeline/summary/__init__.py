"""From saved tables to figures, a report and exports: what `gazeline summarize` does."""
