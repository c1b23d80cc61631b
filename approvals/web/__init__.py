"""The pages. They are drawn on the server, so that no script ever parses an argument."""
