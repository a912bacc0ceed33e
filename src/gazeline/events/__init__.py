"""From the rows of a table to blinks, looks, mutual gaze and fixations."""
