"""A reader for each family of formats. They run in a child process, and `extract` chooses among them."""
