"""The command line: arguments to options. Each command imports what it needs as it runs, to start quickly."""
