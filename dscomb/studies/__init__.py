"""Questions that take several methods to answer."""
