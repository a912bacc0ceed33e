"""The command line: parses, calls the library, prints."""


def main() -> None:
    # Each worker process imports the command's script again, and has no use for the parser.
    from gazeline.cli import app

    app.main()
