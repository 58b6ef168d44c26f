"""From users' files to error matrices."""
