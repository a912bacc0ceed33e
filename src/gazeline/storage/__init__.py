"""What gazeline keeps on disk: atomic files, versioned records, and folders in which nothing is lost."""
