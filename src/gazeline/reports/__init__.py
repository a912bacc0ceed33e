"""HTML pages that need no other file, no network and no script, and the charts that they share."""
