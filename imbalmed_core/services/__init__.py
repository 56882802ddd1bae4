"""Each use case once, for the commands and the pages."""
