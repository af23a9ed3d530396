"""One module for each subcommand of `tumorseg`."""
