"""One module per format. Each turns a raw folder into a `Plan`, converting to the project's axes as it reads."""
