"""Labels for real faces that have none, from teacher networks."""
